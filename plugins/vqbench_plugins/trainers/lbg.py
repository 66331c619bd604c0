"""Binary-splitting LBG."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Range, TrainingSet
from vqbench_plugins import citations

VECTORS_PER_CELL, MIN_SAMPLE_SIZE = 24, 1000  # of the sample on which cells are split
POWER_ITERATIONS = 3


@dataclass(frozen=True)
class Lbg:
    """Split the highest-distortion cells in two, and refine (Linde, Buzo and Gray 1980)."""

    citation: ClassVar = citations.LBG

    rounds: Annotated[int, Range(0, 1000)] = 2  # of refinement at the full size

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Array:
        order = rng.permutation(len(data))
        codevectors = data.centroids(np.zeros(len(data), np.int32), 1)
        sizes = [size]
        while sizes[0] > 2:
            sizes.insert(0, (sizes[0] + 1) // 2)
        for target_size in sizes:
            sample = data.select(order[: max(VECTORS_PER_CELL * len(codevectors), MIN_SAMPLE_SIZE)])
            codevectors, labels = sample.refine(codevectors)
            errors = np.bincount(labels, sample.errors(codevectors, labels), len(codevectors))
            split_cells = np.argsort(-errors)[: target_size - len(codevectors)]
            halves, _ = bisect_cells(sample, codevectors, labels, rng)
            codevectors[split_cells] = halves[split_cells, 0]
            codevectors = np.concatenate([codevectors, halves[split_cells, 1]])
        return data.refine(codevectors, max(1, self.rounds))[0]


def bisect_cells(
    data: TrainingSet, codevectors: Array, labels: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Split every cell along its principal direction.

    Returns the centroids (size, 2, dims) of the halves, and each vector's half (count,). A cell
    that cannot be split yields its own codevector twice.
    """
    size = len(codevectors)
    residuals = data.vectors - codevectors[labels]
    if data.weights is not None:
        residuals *= data.weights
    direction = rng.standard_normal(codevectors.shape, np.float32)
    for _ in range(POWER_ITERATIONS):
        half_labels = 2 * labels + (np.einsum("nd,nd->n", residuals, direction[labels]) > 0)
        halves = data.centroids(half_labels, 2 * size).reshape(size, 2, -1)
        direction = halves[:, 1] - halves[:, 0]
    is_unsplit = np.bincount(half_labels, minlength=2 * size).reshape(size, 2).min(axis=1) == 0
    halves[is_unsplit] = codevectors[is_unsplit, None]
    return halves, half_labels
