"""A Gaussian mixture model with diagonal covariances."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Codebook, Range, TrainingSet, tags
from vqbench_plugins import citations
from vqbench_plugins.trainers.lbg import Lbg

MAX_BATCH_POSTERIORS = 1 << 20
MIN_LOG_POSTERIOR = -40  # smaller values would give denormal numbers, which are slow


@dataclass(frozen=True)
class Gmm:
    """EM for Gaussians with diagonal variances and priors, initialised by LBG."""

    provides: ClassVar = {tags.VARIANCES}
    citation: ClassVar = citations.EM

    iterations: Annotated[int, Range(1, 1000)] = 2
    # Added to every variance, as a fraction of the initial codebook's mean squared error.
    variance_floor: Annotated[float, Range(above=0, maximum=10)] = 0.15
    # Values near the feature's floor are clipped, so their variance is understated. This fraction
    # is added at the minimum of the data, and decays by e with each standard deviation above it.
    clipping_variance: Annotated[float, Range(0, 100)] = 1

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Codebook:
        means = Lbg(rounds=1)(data, size, rng)
        errors = np.mean(np.square(data.vectors - means[data.nearest(means)[:, 0]]), axis=0) + 1e-8
        mean_error = errors.mean()  # over all dims, since a constant dim has no error of its own
        variances, priors = (
            np.tile(errors + self.variance_floor * mean_error, (size, 1)),
            np.full(size, 1 / size),
        )
        centre = data.vectors.mean(axis=0)  # Centring limits cancellation in float32.
        means = means - centre
        for _ in range(self.iterations):
            # log N(x) = [x, x^2] . coefficients + constant
            coefficients = np.hstack([means / variances, -0.5 / variances]).T.astype(np.float32)
            constants = np.log(priors) - np.sum(means**2 / variances + np.log(variances), 1) / 2
            # Each Gaussian counts as a fraction of a vector, so an unused one keeps its values.
            counts = np.full(size, 1e-3)
            sums = counts[:, None] * np.hstack([means, means**2 + variances])
            for batch in np.array_split(data.vectors, len(data) * size // MAX_BATCH_POSTERIORS + 1):
                moments = np.hstack([batch - centre, np.square(batch - centre)])
                scores = moments @ coefficients + constants.astype(np.float32)
                scores -= scores.max(axis=1, keepdims=True)
                posteriors = np.exp(np.maximum(scores, MIN_LOG_POSTERIOR))
                posteriors /= posteriors.sum(axis=1, keepdims=True)
                counts += posteriors.sum(axis=0)
                sums += posteriors.T @ moments
            means, second_moments = np.split(sums / counts[:, None], 2, axis=1)
            variances = np.maximum(second_moments - means**2, 0) + self.variance_floor * mean_error
            priors = counts / counts.sum()
        means = np.maximum(means + centre, data.vectors.min(axis=0))  # Undo rounding at a floor.
        heights = (means - data.vectors.min()) / (data.vectors.std() + 1e-8)
        variances += self.clipping_variance * mean_error * np.exp(-heights)
        return Codebook(means, priors=priors, variances=variances)
