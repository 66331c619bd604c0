"""Keeping each source in one output across chunks, for a method whose outputs have no order."""

import numpy as np

from vqbench.arrays import Array
from vqbench.stft import Stft

WINDOWS_PER_OVERLAP = 16
SPECTRUM_EXPONENT = 0.5  # of the magnitudes
QUIET_POWER = 0.2  # relative to the chunk's mean; a frame at this power has half the weight
MIN_SPECTRAL_DISTANCE = 0.01  # squared, between spectra of unit norm
TINY = np.finfo(float).tiny


class SourceTracker:
    """Matches each chunk's estimates to the sources of the earlier chunks.

    The cost of a match is the squared error in the overlap with the previous chunk, plus the
    distance between long-term spectra. Each term is near 1 for a wrong match, but the first
    vanishes if the overlap is a pause.
    """

    def __init__(self, overlap_length: int) -> None:
        hop = min(max(overlap_length // WINDOWS_PER_OVERLAP // 2, 1), 4096)
        self._overlap_length, self._stft = overlap_length, Stft(2 * hop, hop, 2 * hop, "hann")
        self._tail: Array | None = None
        self._spectrum_sums, self._frame_counts = np.zeros((1, 1)), np.zeros((1, 1))

    def order_estimates(self, estimates: Array) -> Array:
        """Return the next chunk's `estimates` (sources, samples) in the order of the sources."""
        from scipy.optimize import linear_sum_assignment

        spectrum_sums, frame_counts = self._sum_spectra(estimates)
        order = np.arange(len(estimates))
        if self._tail is not None:
            errors = self._tail[:, None] - estimates[:, : self._overlap_length]
            powers = np.mean(estimates**2, axis=1).sum() + np.mean(self._tail**2, axis=1).sum()
            costs = 2 * np.mean(errors**2, axis=2) / (powers + TINY)
            costs += self._compare_spectra(spectrum_sums / frame_counts, frame_counts)
            order = linear_sum_assignment(costs)[1]
        self._tail = estimates[order, -self._overlap_length :]
        self._spectrum_sums = self._spectrum_sums + spectrum_sums[order]
        self._frame_counts = self._frame_counts + frame_counts[order]
        ordered_estimates: Array = estimates[order]
        return ordered_estimates

    def _sum_spectra(self, estimates: Array) -> tuple[Array, Array]:
        """Return the sums (sources, bins) of the audible frames' shapes, and their counts."""
        magnitudes = np.abs(self._stft(estimates.astype(float)))
        powers = np.mean(magnitudes**2, axis=2, keepdims=True)
        weights = powers / (powers + QUIET_POWER * powers.sum(axis=0).mean() + TINY)
        shapes = magnitudes**SPECTRUM_EXPONENT
        shapes /= np.linalg.norm(shapes, axis=2, keepdims=True) + TINY
        return (weights * shapes).sum(axis=1), weights.sum(axis=1) + 1e-9

    def _compare_spectra(self, spectra: Array, frame_counts: Array) -> Array:
        """Return the cost (sources, estimates) of each match, weighted by the estimate's share."""
        known_spectra = self._spectrum_sums / self._frame_counts
        distances = np.sum((known_spectra[:, None] - spectra) ** 2, axis=2)
        spread = np.sum((known_spectra[:, None] - known_spectra) ** 2, axis=2).max()
        shares = frame_counts.T / frame_counts.mean()
        # A source that has been almost silent so far has only the spectrum of its leakage.
        reliability = self._frame_counts.min() / self._frame_counts.mean()
        costs: Array = reliability * shares * distances / max(spread, MIN_SPECTRAL_DISTANCE)
        return costs
