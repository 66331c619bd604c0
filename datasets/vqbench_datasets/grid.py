"""GRID: audio_25k/s<speaker>/<sentence code>.wav."""

from dataclasses import dataclass

from vqbench_datasets.download import RemoteFile
from vqbench_datasets.layout import Matches, NamedLayout

FEMALE_SPEAKER_NUMBERS = {4, 7, 11, 15, 16, 18, 20, 21, 22, 23, 24, 25, 29, 31, 33, 34}


@dataclass(frozen=True)
class Grid(NamedLayout):
    """The GRID corpus: 34 speakers, six-word commands. By name alone, 2.6 GB is downloaded."""

    name = "grid"
    pattern = (
        r"(?P<speaker>s(?P<number>\d\d?))/(?P<sentence>[blps][bgrw][abiw][a-z][\dz][anps])\.\w+"
    )
    remote_files = (
        RemoteFile(
            "https://zenodo.org/records/3625687/files/audio_25k.zip",
            "md5:4b3ac37b1a258f55d1eebe657de491a9",
        ),
    )
    credit = "The GRID audiovisual sentence corpus, https://zenodo.org/records/3625687"
    citation = """@article{cooke2006grid,
  author = {Cooke, Martin and Barker, Jon and Cunningham, Stuart and Shao, Xu},
  title = {An audio-visual corpus for speech perception and automatic speech recognition},
  journal = {Journal of the Acoustical Society of America},
  volume = {120},
  number = {5},
  pages = {2421--2424},
  doi = {10.1121/1.2229005},
  year = {2006},
}"""

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        return {
            match["speaker"]: "F" if int(match["number"]) in FEMALE_SPEAKER_NUMBERS else "M"
            for _, match in matches
        }
