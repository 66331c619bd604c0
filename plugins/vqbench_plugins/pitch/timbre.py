"""Assign pitch tracks to two unknown speakers by their timbre within one recording.

A timbre vector is a log spectral envelope in mel bands, minus its mean over the bands.
"""

from collections.abc import Sequence

import numpy as np

from vqbench import Array
from vqbench_plugins.pitch.assignment import estimate_order_probability
from vqbench_plugins.pitch.harmonics import compute_seevoc_envelopes

BAND_COUNT = 24
MIN_FRAME_POWER = 0.1  # mean over the bins, where a source's mean power is 1
EXCLUDED_NEIGHBOURS = 12  # frames on each side, which resemble a frame whoever the speaker is
EVIDENCE_WEIGHT = 20
ITERATION_COUNT = 3


def compute_timbres(powers: Array, pitch: Array, rate: int) -> Array:
    """Convert power spectra (frames, bins) and their pitch in Hz to (frames, BAND_COUNT)."""
    hz = np.linspace(0, rate / 2, powers.shape[1])
    mels = np.log1p(hz / 700)
    band_positions = mels[:, None] * (BAND_COUNT - 1) / mels[-1]
    filters = np.maximum(0, 1 - np.abs(band_positions - np.arange(BAND_COUNT)))
    envelopes = compute_seevoc_envelopes(np.log(powers + 1e-5), pitch, hz[1])
    levels = envelopes @ (filters / filters.sum(axis=0))
    timbres: Array = levels - levels.mean(axis=1, keepdims=True)
    return timbres


def compute_timbre_deviations(powers: Array, pitch: Array, rate: int) -> Array:
    """Return the timbres (count, BAND_COUNT) of one utterance's loud voiced frames, centred."""
    is_selected = (pitch > 0) & (powers.mean(axis=1) > MIN_FRAME_POWER)
    timbres = compute_timbres(powers[is_selected], pitch[is_selected], rate)
    return timbres - timbres.mean(axis=0) if len(timbres) else timbres


def compute_whitening_matrix(deviations: Sequence[Array]) -> Array:
    """Return the matrix (BAND_COUNT, BAND_COUNT) that whitens within-speaker timbre deviations."""
    rows = np.concatenate(deviations)
    eigenvalues, eigenvectors = np.linalg.eigh(rows.T @ rows / max(len(rows), 1))
    matrix: Array = eigenvectors / np.sqrt(eigenvalues + 0.02 * eigenvalues.mean() + 1e-6)
    return matrix


def estimate_order_from_timbre(
    powers: Array, mask: Array, pitch: Array, whitening_matrix: Array, rate: int
) -> Array:
    """Return the probability (frames,) that track 1 belongs to speaker 1, for unknown speakers.

    Pitch gives an initial order, and with it the mean difference between the speakers' timbres.
    A frame's evidence is the projection of its own tracks' difference on that mean.

    Args:
        powers: The mixture's power spectra, shape (frames, bins).
        mask: Track 1's share of `powers`.
        pitch: The two tracks in Hz, shape (2, frames).
        whitening_matrix: From `compute_whitening_matrix`.
        rate: The sample rate in Hz.
    """
    differences, total_weight = _compute_differences(powers, mask, pitch, whitening_matrix, rate)
    frames = np.arange(len(mask))
    window = [frames - EXCLUDED_NEIGHBOURS, frames + EXCLUDED_NEIGHBOURS + 1]
    window_starts, window_stops = np.clip(window, 0, len(mask))
    probability = estimate_order_probability(pitch, None, np.zeros(len(mask)))
    for iteration in range(ITERATION_COUNT):
        signed_differences = differences * (2 * probability[:, None] - 1)
        sums = np.pad(signed_differences.cumsum(axis=0), [(1, 0), (0, 0)])
        mean_outside_window = (sums[-1] - sums[window_stops] + sums[window_starts]) / total_weight
        evidence = EVIDENCE_WEIGHT * (differences * mean_outside_window).sum(axis=1)
        updated = estimate_order_probability(pitch, None, evidence)
        # Undamped updates can oscillate.
        probability = (probability + updated) / 2 if iteration else updated
    return probability


def _compute_differences(
    powers: Array, mask: Array, pitch: Array, whitening_matrix: Array, rate: int
) -> tuple[Array, float]:
    """Return track 1's weighted unit timbre minus track 2's (frames, bands), and the weight sum."""
    track_powers = np.stack([mask, 1 - mask]) * powers
    shares = np.average([mask, 1 - mask], axis=2, weights=np.sqrt([powers] * 2) + 1e-9)
    mean_powers = track_powers.mean(axis=2)
    weights = ((pitch > 0) * shares**2 * mean_powers / (mean_powers + MIN_FRAME_POWER))[:, :, None]
    total_weight = float(weights.sum() + 1e-9)
    timbres = np.stack([compute_timbres(track_powers[k], pitch[k], rate) for k in (0, 1)])
    timbres = timbres @ whitening_matrix
    timbres -= (weights * timbres).sum(axis=(0, 1)) / total_weight
    timbres *= weights / (np.linalg.norm(timbres, axis=2, keepdims=True) + 1e-9)
    return timbres[0] - timbres[1], total_weight
