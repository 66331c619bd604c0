"""The negative log likelihood under a Gaussian with diagonal covariance."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vqbench import Array, tags
from vqbench_plugins import citations


@dataclass(frozen=True)
class Likelihood:
    """-log N(frame; means, variances) of a mixed pair of Gaussians.

    Under MIXMAX, each bin has the mean and the variance of the louder Gaussian.
    """

    needs: ClassVar = {tags.VARIANCES}
    provides: ClassVar = {tags.LOG_LIKELIHOOD}
    structure: ClassVar = "gaussian"
    citation: ClassVar = citations.VARGA_MOORE

    def __call__(self, frames: Array, means: Array, variances: Array) -> Array:
        terms = (frames - means) ** 2 / variances + np.log(2 * np.pi * variances)
        costs: Array = terms.sum(axis=-1) / 2
        return costs

    def factor_frames(self, frames: Array) -> Array:
        return np.hstack([frames**2 / 2, -frames, np.ones_like(frames[:, :1])])

    def factor_mixed(self, means: Array, variances: Array) -> Array:
        precisions = 1 / variances
        scaled_means = means * precisions
        constants = np.vecdot(means, scaled_means) + np.log(2 * np.pi * variances).sum(axis=1)
        return np.column_stack([precisions, scaled_means, constants / 2])
