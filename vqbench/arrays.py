"""Type aliases and helpers for the arrays that components exchange."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Model: TypeAlias = dict[str, Array]
"""What a method learns from one source: named arrays, which are stored without pickle."""


def compute_rms(audio: Array) -> float:
    """Return the root mean square of all elements, accumulated in float64."""
    return float(np.sqrt(np.mean(np.square(audio, dtype=np.float64))))


def copy_read_only(array: Array) -> Array:
    """Return a copy that raises ValueError when a plugin writes to it."""
    copy = np.array(array)
    copy.flags.writeable = False
    return copy
