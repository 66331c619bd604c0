"""Mixing Gaussian cells: m = f(a, b) has the variance (df/da)^2 var(a) + (df/db)^2 var(b).

The search handles vectors only, so a Gaussian is stored as one row: its means, then its variances.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from vqbench import tags
from vqbench.arrays import Array
from vqbench.search.factors import has_factors
from vqbench.search.problem import SearchProblem
from vqbench.search.protocols import (
    LinearizableMixing,
    Linearization,
    Mixing,
)

RELATIVE_STEP = 1e-5  # of the numerical derivative
Problem = TypeVar("Problem", bound=SearchProblem)


def uses_variances(distance: object) -> bool:
    """Return whether `distance` is a `GaussianDistance`."""
    return tags.VARIANCES in tags.get_needed_tags(distance)


def linearize_mixing(mixing: Mixing, first: Array, second: Array) -> Linearization:
    """Linearize any mixing model at `first` and `second`, which broadcast to (..., dims).

    Without `linearize` or a declared `structure`, each mixed coordinate is assumed to depend on
    the same coordinate of the sources, and is differentiated numerically.
    """
    if isinstance(mixing, LinearizableMixing):
        return mixing.linearize(first, second)
    mixed, structure = np.asarray(mixing(first, second)), getattr(mixing, "structure", None)
    if structure == "additive":
        return Linearization(mixed, np.ones_like(mixed), np.ones_like(mixed), 0.0)
    if structure == "maximum":
        is_first = (first >= second).astype(mixed.dtype)
        return Linearization(mixed, is_first, 1 - is_first, 0.0)
    first, second = first.astype(float), second.astype(float)
    first_step, second_step = (RELATIVE_STEP * np.abs(x) + 1e-10 for x in (first, second))
    first_change = mixing(first + first_step, second) - mixing(first - first_step, second)
    second_change = mixing(first, second + second_step) - mixing(first, second - second_step)
    # The limits bound the difference quotient at a discontinuity.
    first_slope = np.clip(first_change / (2 * first_step), -1, 1).astype(mixed.dtype)
    second_slope = np.clip(second_change / (2 * second_step), -1, 1).astype(mixed.dtype)
    return Linearization(mixed, first_slope, second_slope, 0.0)


@dataclass(frozen=True)
class GaussianMixing:
    """A mixing model of vectors, extended to rows of means and variances (..., 2 * dims)."""

    mixing: Mixing

    @property
    def level_mixing(self) -> Mixing | None:
        """Under a maximum, the variances are carried coordinates of the means."""
        return self.mixing if getattr(self.mixing, "structure", None) == "maximum" else None

    def __call__(self, first: Array, second: Array) -> Array:
        first_means, first_variances = np.split(first, 2, axis=-1)
        second_means, second_variances = np.split(second, 2, axis=-1)
        if self.level_mixing:
            is_first = first_means >= second_means
            return np.where(np.concatenate([is_first, is_first], axis=-1), first, second)
        mixed = linearize_mixing(self.mixing, first_means, second_means)
        variances = (
            mixed.first_slope**2 * first_variances
            + mixed.second_slope**2 * second_variances
            + mixed.variance
        )
        # Two slopes that sum to 1 give at least twice this. It matters where both slopes are 0.
        floors = np.minimum(first_variances, second_variances) / 4
        return np.concatenate([mixed.mixed, np.maximum(variances, floors)], axis=-1)


@dataclass(frozen=True)
class GaussianRowDistance:
    """A `GaussianDistance`, applied to rows of means and variances."""

    distance: Any

    @property
    def structure(self) -> str | None:
        return getattr(self.distance, "structure", None)

    def __call__(self, frames: Array, mixed: Array) -> Array:
        return np.asarray(self.distance(frames, *np.split(mixed, 2, axis=-1)))


class FactoredGaussianRowDistance(GaussianRowDistance):
    """The same, for a distance that declares factors."""

    def factor_frames(self, frames: Array) -> Array:
        return np.asarray(self.distance.factor_frames(frames))

    def factor_mixed(self, mixed: Array) -> Array:
        return np.asarray(self.distance.factor_mixed(*np.split(mixed, 2, axis=-1)))


def adapt_to_gaussians(
    problem: Problem, first_variances: Array, second_variances: Array
) -> Problem:
    """Append variances (size, dims) to the candidates of a problem with a `GaussianDistance`."""
    adapter = FactoredGaussianRowDistance if has_factors(problem.distance) else GaussianRowDistance
    offsets = problem.offsets
    return replace(
        problem,
        first=np.hstack([problem.first, first_variances]),
        second=np.hstack([problem.second, second_variances]),
        mixing=GaussianMixing(problem.mixing),
        distance=adapter(problem.distance),
        offsets=None if offsets is None else np.concatenate([offsets, 0 * offsets], axis=-1),
    )
