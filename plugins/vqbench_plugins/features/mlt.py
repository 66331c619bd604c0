"""The modulated lapped transform."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqbench import Array, Feature, Mixture, Range, overlap_add, tags
from vqbench_plugins import citations


@dataclass(frozen=True)
class Mlt(Feature):
    """Real coefficients, in which sources add (Radfar et al. 2006, eqs. 5 to 8 and 14).

    Attributes:
        hop_ms: The hop M. The window is twice as long.
    """

    provides: ClassVar = {tags.LINEAR}
    reconstruction: ClassVar = "synthesis"
    citation: ClassVar = citations.MLT

    hop_ms: Annotated[float, Range(1, 128)] = 16

    def compute_basis(self, rate: int) -> Array:
        """Return p[n, k] of eq. 6 with the sine window of eq. 7, shape (2M, M)."""
        m = round(rate * self.hop_ms / 1000)
        n, k = np.arange(2 * m)[:, None], np.arange(m)
        window = np.sin((n + 0.5) * np.pi / (2 * m))
        cosines = np.cos((2 * n + m + 1) * (2 * k + 1) * np.pi / (4 * m))
        basis: Array = window * np.sqrt(2 / m) * cosines
        return basis

    def encode(self, audio: Array, rate: int) -> Array:
        basis = self.compute_basis(rate)
        hop_length = basis.shape[1]
        padded = np.pad(audio, (hop_length, hop_length + -len(audio) % hop_length))
        blocks = sliding_window_view(padded, 2 * hop_length)[::hop_length]
        coefficients: Array = np.ascontiguousarray(blocks) @ basis
        return coefficients

    def synthesise(self, vectors: Array, mixture: Mixture) -> Array:
        hop_length = vectors.shape[1]
        audio = overlap_add(vectors @ self.compute_basis(mixture.rate).T, hop_length)
        return audio[hop_length : hop_length + len(mixture.audio)]
