"""Decoders that select one pair per frame, independently of the other frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vqbench import Codebook, CodebookSearch, Decoding, Model, TrainingSet, tags
from vqbench_plugins import citations

VARIANCE_FLOOR = 1e-8


@dataclass(frozen=True)
class BestPair:
    """The pair whose mixture is nearest to the frame (Radfar et al. 2006, eq. 11)."""

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        best = search.best()
        return Decoding(best.first, best.second, np.ones_like(best.costs))


@dataclass(frozen=True)
class MapPair:
    """The most probable pair, given each bin's variance and each cell's prior (after Roweis).

    It minimises sum((frame - mixed)^2 / variance) - 2 log P(i) - 2 log P(j).
    """

    needs: ClassVar = {tags.SQUARED_ERROR}
    citation: ClassVar = citations.ROWEIS

    def learn(self, data: TrainingSet, codebook: Codebook) -> Model:
        labels = data.nearest(codebook.vectors)[:, 0]
        entries = codebook.vectors[:, None] if codebook.entries is None else codebook.entries
        entry_errors = [data.errors(entry, labels) for entry in entries.transpose(1, 0, 2)]
        errors = data.vectors - entries[labels, np.argmin(entry_errors, axis=0)]
        return {"variance": np.mean(errors**2, axis=0, dtype=float)}

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        variance = np.mean([model["variance"] for model in models], axis=0)
        smoothed_counts = [model["counts"] + 1 for model in models]
        first, second = (-2 * np.log(counts / counts.sum()) for counts in smoothed_counts)
        weights = 1 / np.maximum(variance, VARIANCE_FLOOR)
        search = replace(search, weights=weights, penalties=(first, second))
        decoding = BestPair()(search, models)
        if search.sub_codebooks is None:
            return decoding
        # Otherwise the reconstruction would select the entries by the unweighted search.
        return replace(decoding, vectors=search.select_entries(decoding.first, decoding.second))
