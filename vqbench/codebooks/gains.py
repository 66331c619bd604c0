"""The gains of two sources relative to the training level."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np

from vqbench.arrays import Array, compute_rms
from vqbench.protocols import Gain, Mixture

COARSE_RATIOS_DB = (0.0, 6.0, -6.0, 12.0, -12.0, 18.0, -18.0)  # an int is another cache key
FINE_OFFSETS_DB = (-6, -3, 0, 3, 6)
MIN_ORACLE_GAIN = 1e-4


@dataclass(frozen=True)
class SquaredError:
    """The distance of the gain search, for a method whose own distance needs variances."""

    quadratic: ClassVar = True

    def __call__(self, frames: Array, mixed: Array, weights: Array | float = 1) -> Array:
        return np.asarray((weights * (frames - mixed) ** 2).sum(axis=-1))


def normalise_mixture(mixture: Mixture) -> tuple[Mixture, float]:
    """Scale a mixture to the power of `source_count` sources at an RMS of 1.

    Returns:
        The scaled mixture, and the factor that restores the original level.
    """
    scale = compute_rms(mixture.audio) / np.sqrt(mixture.source_count) or 1.0
    return replace(
        mixture,
        audio=mixture.audio / scale,
        sources=None if mixture.sources is None else mixture.sources / scale,
        levels=None if mixture.levels is None else mixture.levels / scale,
    ), float(scale)


def convert_ratio_to_gains(ratio_db: float) -> Array:
    """Return the two gains that differ by `ratio_db` and whose powers add to 2."""
    powers = np.array([10 ** (ratio_db / 10), 1])
    gains: Array = np.sqrt(2 * powers / powers.sum())
    return gains


def find_gains(
    mode: Gain, mixture: Mixture, cost_function: Callable[[Array], float], ratio_scale: float = 1
) -> Array:
    """Return the amplitude gains, shape (2,), of the sources of a normalised mixture.

    Args:
        mode: "estimate" minimises `cost_function`, "equal" assumes 0 dB, and "oracle" reads
            `mixture.levels`.
        mixture: The result of `normalise_mixture`.
        cost_function: Maps gains (2,) to the cost of decoding the mixture with them.
        ratio_scale: Multiplies the estimated ratio in dB, to correct a bias toward 0 dB.
    """
    if mode == "oracle":
        assert mixture.levels is not None
        return np.maximum(mixture.levels, MIN_ORACLE_GAIN)
    if mode == "equal":
        return convert_ratio_to_gains(0)

    @cache
    def compute_cost(ratio_db: float) -> float:
        return cost_function(convert_ratio_to_gains(ratio_db))

    ratio_db = min(COARSE_RATIOS_DB, key=compute_cost)
    # The cost is noisy, so a fitted parabola locates its minimum better than a finer grid does.
    costs = [compute_cost(ratio_db + offset_db) for offset_db in FINE_OFFSETS_DB]
    curvature, slope, _ = np.polyfit(FINE_OFFSETS_DB, costs, 2)
    if curvature > 1e-9 * abs(compute_cost(0.0)):
        ratio_db += np.clip(-slope / (2 * curvature), FINE_OFFSETS_DB[0], FINE_OFFSETS_DB[-1])
    return convert_ratio_to_gains(ratio_scale * ratio_db)
