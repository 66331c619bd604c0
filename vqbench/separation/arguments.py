"""Normalising the arguments of `train`, `separate`, `score` and `inspect`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from vqbench.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def ensure_list(value: Any) -> list[Any]:
    """Return a list of the items of `value`. A single path, name, array or object is one item."""
    if isinstance(value, str | np.ndarray) or not isinstance(value, Iterable):
        return [value]
    return list(value)


def convert_to_paths(value: Any, requirement: str) -> list[Path]:
    """Return one or more paths as a list. `requirement` opens the `InputError` for other types."""
    items = ensure_list(value)
    for item in items:
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"{requirement}, not {type(item).__name__}.")
    return [Path(item) for item in items]
