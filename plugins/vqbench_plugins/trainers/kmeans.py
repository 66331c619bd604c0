"""k-means, with greedy k-means++ seeding."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Range, TrainingSet
from vqbench_plugins import citations

VECTORS_PER_CELL, MIN_SAMPLE_SIZE = 16, 1000  # of the sample that seeds are drawn from
GREEDY_SEED_COUNT, TRIAL_COUNT = 32, 4  # each of the first seeds is the best of several draws
MAX_BATCH_SIZE = 128  # later seeds are drawn in batches


@dataclass(frozen=True)
class KMeans:
    """Draw seeds with probability proportional to their error (k-means++), and refine them."""

    citation: ClassVar = citations.KMEANS

    rounds: Annotated[int, Range(0, 1000)] = 2

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Array:
        sample = data.sample(max(VECTORS_PER_CELL * size, MIN_SAMPLE_SIZE), rng)
        seeds = sample.vectors[:1]
        errors = _compute_nearest_errors(sample, seeds)
        while len(seeds) < size:
            # Sorting by error / Exp(1) draws in proportion to the error, without replacement.
            order = np.argsort(-errors / rng.exponential(size=len(errors)))
            batches = list(order[:TRIAL_COUNT, None])
            if len(seeds) >= GREEDY_SEED_COUNT:
                batch = order[: min(len(seeds) // 2, MAX_BATCH_SIZE, size - len(seeds))]
                batches = [batch[_accept_seeds(sample.select(batch), errors[batch], rng)]]
            trial_errors = [
                np.minimum(errors, _compute_nearest_errors(sample, sample.vectors[batch]))
                for batch in batches
            ]
            best_trial = int(np.argmin(np.sum(trial_errors, axis=1)))
            errors = trial_errors[best_trial]
            seeds = np.concatenate([seeds, sample.vectors[batches[best_trial]]])
        return data.refine(seeds, max(1, self.rounds))[0]


def _accept_seeds(batch: TrainingSet, errors: Array, rng: np.random.Generator) -> list[int]:
    """Thin a batch by rejection sampling, as if `errors` were updated after every seed.

    Otherwise two seeds could fall in one cluster, and leave two other clusters merged.
    """
    thresholds, accepted = errors * rng.random(len(errors)), []
    for index in range(len(batch)):
        if errors[index] >= thresholds[index]:
            accepted.append(index)
            errors = np.minimum(errors, batch.errors(batch.vectors, np.full(len(batch), index)))
    return accepted or [0]


def _compute_nearest_errors(data: TrainingSet, codevectors: Array) -> Array:
    return data.errors(codevectors, data.nearest(codevectors)[:, 0])
