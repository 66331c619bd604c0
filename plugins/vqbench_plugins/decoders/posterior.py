"""The decoder that weights many pairs per frame, independently of the other frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from vqbench import CodebookSearch, Decoding, Model, Range, tags
from vqbench_plugins.memberships import compute_relative_likelihoods

PairCount = Annotated[int, Range(1, 16384)]
Sharpness = Annotated[float, Range(1, 1000)]


@dataclass(frozen=True)
class Posterior:
    """Each frame's lowest-cost pairs, weighted by their likelihoods cost^-sharpness."""

    pairs: PairCount = 64
    sharpness: Sharpness = 16

    def __call__(self, search: CodebookSearch, models: Sequence[Model]) -> Decoding:
        decoding = create_shortlist(search, self.pairs, self.sharpness).select_top(None)
        if not search.context.is_symmetric:
            return decoding
        # The mean of the masks of (i, j) and (j, i) is 1/2, so source 1 gets the lower index.
        pairs = decoding.first, decoding.second
        return replace(decoding, first=np.minimum(*pairs), second=np.maximum(*pairs))


def create_shortlist(search: CodebookSearch, count: int, sharpness: float) -> Decoding:
    """Return each frame's `count` lowest-cost pairs, with unnormalised likelihoods as weights."""
    first, second, costs = search.best(count)
    if tags.LOG_LIKELIHOOD not in tags.get_provided_tags(search.context.distance):
        return Decoding(first, second, compute_relative_likelihoods(costs, sharpness))
    # Near the best pair this equals the power law, if its squared error is `dims` variances.
    exponents = 2 * sharpness / search.frames.shape[1] * (costs[:, :1] - costs)
    return Decoding(first, second, np.exp(exponents))
