"""Assertions that the checks of every kind of component use. Each raises PluginError."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from vqbench.arrays import Array
from vqbench.codebooks.codebook import Codebook
from vqbench.codebooks.decoding import Decoding
from vqbench.codebooks.feature import Observation
from vqbench.errors import PluginError
from vqbench.references import WeightedValue

MIN_PEAK_PROMINENCE = 8  # of a cross-correlation, in standard deviations
MIN_ZERO_LAG_RATIO = 0.85  # the cross-correlation at lag 0, relative to its peak


def require(condition: object, message: str) -> None:
    """Raise PluginError(message) unless `condition` is true."""
    if not condition:
        raise PluginError(message)


def call_checked(label: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, which must be finite, repeatable and not alter inputs."""
    copies = deepcopy(arguments)
    first, second = function(*copies), function(*deepcopy(arguments))
    for before, after in zip(_iterate_arrays(arguments), _iterate_arrays(copies), strict=False):
        require(np.array_equal(before, after), f"{label} alters the array that it is given.")
    for one, other in zip(_iterate_arrays(first), _iterate_arrays(second), strict=True):
        require(one.dtype.kind not in "fc" or np.isfinite(one).all(), f"{label} is not finite.")
        require(np.array_equal(one, other), f"{label} is not deterministic: two calls differ.")
    return first


def require_shape(label: str, array: Any, shape: tuple[int, ...]) -> None:
    """Require that `array` has `shape`."""
    require(np.shape(array) == shape, f"{label} has shape {np.shape(array)}, not {shape}.")


def require_aligned(label: str, audio: Array, original: Array) -> None:
    """Require that `audio` is not a delayed copy of `original`: one sample lowers SNR by dBs."""
    require_shape(label, audio, original.shape)
    fft_size = 2 * len(original)
    cross_spectrum = np.fft.rfft(audio, fft_size) * np.fft.rfft(original, fft_size).conj()
    # Partial whitening lowers the peaks at multiples of the pitch period.
    correlation = np.fft.irfft(cross_spectrum / np.sqrt(np.abs(cross_spectrum) + 1e-30))
    lag = (int(correlation.argmax()) + fft_size // 2) % fft_size - fft_size // 2
    # The lag of an unrelated signal, which has no clear peak, is meaningless.
    has_peak = correlation.max() > MIN_PEAK_PROMINENCE * correlation.std()
    is_delayed = has_peak and correlation[0] < MIN_ZERO_LAG_RATIO * correlation.max()
    require(not is_delayed, f"{label} is not aligned: it is delayed by {lag} samples.")


def _iterate_arrays(value: Any) -> Iterator[Array]:
    if isinstance(value, Codebook | Decoding | Observation | WeightedValue):
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _iterate_arrays(item)
    elif isinstance(value, np.ndarray | np.number | int | float):
        yield np.asarray(value)
