"""CMU ARCTIC: cmu_us_<speaker>_arctic/wav/arctic_a0001.wav."""

from dataclasses import dataclass, replace

from vqbench import Clip
from vqbench_datasets.download import RemoteFile
from vqbench_datasets.layout import Matches, NamedLayout, select_first_versions

SPEAKERS = {  # (sex, SHA-256 of the archive)
    "awb": ("M", "d74a950c9739a65f7bfc4dfa6187f2730fa03de5b8eb3f2da97a51b74df64d3c"),
    "bdl": ("M", "26b91aaf48b2799b2956792b4632c2f926cd0542f402b5452d5adecb60942904"),
    "clb": ("F", "3f16dc3f3b97955ea22623efb33b444341013fc660677b2e170efdcc959fa7c6"),
    "jmk": ("M", "3a37c0e1dfc91e734fdbc88b562d9e2ebca621772402cdc693bbc9b09b211d73"),
    "ksp": ("M", "8029cafce8296f9bed3022c44ef1e7953332b6bf6943c14b929f468122532717"),
    "rms": ("M", "c6dc11235629c58441c071a7ba8a2d067903dfefbaabc4056d87da35b72ecda4"),
    "slt": ("F", "7c173297916acf3cc7fcab2713be4c60b27312316765a90934651d367226b4ea"),
}


@dataclass(frozen=True)
class CmuArctic(NamedLayout):
    """CMU ARCTIC: all read the same sentences. By name alone, seven speakers are downloaded."""

    name = "cmu-arctic"
    pattern = r"cmu_us_(?P<speaker>\w+)_arctic/(?P<version>[^/]+)/(?:.+/)?(?P<sentence>[^/]+)\.\w+"
    remote_files = tuple(
        RemoteFile(
            f"http://festvox.org/cmu_arctic/packed/cmu_us_{name}_arctic.tar.bz2", f"sha256:{digest}"
        )
        for name, (_, digest) in SPEAKERS.items()
    )
    credit = "The CMU ARCTIC databases, Carnegie Mellon University, http://festvox.org/cmu_arctic"
    citation = """@inproceedings{kominek2004arctic,
  author = {Kominek, John and Black, Alan W.},
  title = {The {CMU} {Arctic} speech databases},
  booktitle = {Proc. 5th ISCA Speech Synthesis Workshop},
  pages = {223--224},
  year = {2004},
}"""

    def build_clips(self, matches: Matches) -> list[Clip]:
        """Prefer wav/. In orig/, channel 1 is the speech and channel 2 an electroglottograph."""
        ranked = sorted(matches, key=lambda entry: entry[1]["version"].lower() != "wav")
        return [
            replace(clip, channel=1) if clip.path.parent.name.lower() == "orig" else clip
            for clip in super().build_clips(select_first_versions(ranked))
        ]

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        return {speaker: sex for speaker, (sex, _) in SPEAKERS.items()}
