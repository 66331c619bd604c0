"""Experiments from flags, an experiment file and the defaults, in that order of precedence."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from vqbench.components.spec import split_outside_brackets
from vqbench.components.validation import validate_value
from vqbench.config.experiment import FLAGS, Experiment
from vqbench.config.paths import (
    PATH_FLAGS,
    make_relative_path,
    resolve_file_paths,
    serialise_experiment,
)
from vqbench.config.speaker_groups import format_speaker_group
from vqbench.defaults import load_defaults
from vqbench.errors import InputError, make_unknown_name_error

_CASE_INSENSITIVE_FLAGS = ("scenario", "gain", "split", "length_mode")
_BACKSLASH_HINT = (
    "In a TOML string in double quotes, a backslash starts an escape sequence such as \\n. "
    "Write the path with / or in single quotes."
)


def load_experiments(flags: Mapping[str, Any], file: Path | str | None = None) -> list[Experiment]:
    """Return one Experiment for each `[[runs]]` table of the experiment file, or a single one.

    The file is `file`, or else `flags["corpus"]` if that ends in `.toml`. A flag that is None is
    not set. Raises InputError for an unknown flag, an invalid value or an unreadable file.
    """
    overrides = validate_flags(flags)
    if file is None and overrides.get("corpus", "").lower().endswith(".toml"):
        file = Path(overrides.pop("corpus")).expanduser()
    runs = read_experiment_file(Path(file)) if file else [{}]
    return [create_experiment(run | overrides) for run in runs]


def create_experiment(values: Mapping[str, Any]) -> Experiment:
    """Return the Experiment with the validated flags `values`, and defaults for the others."""
    defaults = {name: value for name, value in load_defaults().items() if name in FLAGS}
    corpus_defaults = load_defaults()["corpora"].get(values.get("corpus", defaults["corpus"]), {})
    defaults |= corpus_defaults.get("flags", {})
    return Experiment(**{**validate_flags(defaults), **values}, explicit_flags=frozenset(values))


def read_experiment_file(path: Path) -> list[dict[str, Any]]:
    """Return the validated flags of each run in the TOML file `path`."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the experiment file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        hint = _BACKSLASH_HINT if re.search(r"\\|hex value", str(error)) else ""
        raise InputError(f"{path} is not valid TOML: {error}. {hint}".rstrip()) from error
    if not table:
        raise InputError(
            f'The experiment file {path} is empty. Set at least one key, such as corpus = "demo".'
        )
    try:
        return parse_experiment_table(table, path.parent)
    except InputError as error:
        raise InputError(f"In {path}: {error}") from error


def parse_experiment_table(table: Mapping[str, Any], directory: Path) -> list[dict[str, Any]]:
    """Return the validated flags of each run in `table`, whose paths start at `directory`."""
    runs = table.get("runs", [{}])
    if not (isinstance(runs, list) and runs and all(isinstance(run, dict) for run in runs)):
        raise InputError("each run must be a [[runs]] table.")
    shared = validate_flags({key: value for key, value in table.items() if key != "runs"})
    return [resolve_file_paths(shared | validate_flags(run), directory) for run in runs]


def relocate_experiment(
    table: Mapping[str, Any], old_directory: Path, new_directory: Path
) -> dict[str, Any]:
    """Return the experiment table with its relative paths starting at `new_directory`."""
    start = Path(make_relative_path(str(old_directory), Path()))
    runs = [
        serialise_experiment(Experiment(**run), new_directory)
        for run in parse_experiment_table(table, start)
    ]
    return runs[0] if len(runs) == 1 else {"runs": runs}


def validate_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return `flags` under their field names, converted to the fields' types, without None."""
    values: dict[str, Any] = {}
    for key, value in flags.items():
        name = key.strip().lower().replace("-", "_")
        if name not in FLAGS:
            raise make_unknown_name_error("setting", key, FLAGS)
        if name in values:
            raise InputError(f"{name} is set twice.")
        if name == "noise" and isinstance(value, list | tuple):
            if len(set(map(str, value))) > 1:
                raise InputError(
                    "noise takes one path. Put the noises in one directory, and give that."
                )
            value = value[0] if value else None
        if value is None:
            continue
        if not FLAGS[name].is_list:
            values[name] = _validate_item(name, value)
        elif items := _split_items(name, value):
            values[name] = tuple(dict.fromkeys(_validate_item(name, item) for item in items))
    return values


def _split_items(name: str, value: Any) -> list[Any]:
    if name == "estimates" and isinstance(value, Mapping):
        return [f"{system}={directory}" for system, directory in value.items()]
    is_sequence = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    items = []
    for item in value if is_sequence else [value]:
        if name == "pairs":  # Splitting requires the speakers' names: see `resolve_pairs`.
            is_group = isinstance(item, list | tuple)
            items.append(format_speaker_group(map(str, item)) if is_group else item)
        elif not isinstance(item, str) or name == "requires" or _is_existing_path(name, item):
            items.append(item)
        else:
            items += split_outside_brackets(item)
    return items


def _is_existing_path(name: str, text: str) -> bool:
    return name in PATH_FLAGS and Path(text).exists()


def _validate_item(name: str, value: Any) -> Any:
    item_type = FLAGS[name].item_type
    is_text = item_type in (str, str | None)
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise InputError(f"{name} takes a single value here, not {value!r}.")
    if is_text and not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be text, not {value!r}.")
    text = os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
    if not text.strip():
        raise InputError(f"{name} is empty. Give a value, or omit it.")
    if re.search(r"[\x00-\x1f]", text.strip(" ") if is_text else text.strip()):
        raise InputError(f"{name}={text!r} contains a control character. {_BACKSLASH_HINT}")
    if name in _CASE_INSENSITIVE_FLAGS:
        text = text.strip().lower()
    if not is_text:
        text = text.strip().replace("\N{MINUS SIGN}", "-")
    result = validate_value(name, text, item_type)
    return result + 0.0 if isinstance(result, float) else result  # Normalise -0.0.
