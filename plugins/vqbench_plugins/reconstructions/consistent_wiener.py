"""Wiener filtering under the constraint that each estimate is the STFT of a signal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Mixture, Model, Range, Stft
from vqbench_plugins import citations
from vqbench_plugins.reconstructions.masks import WienerMask

POWER_FLOOR = 1e-4
MASK_VARIANCE_FLOOR = 0.01
VARIANCE_EXPONENT = 0.85


@dataclass(frozen=True)
class ConsistentWiener(WienerMask):
    """The signal nearest to the Wiener-masked STFT, with the least weight on overlapped bins."""

    citation: ClassVar = citations.CONSISTENT_WIENER

    consistency: Annotated[int, Range(0, 1000)] = 10  # conjugate-gradient iterations
    mask_exponent: Annotated[float, Range(0.1, 8)] = 1.2  # sharpens the averaged masks

    def filter_mixture(
        self, masks: Array, stft: Stft, mixture: Mixture, models: Sequence[Model]
    ) -> Array:
        masks = WienerMask(self.mask_exponent)(*masks)
        spectra = stft(mixture.audio.astype(np.float32))
        # Where the sources cancel, one frame's power understates the uncertainty, so sum three.
        powers = np.pad(np.abs(spectra) ** 2, [(1, 1), (0, 0)], "edge")
        powers = powers[:-2] + powers[1:-1] + powers[2:] + POWER_FLOOR

        def estimate_source(mask: Array) -> Array:
            variances = ((mask * (1 - mask) + MASK_VARIANCE_FLOOR) * powers) ** VARIANCE_EXPONENT
            return find_nearest_signal(
                stft, mask * spectra, variances, len(mixture.audio), self.consistency
            )

        if len(masks) == 2:  # Both have the same variances, so their solutions sum to the mixture.
            first = estimate_source(masks[0])
            return np.stack([first, mixture.audio - first])
        estimates = np.stack([estimate_source(mask) for mask in masks])
        return np.asarray(estimates + (mixture.audio - estimates.sum(axis=0)) / len(masks))


def find_nearest_signal(
    stft: Stft, spectra: Array, variances: Array, sample_count: int, iterations: int
) -> Array:
    """Minimise sum |STFT(x) - spectra|^2 / variances over signals x of shape (sample_count,).

    `spectra` and `variances` have shape (frames, bins). The solver is preconditioned conjugate
    gradients, initialised with the inverse STFT.
    """
    from scipy.sparse.linalg import LinearOperator, cg

    def create_filter(gains: Array) -> "LinearOperator[np.float64]":
        def apply_filter(audio: Array) -> Array:
            return stft.inverse(gains * stft(audio.astype(np.float32)), sample_count)

        return LinearOperator((sample_count, sample_count), apply_filter, dtype=np.float64)

    initial = stft.inverse(spectra, sample_count)
    if not iterations:
        return initial
    right_side = stft.inverse(spectra / variances, sample_count)
    system, preconditioner = create_filter(1 / variances), create_filter(variances)
    signal: Array = cg(system, right_side, initial, M=preconditioner, maxiter=iterations)[0]
    return signal
