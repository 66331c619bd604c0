"""Split VQ: a codebook of levels, with a small codebook of frequencies in each cell."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, InputError, Range, TrainingSet, tags
from vqbench_plugins import citations
from vqbench_plugins.trainers.lbg import Lbg, bisect_cells


@dataclass(frozen=True)
class SplitVq:
    """Cluster the amplitudes, then each cell's frequencies, weighted by amplitude."""

    needs: ClassVar = {tags.CARRIED}
    citation: ClassVar = citations.CHRISTENSEN

    bits: Annotated[int, Range(0, 5)] = 3  # of each cell's codebook of frequencies

    def count_codevectors(self, size: int) -> int:
        return size << self.bits

    def __call__(self, data: TrainingSet, size: int, rng: np.random.Generator) -> Array:
        if data.levels is None or 2 * data.levels != data.vectors.shape[1]:
            raise InputError("split-vq needs a feature of amplitudes and as many frequencies.")
        amplitudes = data.select(dims=slice(data.levels))
        cells = Lbg()(amplitudes, size, rng)
        labels = amplitudes.nearest(cells)[:, 0]

        frequencies = data.select(dims=slice(data.levels, None))
        if frequencies.weights is None:
            frequencies = replace(frequencies, weights=amplitudes.vectors)
        entries = frequencies.centroids(labels, size)
        entries[np.bincount(labels, minlength=size) == 0] = frequencies.vectors.mean(axis=0)
        for _ in range(self.bits):
            halves, labels = bisect_cells(frequencies, entries, labels, rng)
            entries = halves.reshape(-1, data.levels)
        entries = entries.reshape(size, -1, data.levels)
        return np.concatenate([np.broadcast_to(cells[:, None], entries.shape), entries], axis=-1)
