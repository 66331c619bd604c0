"""The exact search over all pairs of candidates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from vqbench.arrays import Array
from vqbench.search.dispatch import Pairs, solve
from vqbench.search.problem import SearchProblem


@dataclass(frozen=True)
class PairSearch(SearchProblem):
    """Finds, for each frame, the pairs of candidates whose mixture has the lowest cost."""

    def best(self, count: int = 1) -> Pairs:
        """Return each frame's `count` lowest-cost pairs: `first`, `second` and `costs`.

        Each has shape (frames, count), in order of increasing cost. Ties go to the lower first
        index, and then to the lower second index.
        """
        return solve(SearchProblem.copy_from(self), min(count, len(self.first) * len(self.second)))

    def tiles(self, dtype: DTypeLike = np.float32) -> Iterator[tuple[slice, slice, Array]]:
        """Yield every cost in bounded memory: a slice of frames, a slice of pairs, and their costs.

        The costs have shape (frames, pairs). Pair p is `divmod(p, len(self.second))`.
        """
        from vqbench.search.kernels.dense import iterate_cost_tiles  # imports numba

        return iterate_cost_tiles(SearchProblem.copy_from(self).astype(dtype))
