"""Fisher information, for features that offer the Fisher metric."""

import numpy as np

from vqbench.arrays import Array


def slepian_bangs(jacobian: Array, variances: Array | float = 1.0) -> Array:
    """Return the information J' Q^-1 J in a Gaussian signal (Christensen and Mowlaee 2011, eq. 11).

    `jacobian` (..., samples, parameters) is the derivative of the signal's mean, and `variances`
    (..., samples) is the diagonal of Q. A complex signal has circular noise, and so twice the
    real part. Returns (..., parameters, parameters).
    """
    whitened = jacobian / np.sqrt(np.asarray(variances))[..., None]
    information: Array = (np.swapaxes(whitened, -1, -2).conj() @ whitened).real
    return 2 * information if np.iscomplexobj(jacobian) else information


def marginal_information(information: Array) -> Array:
    """Return each parameter's information (..., P) with the others unknown, from (..., P, P).

    Deleting a nuisance parameter's row and column instead would treat it as known.
    """
    marginal: Array = 1 / np.diagonal(np.linalg.inv(information), axis1=-2, axis2=-1)
    return marginal
