"""LibriSpeech: <subset>/<speaker>/<chapter>/<speaker>-<chapter>-<number>.flac."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from vqbench import Clip, Corpus, PremixedOptions
from vqbench_datasets.csv_reader import read_lines
from vqbench_datasets.download import RemoteFile
from vqbench_datasets.layout import Matches, NamedLayout
from vqbench_datasets.listing import format_names, read_ancestor_file
from vqbench_datasets.mixture_metadata import add_metadata_mixtures


@dataclass(frozen=True)
class LibriSpeech(NamedLayout):
    """LibriSpeech audiobooks. By name alone, dev-clean is downloaded."""

    name = "librispeech"
    pattern = r"(?P<speaker>\d+)/(?P<chapter>\d+)/(?P=speaker)-(?P=chapter)-\d+\.\w+"
    remote_files = (
        RemoteFile(
            "https://www.openslr.org/resources/12/dev-clean.tar.gz",
            "sha256:76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
        ),
    )
    credit = "LibriSpeech, (c) 2014 Vassil Panayotov, CC BY 4.0, https://www.openslr.org/12"
    citation = """@inproceedings{panayotov2015librispeech,
  author = {Panayotov, Vassil and Chen, Guoguo and Povey, Daniel and Khudanpur, Sanjeev},
  title = {{LibriSpeech}: An {ASR} corpus based on public domain audio books},
  booktitle = {Proc. ICASSP},
  pages = {5206--5210},
  doi = {10.1109/ICASSP.2015.7178964},
  year = {2015},
}"""

    def load(self, path: Path | None) -> Corpus:
        corpus = super().load(path)
        texts = _read_transcripts({clip.path.parent for clip in corpus.clips})
        clips = [replace(clip, text=texts.get(clip.path.stem)) for clip in corpus.clips]
        notes = list(corpus.notes)
        if absent_names := sorted(set(texts) - {clip.path.stem for clip in clips}):
            notes.append(f"Transcribed, but without an audio file: {format_names(absent_names)}.")
        return replace(corpus, clips=clips, notes=notes)

    def load_premixed(self, path: Path | None, options: PremixedOptions) -> Corpus:
        """Load the corpus, with the mixtures of `options.mixture_metadata` if that is set."""
        root = path or self.get_default_path()
        return add_metadata_mixtures(self.load(root), root, options)

    def build_clips(self, matches: Matches) -> list[Clip]:
        return [Clip(path, match["speaker"], session=match["chapter"]) for path, match in matches]

    def get_sexes(self, matches: Matches) -> dict[str, str]:
        # The reader's name comes last, and may itself hold the separator.
        rows = (line.split("|") for line in read_ancestor_file(matches[0][0], "speakers.txt", 4))
        sexes = {row[0].strip(): row[1].strip() for row in rows if len(row) > 1}
        return {speaker: sex for speaker, sex in sexes.items() if sex in ("F", "M")}


@dataclass(frozen=True)
class MiniLibriSpeech(LibriSpeech):
    """Mini LibriSpeech. By name alone, train-clean-5 is downloaded."""

    name = "mini-librispeech"
    remote_files = (
        RemoteFile(
            "https://www.openslr.org/resources/31/train-clean-5.tar.gz",
            "md5:5df7d4e78065366204ca6845bb08f490",
        ),
    )

    def recognises(self, path: Path) -> bool:
        """A copy on disk is recognised as `librispeech`."""
        return False


def _read_transcripts(chapter_directories: Iterable[Path]) -> dict[str, str]:
    """Map utterance IDs to texts, from each directory's <speaker>-<chapter>.trans.txt."""
    texts = {}
    for directory in chapter_directories:
        path = directory / f"{directory.parent.name}-{directory.name}.trans.txt"
        for line in read_lines(path) if path.is_file() else []:
            if len(fields := line.strip().split(maxsplit=1)) == 2:
                texts[fields[0]] = fields[1]
    return texts
