"""The decoder that quantises the clean sources."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vqbench import CodebookSearch, Decoding, Model, create_training_set, tags


@dataclass(frozen=True)
class OracleIndex:
    """Each clean source's nearest codevector. Its score bounds the error due to the codebooks."""

    needs: ClassVar = {tags.CLEAN_SOURCES}
    uses_search: ClassVar = False

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        context = search.context
        feature, mixture, offsets = context.feature, context.mixture, context.observation.offsets
        assert mixture.sources is not None
        cells, vectors = [], []
        for source, model, gain in zip(mixture.sources, models, context.gains, strict=True):
            frames = feature.encode(source / gain, mixture.rate)[:: feature.frame_stride]
            data = create_training_set([frames], feature, context.distance, mixture.rate)
            entries = model.get("entries", model["vectors"][:, None])
            table = entries.reshape(-1, entries.shape[2])
            indices = data.nearest(table)[:, 0]
            cells.append(indices[:, None] // entries.shape[1])
            vectors.append(feature.candidates(table[indices], float(gain)))
        quantised = np.stack(vectors) + (0 if offsets is None else offsets)
        return Decoding(cells[0], cells[1], np.ones(cells[0].shape), vectors=quantised[:, :, None])
