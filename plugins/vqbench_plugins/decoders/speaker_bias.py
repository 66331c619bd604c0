"""Assigning cells to two speakers, when one model represents both."""

import numpy as np

from vqbench import Array, Decoding, Feature, Model, expand

HORIZON_MS = 192  # after this long, the chain's state depends on the speaker, not on the phoneme
BIAS_SCALE = 0.5  # the maximum log likelihood ratio that one cell contributes
QUIET_POWER = 0.1  # relative to the mean; quieter cells say little about the speaker


def estimate_speaker_bias(decoding: Decoding, model: Model, feature: Feature) -> Array:
    """Return a log likelihood ratio (size,) that each cell is the first speaker's.

    A chain alone loses the assignment at each pause. But one speaker's cells lead to similar future
    states, so the speakers differ along the axis of those states that best separates the cells
    which `decoding` finds in the same frame.
    """
    levels = model["vectors"][:, : feature.levels(model["vectors"].shape[1])]
    powers = np.sum(expand(levels, feature.exponent) ** 2, axis=1, dtype=float) + 1e-20
    audibility = powers / (powers + QUIET_POWER * powers @ model["priors"])
    step_count = max(1, round(HORIZON_MS / (feature.hop_ms * feature.frame_stride)))
    futures = np.linalg.matrix_power(model["transitions"], step_count) * audibility
    futures = np.sqrt(futures / futures.sum(axis=1, keepdims=True))

    first, second = decoding.first.ravel(), decoding.second.ravel()
    weights = decoding.weights.ravel() * audibility[first] * audibility[second]
    weights /= weights.sum()
    cooccurrence = np.zeros((len(powers), len(powers)))
    np.add.at(cooccurrence, (first, second), weights)
    cooccurrence += cooccurrence.T
    occupancy = cooccurrence.sum(axis=1)
    scatter = futures.T @ (np.diag(occupancy) - cooccurrence) @ futures
    coordinates = futures @ np.linalg.eigh(scatter)[1][:, -1]
    coordinates -= occupancy @ coordinates / 2
    # Keep any order that unequal gains or an earlier decoder have established.
    coordinates *= np.copysign(1, weights @ (coordinates[first] - coordinates[second]))
    deviation = np.sqrt(occupancy @ coordinates**2 / 2 + 1e-20)
    bias: Array = BIAS_SCALE * audibility * np.tanh(coordinates / deviation)
    return bias
