"""The paths in an experiment, which are relative to the experiment file that stores them."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from vqbench.components.kinds import SLOTS
from vqbench.config.experiment import FLAGS, Experiment
from vqbench.defaults import load_defaults
from vqbench.errors import InputError

COMPONENT_FLAGS = ("method", *SLOTS, "score")
CORPUS_FLAGS = ("corpus", "train_corpus")
PATH_FLAGS = ("noise", "mixture_metadata", "rir", "plugin", "out")
# These flags cannot change a score, and a later run must not inherit them.
UNRECORDED_FLAGS = (
    *("out", "overwrite", "jobs", "scheduler", "timeout", "pdb", "save_audio", "save_models"),
)
# The value of a parameter in brackets, or one value of its sweep.
_PARAMETER_VALUE = re.compile(r"(?<=[=|])[^=|,\[\]]+(?=[|,\]])")


def serialise_experiment(
    experiment: Experiment, directory: Path, *, is_corpus_path: bool = False
) -> dict[str, Any]:
    """Return the table of an experiment file in `directory`, with paths relative to `directory`.

    `is_corpus_path` says that a corpus without a path separator is a path, not a registered name.
    """
    values = {
        name: value
        for name in FLAGS
        if name not in UNRECORDED_FLAGS
        and (value := getattr(experiment, name)) is not None
        and value is not False
        and value != ()
    }
    table = _map_paths(
        values,
        lambda path: make_relative_path(path, directory),
        lambda name: is_corpus_path if name == experiment.corpus else _is_corpus_directory(name),
        lambda value: Path(value).exists(),
    )
    for name in ("codebook_size", "train_minutes"):
        if isinstance(table.get(name), tuple) and len(table[name]) == 1:
            table[name] = table[name][0]
    return table


def resolve_file_paths(values: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Return `values`, read from a file in `directory`, with paths from the working directory."""

    def is_parameter_path(value: str) -> bool:
        path = directory / value
        if path.exists() and Path(value).exists() and not path.samefile(value):
            raise InputError(
                f"the parameter value {value} is ambiguous: it exists both in {directory} and in "
                "the working directory. Give an absolute path."
            )
        return path.exists()

    def join_path(path: str) -> str:
        """Remove `..` where no symbolic link precedes it, since a row's name shows the path."""
        joined, normalised = directory / path, Path(os.path.normpath(directory / path))
        return str(normalised if normalised.resolve() == joined.resolve() else joined)

    return _map_paths(
        values, join_path, lambda name: _is_corpus_directory(name, directory), is_parameter_path
    )


def make_relative_path(path: str, directory: Path) -> str:
    """Return `path` relative to `directory`, or absolute if it is on another Windows drive.

    Symbolic links are kept, since they also hold on another machine, unless `..` follows one.
    """
    target, start = Path(path).resolve(), directory.resolve()
    try:
        relative_path = os.path.relpath(path, start)
        if (start / relative_path).resolve() != target:
            relative_path = os.path.relpath(target, start)
    except ValueError:
        return target.as_posix()
    return Path(relative_path).as_posix()


def _is_corpus_directory(name: str, directory: Path = Path()) -> bool:
    path = directory / name
    return (
        name != load_defaults()["corpus"]
        and path.exists()
        and not (path / "manifest.json").exists()
    )


def _map_paths(
    values: Mapping[str, Any],
    convert: Callable[[str], str],
    is_corpus_path: Callable[[str], bool],
    is_parameter_path: Callable[[str], bool],
) -> dict[str, Any]:
    """Return `values` with `convert` applied to each relative path."""

    def map_path(path: str) -> str:
        return path if Path(path).is_absolute() or path.startswith("~") else convert(path)

    def map_corpus(text: str) -> str:
        layout, colon, path = text.partition(":")
        if path and len(layout) > 1:
            return f"{layout}:{map_path(path)}"
        if colon or (Path(text).name == text and not is_corpus_path(text)):
            return text
        path = map_path(text)
        return f"./{path}" if Path(path).name == path else path

    def map_estimates(text: str) -> str:
        name, equals, path = text.partition("=")
        return name + equals + map_path(path) if path else text

    def map_parameter(match: re.Match[str]) -> str:
        value = match[0].strip()
        if not (_has_path_syntax(value) and is_parameter_path(value)):
            return match[0]
        path = map_path(value)
        return path if _has_path_syntax(path) else f"./{path}"

    def map_spec(text: str) -> str:
        return _PARAMETER_VALUE.sub(map_parameter, text)

    mappers: dict[str, Callable[[str], str]] = {"estimates": map_estimates}
    mappers |= dict.fromkeys(PATH_FLAGS, map_path)
    mappers |= dict.fromkeys(CORPUS_FLAGS, map_corpus)
    mappers |= dict.fromkeys(COMPONENT_FLAGS, map_spec)
    mapped = dict(values)
    for name in mappers.keys() & values.keys():
        value, mapper = values[name], mappers[name]
        mapped[name] = tuple(map(mapper, value)) if FLAGS[name].is_list else mapper(value)
    return mapped


def _has_path_syntax(value: str) -> bool:
    """A bare word or a number is never a path, even if a file has that name."""
    return len(value) < 255 and bool(re.search(r"[/\\]|\.[A-Za-z]", value))
