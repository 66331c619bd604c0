"""VCTK: wav48_silence_trimmed/<speaker>/<speaker>_<number>_mic1.flac, or the older wav48/."""

from dataclasses import dataclass

from vqbench import Clip
from vqbench_datasets.download import RemoteFile
from vqbench_datasets.layout import Matches, NamedLayout, select_first_versions
from vqbench_datasets.listing import read_ancestor_file

# Each speaker begins with the same two passages.
SHARED_SENTENCE_COUNT = 24
# None is the older release, whose file names have no microphone.
MICROPHONE_PRECEDENCE = ("1", None, "2")


@dataclass(frozen=True)
class Vctk(NamedLayout):
    """The VCTK corpus, one microphone for each utterance. By name alone, 0.92 is downloaded."""

    name = "vctk"
    pattern = r"(?P<speaker>p\d{3}|s5)/(?P=speaker)_(?P<sentence>\d{3})(?:_mic(?P<mic>[12]))?\.\w+"
    remote_files = (
        RemoteFile(
            "https://datashare.is.ed.ac.uk/bitstream/handle/10283/3443/VCTK-Corpus-0.92.zip",
            "sha256:f96258be9fdc2cbff6559541aae7ea4f59df3fcaf5cf963aae5ca647357e359c",
        ),
    )
    credit = "The CSTR VCTK Corpus, https://datashare.is.ed.ac.uk/handle/10283/3443"
    citation = """@misc{yamagishi2019vctk,
  author = {Yamagishi, Junichi and Veaux, Christophe and MacDonald, Kirsten},
  title = {{CSTR VCTK} Corpus: English multi-speaker corpus for {CSTR} voice cloning toolkit
    (version 0.92)},
  publisher = {University of Edinburgh},
  doi = {10.7488/ds/2645},
  year = {2019},
}"""

    def build_clips(self, matches: Matches) -> list[Clip]:
        """Use one recording of each utterance, since a second one would leak into training."""
        ranked = sorted(matches, key=lambda entry: MICROPHONE_PRECEDENCE.index(entry[1]["mic"]))
        return [
            Clip(
                path,
                match["speaker"],
                sentence=match["sentence"]
                if int(match["sentence"]) <= SHARED_SENTENCE_COUNT
                else None,
            )
            for path, match in select_first_versions(ranked)
        ]

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        rows = (line.split() for line in read_ancestor_file(matches[0][0], "speaker-info.txt", 3))
        return {
            f"p{row[0]}" if row[0].isdigit() else row[0]: row[2]
            for row in rows
            if len(row) > 2 and row[2] in ("F", "M")
        }
