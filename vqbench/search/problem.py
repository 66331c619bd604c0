"""The pair search problem and the reference definition of its cost.

    cost(t, i, j) = distance(frames[t], mixing(first[i] + offsets[0, t], second[j] + offsets[1, t]))
                    + penalties[0][i] + penalties[1][j]

Every kernel must select the pairs that this definition selects.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from vqbench.arrays import Array
from vqbench.search.protocols import Distance, Mixing

MAX_TEMPORARY_SIZE = 1 << 16  # elements in one temporary array of `cost`; it then stays in cache


@dataclass(frozen=True)
class SearchProblem:
    """The frames of a mixture, two sets of candidates, and the cost of a pair of candidates.

    Candidates may have more columns than frames, such as a mean and a variance for each
    dimension, if the mixing model and the distance accept them.
    """

    frames: Array  # (frames, dims)
    first: Array  # (first_size, dims)
    second: Array  # (second_size, dims)
    mixing: Mixing
    distance: Distance
    weights: Array | None = None  # (frames, dims), or (dims,) for all frames
    offsets: Array | None = None  # (2, frames, dims), added to the candidates
    penalties: tuple[Array, Array] | None = None  # (size,) each, at least 0, added to the cost

    @staticmethod
    def copy_from(search: Any) -> "SearchProblem":
        """Return the `SearchProblem` fields of `search`, without what a subclass adds to them."""
        return SearchProblem(*(getattr(search, field.name) for field in fields(SearchProblem)))

    @property
    def frame_weights(self) -> Array | None:
        """The weights (frames, dims), or None unless each frame has its own."""
        return self.weights if self.weights is not None and self.weights.ndim == 2 else None

    def cost(self, first: Array, second: Array) -> Array:
        """Evaluate the reference definition in float64, in bounded memory.

        `first` and `second` are candidate indices that broadcast to (frames, ...). Returns the
        costs, of that shape.
        """
        costs = np.empty(np.broadcast_shapes(first.shape, second.shape))
        batch_size = MAX_TEMPORARY_SIZE // (costs[0].size * self.first.shape[1]) + 1
        for start in range(0, len(first), batch_size):
            rows = slice(start, start + batch_size)
            costs[rows] = self.slice_frames(rows).compute_reference_cost(first[rows], second[rows])
        return costs

    def slice_frames(self, rows: slice | Array) -> Self:
        """Return the same problem for the frames that `rows` selects."""
        return replace(
            self,
            frames=self.frames[rows],
            weights=self.weights if self.frame_weights is None else self.frame_weights[rows],
            offsets=None if self.offsets is None else self.offsets[:, rows],
        )

    def restrict_candidates(self, first: Array, second: Array) -> Self:
        """Return the same problem for the candidates with the indices `first` and `second`."""
        penalties = self.penalties and (self.penalties[0][first], self.penalties[1][second])
        return replace(
            self, first=self.first[first], second=self.second[second], penalties=penalties
        )

    def mix_pairs(self, first: Array, second: Array) -> Array:
        """Mix candidates, without offsets. Indices that broadcast to (...) -> (..., dims)."""
        return np.asarray(self.mixing(self.first[first], self.second[second]))

    def compute_penalty(self, first: Array, second: Array) -> Array | float:
        """Return the summed penalties of pairs, for indices that broadcast; 0 if there are none."""
        return self.penalties[0][first] + self.penalties[1][second] if self.penalties else 0.0

    def compute_typical_scale(self) -> Array:
        """Return the square root of each dimension's mean weight, (dims,)."""
        weights = np.ones_like(self.frames[0]) if self.weights is None else self.weights
        scale: Array = np.sqrt(np.atleast_2d(weights).mean(axis=0))
        return scale

    def compute_reference_cost(
        self, first: Array, second: Array, mixed: Array | None = None
    ) -> Array:
        """Evaluate `cost` in one batch. `mixed` supplies the mixed pairs if the caller has them."""

        def expand_to_pairs(rows: Array) -> Array:
            return rows.reshape(-1, *[1] * (first.ndim - 1), rows.shape[-1]).astype(float)

        if mixed is None:
            first_vectors = self.first[first].astype(float)
            second_vectors = self.second[second].astype(float)
            if self.offsets is not None:
                first_vectors = first_vectors + expand_to_pairs(self.offsets[0])
                second_vectors = second_vectors + expand_to_pairs(self.offsets[1])
            mixed = self.mixing(first_vectors, second_vectors)
        weights = () if self.weights is None else (expand_to_pairs(self.weights),)
        distances = self.distance(expand_to_pairs(self.frames), mixed, *weights)
        costs: Array = distances + self.compute_penalty(first, second)
        return costs

    def astype(self, dtype: DTypeLike) -> Self:
        """Return a copy whose frames, candidates, weights and offsets are C-contiguous `dtype`."""
        arrays: dict[str, Any] = {
            name: np.array(array, dtype, order="C")
            for name in ("frames", "first", "second", "weights", "offsets")
            if (array := getattr(self, name)) is not None
        }
        return replace(self, **arrays)
