"""Path lookups and name lists that several loaders use."""

import os
from collections.abc import Sequence
from pathlib import Path

from vqbench import InputError

_MAX_LISTED_NAMES = 5


def require_path(path: Path | None, corpus_name: str) -> Path:
    """Return `path`, or raise InputError if a corpus that has no download was given without one."""
    if path is None:
        raise InputError(
            f"There is no download for '{corpus_name}'. Give your copy as {corpus_name}:PATH."
        )
    return path


def find_entry(directory: Path, lowercase_name: str) -> Path | None:
    """Return the entry of `directory` that has this name in any letter case, if there is one."""
    entries = sorted(directory.iterdir())
    return next((entry for entry in entries if entry.name.lower() == lowercase_name), None)


def read_ancestor_file(path: Path, lowercase_name: str, max_levels: int) -> list[str]:
    """Return the lines of the nearest file of this name in the `max_levels` parents of `path`."""
    for directory in path.parents[:max_levels]:
        if os.access(directory, os.R_OK) and (entry := find_entry(directory, lowercase_name)):
            return entry.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return []


def format_names(names: Sequence[str]) -> str:
    """Join the first few names, and count the others: 'a, b, c, d, e and 3 more'."""
    text = ", ".join(names[:_MAX_LISTED_NAMES])
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text
