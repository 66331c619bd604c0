"""Distances written as dot products, so that BLAS can compute them for many pairs at once."""

from typing import Protocol, TypeGuard

import numpy as np

from vqbench.arrays import Array
from vqbench.search.protocols import Distance


class Factored(Distance, Protocol):
    """A distance for which distance(x, m) == dot(factor_frames(x), factor_mixed(m))."""

    def factor_frames(self, frames: Array) -> Array:
        """(frames, dims) -> (frames, factors)."""

    def factor_mixed(self, mixed: Array) -> Array:
        """(pairs, dims) -> (pairs, factors)."""


def has_factors(distance: object) -> TypeGuard[Factored]:
    """Return whether the distance declares that it is a dot product."""
    return hasattr(distance, "factor_frames")


def is_quadratic(distance: object) -> bool:
    """Return whether the distance declares that it is a weighted squared error."""
    return bool(getattr(distance, "quadratic", False))


def factor_quadratic_frames(frames: Array, weights: Array | None) -> Array:
    """Return the frames' factors of the squared error: [-2wx, w, w.x^2], or [-2x, 1, x.x]."""
    weighted = frames if weights is None else weights * frames
    energy = np.einsum("nd,nd->n", weighted, frames)[:, None]
    return np.hstack([-2 * weighted, np.ones_like(energy) if weights is None else weights, energy])


def factor_quadratic_mixed(mixed: Array, weighted: bool) -> Array:
    """Return the pairs' factors of the squared error: [m, m^2, 1] if `weighted`, or [m, m.m, 1]."""
    squares = mixed * mixed if weighted else np.einsum("nd,nd->n", mixed, mixed)[:, None]
    return np.hstack([mixed, squares, np.ones((len(mixed), 1), mixed.dtype)])
