"""Checks of a loader's output that need no audio. They apply to every loader alike."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from vqbench.corpus.model import Clip, Corpus
from vqbench.errors import InputError

_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}


def validate_corpus(corpus: Corpus, channel: int | None = None) -> Corpus:
    """Return `corpus` with absolute paths, text speaker names, and sexes "F", "M" or None.

    Args:
        corpus: A loader's output, which may have strings for paths and numbers for speakers.
        channel: The channel of each clip that does not name one.

    Raises:
        InputError: A speaker's name is empty or has a control character, two names differ only in
            spelling, or two premixed mixtures have one name.
    """
    clips = [_normalise_clip(clip, channel) for clip in corpus.clips]
    mixtures = [
        replace(
            mixture,
            sources=tuple(map(_make_absolute, mixture.sources)),
            speakers=tuple(map(str, mixture.speakers)),
            mixture=mixture.mixture and _make_absolute(mixture.mixture),
            noise=mixture.noise and _make_absolute(mixture.noise),
        )
        for mixture in corpus.mixtures
    ]
    example_paths = {clip.speaker: clip.path for clip in clips}
    mixture_names = set()
    for mixture in mixtures:
        example_paths.update(zip(mixture.speakers, mixture.sources, strict=True))
        if mixture.name in mixture_names:
            raise InputError(f"{corpus.name} has two mixtures named '{mixture.name}'.")
        mixture_names.add(mixture.name)
    _validate_speaker_names(example_paths.items())
    sexes = {str(name): _SEXES.get(str(sex).strip().lower()) for name, sex in corpus.sexes.items()}
    return replace(corpus, clips=clips, mixtures=mixtures, sexes=sexes)


def normalise_speaker_name(name: str) -> str:
    """Return `name` without letter case, Unicode form, outer spaces or a number's leading zeros."""
    folded = unicodedata.normalize("NFKC", name).casefold().strip()
    return re.sub(r"^0+(?=\d+$)", "", folded)


def _validate_speaker_names(example_paths: Iterable[tuple[str, Path]]) -> None:
    spellings: dict[str, tuple[str, Path]] = {}
    for name, path in example_paths:
        if not name.strip() or any(unicodedata.category(letter) == "Cc" for letter in name):
            raise InputError(
                f"The speaker name {name!r} of {path} is empty or has a control character."
            )
        other_name, other_path = spellings.setdefault(normalise_speaker_name(name), (name, path))
        if other_name != name:
            raise InputError(
                f"The speakers '{other_name}' ({other_path}) and '{name}' ({path}) differ only in "
                "letter case, Unicode form, spaces or leading zeros. Use one spelling for one "
                "speaker, or distinct names for two."
            )


def _normalise_clip(clip: Clip, channel: int | None) -> Clip:
    path = _make_absolute(clip.path)
    return replace(clip, path=path, speaker=str(clip.speaker), channel=clip.channel or channel)


def _make_absolute(path: Path | str) -> Path:
    if not isinstance(path, Path):
        path = Path(path)
    if ".." in path.parts:
        path = path.parent.resolve() / path.name
    return path.absolute()
