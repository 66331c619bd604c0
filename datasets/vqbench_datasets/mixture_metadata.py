"""LibriMix metadata files, in which each row names a mixture's utterances and gains."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path, PurePosixPath

from vqbench import Clip, Corpus, InputError, PremixedMixture, PremixedOptions, PublishedSet
from vqbench_datasets.csv_reader import CsvRow, read_table

LIBRIMIX_CITATION = """@misc{cosentino2020librimix,
  author = {Cosentino, Joris and Pariente, Manuel and Cornell, Samuele and Deleforge, Antoine
    and Vincent, Emmanuel},
  title = {{LibriMix}: An open-source dataset for generalizable speech separation},
  howpublished = {arXiv:2005.11262},
  year = {2020},
}"""
WHAM_CITATION = """@inproceedings{wichern2019wham,
  author = {Wichern, Gordon and others},
  title = {{WHAM!}: Extending speech separation to noisy environments},
  booktitle = {Proc. Interspeech},
  pages = {1368--1372},
  doi = {10.21437/Interspeech.2019-2821},
  year = {2019},
}"""
LIBRISPEECH_UTTERANCE = r"\d+-\d+-\d+"
DEFAULT_LENGTH_MODE = "min"
PUBLISHED_MIXTURE_COUNTS = {"test": 3000, "dev": 3000, "tt": 3000, "cv": 5000}
"""The size of each evaluation split of LibriMix, WHAM! and wsj0-2mix."""
_PUBLISHED_FILE_STEM = re.compile(r"libri([23])mix_(test|dev)-clean")


def add_metadata_mixtures(speech: Corpus, root: Path, options: PremixedOptions) -> Corpus:
    """Return `speech` with the mixtures of `options.mixture_metadata`, or unchanged without one.

    Args:
        speech: The utterances below `root`, which supply speakers and transcripts.
        root: The directory that the file's source paths are relative to, or one near it.
        options: With `noise`, each mixture also has its row's noise file from that directory.

    Raises:
        InputError: The file is malformed, or none of its utterances or noises is present.
    """
    if (metadata_path := options.mixture_metadata) is None:
        return speech
    rows = _read_rows(metadata_path)
    numbers = list(takewhile(lambda n: f"source_{n}_path" in rows[0].cells, count(1)))
    source_columns = [f"source_{number}" for number in numbers]
    speech_root = _find_root(root, rows, "source_1_path", metadata_path)
    noise_root = options.noise and _find_root(options.noise, rows, "noise_path", metadata_path)
    clips_by_path = {clip.path: clip for clip in speech.clips}

    mixtures: dict[str, PremixedMixture] = {}
    for row in rows:
        if (name := row.get_required("mixture_id")) in mixtures:
            raise row.make_error(f"the mixture_ID '{name}' is listed twice")
        clips = [
            _find_clip(row, speech_root / _get_path(row, f"{column}_path"), clips_by_path)
            for column in source_columns
        ]
        mixtures[name] = PremixedMixture(
            name,
            tuple(clip.path for clip in clips),
            tuple(clip.speaker for clip in clips),
            gains=tuple(_parse_gain(row, f"{column}_gain") for column in source_columns),
            length_mode=options.length_mode or DEFAULT_LENGTH_MODE,
            noise=noise_root / _get_path(row, "noise_path") if noise_root else None,
            noise_gain=_parse_gain(row, "noise_gain") if noise_root else 1.0,
            utterances=tuple(clip.path.stem for clip in clips),
            texts=tuple(clip.text for clip in clips),
        )
    citations = [LIBRIMIX_CITATION, speech.citation, WHAM_CITATION if noise_root else ""]
    return replace(
        speech,
        name=metadata_path.stem,
        mixtures=list(mixtures.values()),
        citation="\n\n".join(filter(None, citations)),
        published=_identify_published_set(metadata_path, has_noise=noise_root is not None),
    )


def _identify_published_set(metadata_path: Path, *, has_noise: bool) -> PublishedSet | None:
    if not (match := _PUBLISHED_FILE_STEM.fullmatch(metadata_path.stem)):
        return None
    source_count, split = match.groups()
    name = f"Libri{source_count}Mix {split} ({'mix_both' if has_noise else 'mix_clean'})"
    return PublishedSet(name, PUBLISHED_MIXTURE_COUNTS[split])


def _read_rows(path: Path) -> list[CsvRow]:
    rows = read_table(path, dict.fromkeys(["mixture_id", "source_1_path"], ()))
    if not rows:
        raise InputError(f"{path} lists no mixtures.")
    if "source_1_gain" not in rows[0].cells:
        raise InputError(
            f"{path} has no column source_1_gain. If it describes generated mixtures, give their "
            "directory as the corpus, without --mixture-metadata."
        )
    return rows


def _find_root(directory: Path, rows: Sequence[CsvRow], column: str, metadata_path: Path) -> Path:
    """Return the directory that the paths in `column` are relative to.

    That is `directory`, its parent (LibriSpeech/test-clean was given) or a subdirectory (the
    archive was extracted into it).
    """
    relative_paths = [_get_path(row, column) for row in rows]
    directory = directory.absolute()
    for root in (directory, directory / "LibriSpeech", directory / "wham_noise", directory.parent):
        if any((root / path).is_file() for path in relative_paths):
            return root
    raise InputError(
        f"{directory} holds none of the files in the column {column} of {metadata_path}, such as "
        f"{relative_paths[0]}. Give the directory that those paths are relative to."
    )


def _get_path(row: CsvRow, column: str) -> PurePosixPath:
    return PurePosixPath(row.get_required(column).replace("\\", "/"))


def _find_clip(row: CsvRow, path: Path, clips_by_path: Mapping[Path, Clip]) -> Clip:
    """A missing file gets a clip too, so that the core reports it with all other unusable files."""
    if path in clips_by_path:
        return clips_by_path[path]
    if re.fullmatch(LIBRISPEECH_UTTERANCE, path.stem):
        return Clip(path, path.stem.partition("-")[0])
    raise row.make_error(f"{path} is not a recording of the corpus")


def _parse_gain(row: CsvRow, column: str) -> float:
    text = row.get_required(column)
    try:
        gain = float(text.replace(",", "."))
    except ValueError:
        gain = math.nan
    if not 0 < gain < math.inf:
        raise row.make_error(f"the {column} '{text}' is not a positive linear gain")
    return gain
