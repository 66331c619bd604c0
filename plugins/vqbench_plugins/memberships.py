"""Soft assignments of training vectors to cells, and the likelihood that they are based on."""

from typing import TYPE_CHECKING

import numpy as np

from vqbench import Array, TrainingSet

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEIGHBOUR_COUNT = 16  # nearest cells among which a vector is divided
PSEUDOCOUNT = 0.01  # transitions added from each state, distributed by the priors


def compute_relative_likelihoods(costs: Array, sharpness: float) -> Array:
    """Return (cost / lowest cost in its row) ** -sharpness, for `costs` of shape (frames, count).

    This is a Student t likelihood whose scale is estimated per frame, so it needs no unit.
    """
    lowest = costs.min(axis=1, keepdims=True)
    ratios: Array = 1 + (costs - lowest) / (np.abs(lowest) + 1e-20)
    return ratios**-sharpness


def compute_memberships(data: TrainingSet, codevectors: Array, sharpness: float) -> "csr_array":
    """Return P(cell | vector) as a sparse array of shape (vectors, size)."""
    from scipy.sparse import csr_array

    cells = data.nearest(codevectors, NEIGHBOUR_COUNT)
    errors = np.column_stack([data.errors(codevectors, labels) for labels in cells.T])
    memberships = compute_relative_likelihoods(errors, sharpness)
    memberships /= memberships.sum(axis=1, keepdims=True)
    row_starts = np.arange(len(cells) + 1) * cells.shape[1]
    shape = len(cells), len(codevectors)
    return csr_array((memberships.ravel(), cells.ravel(), row_starts), shape=shape)


def estimate_markov_chain(data: TrainingSet, memberships: "csr_array") -> tuple[Array, Array]:
    """Return priors (size,) and transitions (size, size) from soft counts within each utterance."""
    lengths, stride = data.lengths or [len(data)], data.frame_stride
    utterance_indices = np.repeat(np.arange(len(lengths)), lengths)
    origins = np.flatnonzero(utterance_indices[:-stride] == utterance_indices[stride:])
    priors = memberships.sum(axis=0) + 1
    priors /= priors.sum()
    counts = (memberships[origins].T @ memberships[origins + stride]).toarray()
    counts += PSEUDOCOUNT * priors
    transitions = counts / counts.sum(axis=1, keepdims=True)
    return priors, transitions.astype(np.float32, order="C")
