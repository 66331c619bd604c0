"""Multi-stage vector quantisation."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Range, TrainingSet
from vqbench_plugins import citations
from vqbench_plugins.trainers.lbg import Lbg


@dataclass(frozen=True)
class ResidualVq:
    """`stages` codebooks, each quantising the residual of the previous ones.

    The first has the requested size, and each later one has 2**bits codevectors. The result lists
    every sum of one codevector per stage, so that the search stays exact.
    """

    citation: ClassVar = citations.RESIDUAL_VQ

    stages: Annotated[int, Range(1, 8)] = 2
    bits: Annotated[int, Range(1, 10)] = 2

    def count_codevectors(self, size: int) -> int:
        return size << self.bits * (self.stages - 1)

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Array:
        sums = stage = Lbg()(data, size, rng)
        residuals = data
        for _ in range(self.stages - 1):
            differences = residuals.vectors - stage[residuals.nearest(stage)[:, 0]]
            residuals = replace(data, vectors=differences, distance=None)  # Residuals are signed.
            stage = Lbg()(residuals, 1 << self.bits, rng)
            sums = (sums[:, None] + stage).reshape(-1, sums.shape[1])
        # A sum can leave the feature's domain, for example by being negative.
        return np.clip(sums, data.vectors.min(axis=0), data.vectors.max(axis=0))
