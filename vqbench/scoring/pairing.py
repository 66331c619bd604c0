"""Assigning estimates to references when their order is unknown.

The published protocols take the permutation with the highest mean SI-SDR. SI-SDR compares
waveforms sample by sample, so for an estimate that is delayed or filtered it is arbitrary. Such
estimates are paired by the fraction of their energy that a delayed and filtered reference explains:

    fraction = sum_f (|sum_t E[t, f] conj(R[t, f])|^2 / sum_t |R[t, f]|^2) / sum_tf |E[t, f]|^2

where E and R are the STFTs of the estimate and of the reference, aligned by cross-correlation.
"""

from itertools import combinations, permutations

import numpy as np

from vqbench.arrays import Array
from vqbench.stft import Stft

FILTER_SECONDS = 0.064  # the STFT window, which bounds the length of the compensated filter
EXCERPT_SECONDS = 10  # of each reference, so that the cost is bounded for long files
# The SI-SDR permutation is replaced only if compensation adds this much to an estimate's ratio...
MIN_COMPENSATION_GAIN_DB = 10
# ...and if the sum of the compensated ratios is higher by this much for another permutation.
MIN_MARGIN_DB = 2
_MIN_FRACTION = 1e-10  # limits ratios to 100 dB either way
_MIN_ENERGY = 1e-300


def find_best_permutation(
    references: Array, estimates: Array, rate: int | None = None
) -> list[int]:
    """Return the index of each reference's estimate.

    `references` is (sources, samples), and `estimates` is (at least as many, samples). With `rate`
    in Hz, delayed and filtered estimates are paired too; without it, only SI-SDR is used.
    """
    si_sdr_db = _convert_to_ratio_db(_compute_squared_correlations(references, estimates))
    permutation = _maximise_sum(si_sdr_db)
    rows = np.arange(len(references))
    # Above 0 dB a reference explains over half of the estimate, which no other can then do.
    if rate is None or len(estimates) == 1 or si_sdr_db[rows, permutation].min() > 0:
        return permutation

    references, estimates = _select_excerpts(references, estimates, EXCERPT_SECONDS * rate)
    fractions = [
        [_compute_explained_fraction(reference, estimate, rate) for estimate in estimates]
        for reference in references
    ]
    compensated_db = _convert_to_ratio_db(np.array(fractions))
    alternative = _maximise_sum(compensated_db)
    compensation_gain_db = (compensated_db - si_sdr_db)[rows, alternative].max()
    margin_db = (compensated_db[rows, alternative] - compensated_db[rows, permutation]).sum()
    if compensation_gain_db > MIN_COMPENSATION_GAIN_DB and margin_db > MIN_MARGIN_DB:
        return alternative
    return permutation


def find_repeated_estimates(estimates: Array) -> list[tuple[int, int]]:
    """Return the index pairs of non-silent `estimates`, (count, samples), equal up to a gain."""
    correlations = _compute_squared_correlations(estimates, estimates)
    index_pairs = combinations(range(len(estimates)), 2)
    return [pair for pair in index_pairs if correlations[pair] > 1 - 1e-6]


def _compute_squared_correlations(references: Array, estimates: Array) -> Array:
    """Return the squared cosine similarities, (references, estimates). Silence gives 0."""
    references, estimates = np.asarray(references, float), np.asarray(estimates, float)
    energies = np.outer(np.vecdot(references, references), np.vecdot(estimates, estimates))
    correlations: Array = (references @ estimates.T) ** 2 / np.maximum(energies, _MIN_ENERGY)
    return correlations


def _convert_to_ratio_db(fractions: Array) -> Array:
    """Convert explained fractions of energy to ratios of explained over residual energy."""
    fractions = np.clip(fractions, _MIN_FRACTION, 1 - _MIN_FRACTION)
    ratios_db: Array = 10 * np.log10(fractions / (1 - fractions))
    return ratios_db


def _maximise_sum(ratios_db: Array) -> list[int]:
    """Return a distinct column for each row, with the highest sum. The identity wins a tie."""
    row_count, column_count = ratios_db.shape
    candidates = np.array(list(permutations(range(column_count), row_count)))
    best_index = ratios_db[np.arange(row_count), candidates].sum(axis=1).argmax()
    return [int(column) for column in candidates[best_index]]


def _select_excerpts(references: Array, estimates: Array, length: int) -> tuple[Array, Array]:
    """Reduce long signals to the highest-energy block of `length` samples of each reference."""
    block_count = references.shape[1] // length
    if block_count <= len(references):
        return references, estimates
    blocks = references[:, : block_count * length].reshape(len(references), block_count, length)
    block_indices = np.unique(np.vecdot(blocks, blocks).argmax(axis=1))
    sample_indices = (block_indices[:, None] * length + np.arange(length)).ravel()
    return references[:, sample_indices], estimates[:, sample_indices]


def _compute_explained_fraction(reference: Array, estimate: Array, rate: int) -> float:
    """Evaluate the formula in the module's docstring for two signals, each (samples,)."""
    from scipy import fft

    fft_size = fft.next_fast_len(2 * len(reference), real=True)
    padded = np.pad(np.stack([reference, estimate]), [(0, 0), (0, fft_size - len(reference))])
    reference_spectrum, estimate_spectrum = fft.rfft(padded)
    delay = np.abs(fft.irfft(estimate_spectrum * reference_spectrum.conj(), fft_size)).argmax()
    aligned = np.stack([np.roll(padded[0], delay)[: len(estimate)], estimate])

    hop_length = int(np.clip(FILTER_SECONDS * rate / 2, 1, 8192))
    reference_stft, estimate_stft = Stft(2 * hop_length, hop_length, 2 * hop_length, "hann")(
        aligned
    )
    cross_power = np.abs((estimate_stft * reference_stft.conj()).sum(axis=0)) ** 2
    reference_power = np.maximum((np.abs(reference_stft) ** 2).sum(axis=0), _MIN_ENERGY)
    estimate_energy = max((np.abs(estimate_stft) ** 2).sum(), _MIN_ENERGY)
    return float((cross_power / reference_power).sum() / estimate_energy)
