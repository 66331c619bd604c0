"""The Fisher-information metric of Christensen and Mowlaee (2011)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Range, tags
from vqbench_plugins import citations


@dataclass(frozen=True)
class Fisher:
    """The squared error, weighted by the Fisher information of each parameter (eq. 10)."""

    needs: ClassVar = {tags.FISHER_INFORMATION}
    citation: ClassVar = citations.CHRISTENSEN

    angles: tuple[Annotated[int, Range(minimum=0)], ...] = ()  # coordinates that wrap at 2 pi

    @property
    def quadratic(self) -> bool:
        return not self.angles

    def weights(self, information: Array) -> Array:
        return information

    def __call__(self, frames: Array, mixed: Array, weights: Array) -> Array:
        """`weights` is a diagonal (..., dims), or with one more axis a matrix (..., dims, dims)."""
        errors = frames - mixed
        for angle in self.angles:
            errors[..., angle] -= 2 * np.pi * np.rint(errors[..., angle] / (2 * np.pi))
        if weights.ndim > frames.ndim:
            costs: Array = np.einsum("...i,...ij,...j->...", errors, weights, errors, optimize=True)
            return costs
        return np.asarray(np.vecdot(weights * errors, errors))

    def quantise(self, estimates: Array, codebooks: Array, weights: Array) -> Array:
        """Quantise each sinusoid with its own codebook (eq. 18).

        Estimates (..., sinusoids, 3), codebooks (..., sinusoids, size, 3) and the blocks of eq. 16
        (..., sinusoids, 3, 3) -> indices (..., sinusoids).
        """
        nearest: Array = self(estimates[..., None, :], codebooks, weights[..., None, :, :]).argmin(
            -1
        )
        return nearest


def sinusoid_information(amplitudes: Array | float, samples: int) -> Array:
    """Eq. 16 at unit noise variance, for [amplitude, phase, frequency] with time from n = 0."""
    n, power = samples, np.square(amplitudes)
    blocks = np.zeros((*np.shape(power), 3, 3))
    blocks[..., 0, 0] = 2 * n
    blocks[..., 1:, 1:] = np.multiply.outer(power, np.array([[2 * n, n**2], [n**2, 2 / 3 * n**3]]))
    return blocks / 4
