"""Partial whitening by the covariance of the quantisation error."""

from functools import lru_cache

import numpy as np

from vqbench import Array, TrainingSet

REGULARISATION = 0.05  # added to each eigenvalue, relative to their mean


def compute_error_covariance(data: TrainingSet, codevectors: Array) -> Array:
    """Return the covariance (dims, dims) of each vector minus its nearest codevector."""
    errors = data.vectors - codevectors[data.nearest(codevectors)[:, 0]]
    covariance: Array = errors.T @ errors / len(errors)
    return covariance


def compute_whitening(covariance: Array, whitening: float) -> Array:
    """Return a matrix P (dims, dims) for which P @ P.T is proportional to covariance^-whitening."""
    covariance = np.asarray(covariance, float)
    eigenvalues, axes = _decompose_covariance(covariance.tobytes(), len(covariance))
    relative_variances = eigenvalues / (eigenvalues.mean() + 1e-20) + REGULARISATION
    projection: Array = axes * relative_variances ** (-whitening / 2)
    return projection


@lru_cache(maxsize=2)  # The gain search repeats one decomposition at every ratio.
def _decompose_covariance(content: bytes, dim_count: int) -> tuple[Array, Array]:
    return np.linalg.eigh(np.frombuffer(content).reshape(dim_count, dim_count))
