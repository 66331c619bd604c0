"""Resolving a corpus argument, which is a registered name, a path or NAME:PATH, and loading it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

from vqbench.audio import audio_files
from vqbench.corpus.generated_files import is_generated_file
from vqbench.corpus.model import (
    Corpus,
    CorpusLoader,
    PremixedLoader,
    PremixedOptions,
    RecognisesPaths,
)
from vqbench.errors import InputError, VqbenchError, describe_error, make_unknown_name_error

LoaderFactory: TypeAlias = Callable[..., CorpusLoader]
Loaders: TypeAlias = Mapping[str, LoaderFactory]


def open_corpus(
    text: str,
    loaders: Loaders,
    *,
    mixture_metadata: Path | str | None = None,
    length_mode: str | None = None,
    noise: Path | str | None = None,
    rate: int | None = None,
) -> Corpus:
    """Load the corpus that `text` names, without decoding any audio.

    Args:
        text: A registered name, a path, or NAME:PATH.
        loaders: The loader factories by name.
        mixture_metadata: A LibriMix metadata file, whose rows become the mixtures.
        length_mode: "min" or "max", for a premixed set.
        noise: The directory of the noise files that `mixture_metadata` names.
        rate: The experiment's sample rate in Hz, which selects among stored copies of a set.

    Raises:
        InputError: The corpus does not exist, cannot be listed, is empty, or has no premixed
            mixtures although `mixture_metadata` or `length_mode` is given.
    """
    name, path = resolve_corpus(text, loaders)
    options = PremixedOptions(
        _expand_path(mixture_metadata), length_mode, _expand_path(noise), rate
    )
    try:
        loader = loaders[name]()
        if isinstance(loader, PremixedLoader):
            corpus = loader.load_premixed(path, options)
        elif mixture_metadata or length_mode:
            flag = "--mixture-metadata" if mixture_metadata else "--length-mode"
            raise InputError(
                f"{flag} does not apply to {text}, which is read as '{name}'. It needs a "
                "LibriSpeech directory with a metadata file, or a premixed set."
            )
        else:
            corpus = loader.load(path)
    except VqbenchError:
        raise
    except Exception as error:
        raise InputError(
            f"The '{name}' loader cannot read {text}: {describe_error(error)}"
        ) from error
    if not isinstance(corpus, Corpus):
        raise InputError(f"The '{name}' loader must return a vqbench.Corpus.")
    if not (corpus.clips or corpus.mixtures or corpus.problems):
        raise InputError(f"Found no audio in {path or text}, read as '{name}'.")
    if length_mode and not corpus.mixtures:
        raise InputError(
            f"--length-mode {length_mode} needs --mixture-metadata or a premixed set, and {text} "
            "has no premixed mixtures."
        )
    return corpus


def resolve_corpus(text: str, loaders: Loaders) -> tuple[str, Path | None]:
    """Return the loader's name, and the absolute path if `text` has one.

    Raises:
        InputError: The name or the path does not exist, or no single loader recognises the path.
    """
    if text in loaders and not _is_local_copy(Path(text), loaders[text]):
        return text, None
    name, colon, path_text = text.partition(":")
    has_loader_prefix = bool(colon) and name in loaders and not Path(text).exists()
    if has_loader_prefix and not path_text:
        return name, None
    path = Path(path_text if has_loader_prefix else text).expanduser()
    if text and path.exists():
        path = path.resolve() if path.name in ("", "..") else path.absolute()
        return name if has_loader_prefix else _detect_layout(path, loaders), path
    # A prefix of one character is a Windows drive letter.
    has_unknown_prefix = bool(colon) and len(name) > 1
    if has_loader_prefix or (not has_unknown_prefix and Path(text).name != text):
        raise InputError(f"The corpus directory or file {path} does not exist.")
    if colon:
        raise make_unknown_name_error("corpus layout", name, loaders)
    unknown_name_error = make_unknown_name_error("corpus", text, loaders)
    raise InputError(f"The directory '{text}' does not exist. {unknown_name_error}")


def _expand_path(path: Path | str | None) -> Path | None:
    return Path(path).expanduser().absolute() if path else None


def _is_local_copy(path: Path, factory: LoaderFactory) -> bool:
    """Return whether a directory with a loader's name holds recordings, not only results."""
    return (
        hasattr(factory, "recognises")
        and path.is_dir()
        and not all(is_generated_file(file, path) for file in audio_files(path))
    )


def _detect_layout(path: Path, loaders: Loaders) -> str:
    matches = [name for name in sorted(loaders) if _recognises_path(loaders[name], path)]
    specific = [name for name in matches if not getattr(loaders[name](), "last_resort", False)]
    matches = specific or matches
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"{path} fits several layouts ({', '.join(matches)}). Choose one: {matches[0]}:{path}"
        )
    raise InputError(f"{path} is not a corpus. Give a directory of speakers or a CSV manifest.")


def _recognises_path(factory: LoaderFactory, path: Path) -> bool:
    try:
        loader = factory()
        return isinstance(loader, RecognisesPaths) and bool(loader.recognises(path))
    except Exception:  # One broken plugin must not make every path unusable.
        return False
