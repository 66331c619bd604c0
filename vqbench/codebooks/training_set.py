"""Training vectors, and the clustering operations that trainers are built from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vqbench.arrays import Array
from vqbench.search.factors import factor_quadratic_frames, factor_quadratic_mixed, has_factors
from vqbench.search.protocols import Distance

_MAX_BATCH_DISTANCES = 1 << 20
_ERROR_BATCH_SIZE = 512
_HARTIGAN_CELL_COUNT = 6  # nearest cells that a vector may move to
_HARTIGAN_PASS_COUNT = 6
_HARTIGAN_RESET_INTERVAL = 3  # passes after which every vector is examined again
_LLOYD_ITERATIONS_PER_ROUND = 3


@dataclass(frozen=True)
class TrainingSet:
    """One source's training vectors. Its methods use the distance of the method being trained.

    Attributes:
        vectors: The feature of every frame, float32 of shape (count, dims).
        weights: The weights of a weighted squared error, shape (count, dims).
        distance: A distance with factors, which replaces the squared error.
        lengths: The number of frames in each utterance, in order.
        levels: The number of leading coordinates that are levels, if the others are carried.
        frame_stride: The number of these frames between two frames that a decoder sees.
        exponent: The feature's `exponent`.
    """

    vectors: Array
    weights: Array | None = None
    distance: Distance | None = None
    lengths: tuple[int, ...] = ()
    levels: int | None = None
    frame_stride: int = 1
    exponent: float = 1

    def __len__(self) -> int:
        return len(self.vectors)

    def select(self, rows: Array | slice = slice(None), dims: slice = slice(None)) -> "TrainingSet":
        """Return the vectors `rows`, restricted to the coordinates `dims`."""
        weights = None if self.weights is None else np.ascontiguousarray(self.weights[rows, dims])
        vectors = np.ascontiguousarray(self.vectors[rows, dims])
        return replace(self, vectors=vectors, weights=weights, lengths=())

    def sample(self, count: int, rng: np.random.Generator) -> "TrainingSet":
        """Return at most `count` random vectors, in random order."""
        return self.select(rng.permutation(len(self))[:count])

    def nearest(self, codevectors: Array, count: int = 1) -> Array:
        """Return the indices (vectors, count) of the nearest `codevectors`, nearest first."""
        from vqbench.codebooks.cells import select_nearest

        if len(codevectors) == 1:
            return np.zeros((len(self), 1), np.int32)
        if self._is_euclidean:
            factors = codevectors - self._mean
            half_norms = np.square(factors).sum(axis=1) / 2
        else:
            factors, half_norms = -self._factor_codevectors(codevectors), np.zeros(len(codevectors))
        factors = factors.T.astype(self._vector_factors.dtype)
        nearest = np.zeros((len(self), min(count, len(codevectors))), np.int32)
        batch_size = _MAX_BATCH_DISTANCES // len(codevectors) + 1
        for start in range(0, len(self), batch_size):
            rows = slice(start, start + batch_size)
            products = (self._vector_factors[rows] @ factors).astype(np.float32, copy=False)
            select_nearest(products, half_norms.astype(np.float32), nearest[rows])
        return nearest

    def errors(self, codevectors: Array, labels: Array) -> Array:
        """Return the distance (count,) of each vector n from `codevectors[labels[n]]`."""
        errors = np.empty(len(self))
        codevectors = codevectors.astype(np.float32)
        for start in range(0, len(self), _ERROR_BATCH_SIZE):
            rows = slice(start, start + _ERROR_BATCH_SIZE)
            vectors, quantised = self.vectors[rows], codevectors[labels[rows]]
            if self.distance:
                errors[rows] = self.distance(vectors, quantised)
            else:
                quantised -= vectors
                weighted = quantised if self.weights is None else quantised * self.weights[rows]
                errors[rows] = np.einsum("nd,nd->n", weighted, quantised)
        return errors

    def centroids(self, labels: Array, size: int) -> Array:
        """Return each cell's centroid (sum W)^-1 sum W x, shape (size, dims); 0 if it is empty.

        `labels` (count,) gives each vector's cell.
        """
        from vqbench.codebooks.cells import accumulate_by_cell

        sums, weight_sums = np.zeros((2, size, self.vectors.shape[1]))
        if self.weights is None:
            accumulate_by_cell(self.vectors, labels, sums)
            weight_sums += np.bincount(labels, minlength=size)[:, None]
        else:
            accumulate_by_cell(self.vectors * self.weights, labels, sums)
            accumulate_by_cell(self.weights, labels, weight_sums)
        centroids: Array = sums / np.where(weight_sums > 0, weight_sums, 1)
        return centroids.astype(np.float32)

    def refine(self, codevectors: Array, rounds: int = 1) -> tuple[Array, Array]:
        """Lower the distortion of `codevectors` (size, dims), leaving no cell empty.

        Under the squared error, a round is a Lloyd iteration followed by Hartigan's moves between
        neighbouring cells. Under other distances it is three Lloyd iterations.

        Returns:
            The codevectors (size, dims), and each vector's cell (count,).
        """
        from vqbench.codebooks.cells import run_hartigan_pass

        size = len(codevectors)
        for _ in range(rounds if self._is_euclidean else _LLOYD_ITERATIONS_PER_ROUND * rounds):
            nearest = self.nearest(codevectors, _HARTIGAN_CELL_COUNT if self._is_euclidean else 1)
            self._fill_empty_cells(codevectors, nearest)
            labels = nearest[:, 0].copy()
            codevectors = self.centroids(labels, size)
            counts = np.bincount(labels, minlength=size)
            for pass_index in range(_HARTIGAN_PASS_COUNT if self._is_euclidean else 0):
                if pass_index % _HARTIGAN_RESET_INTERVAL == 0:
                    ratios = np.zeros(len(self))
                if not run_hartigan_pass(
                    self.vectors, nearest, labels, codevectors, counts, ratios
                ):
                    break
        return self.centroids(labels, size), labels

    def _fill_empty_cells(self, codevectors: Array, nearest: Array) -> None:
        """Assign one of the vectors with the largest errors to each empty cell, in `nearest`."""
        counts = np.bincount(nearest[:, 0], minlength=len(codevectors))
        if empty_cells := list(np.flatnonzero(counts == 0)):
            for row in np.argsort(-self.errors(codevectors, nearest[:, 0]), kind="stable"):
                if not empty_cells:
                    break
                if counts[nearest[row, 0]] > 1:
                    counts[nearest[row, 0]] -= 1
                    nearest[row, 0] = empty_cells.pop()

    @property
    def _is_euclidean(self) -> bool:
        return self.weights is None and self.distance is None

    @cached_property
    def _mean(self) -> Array:
        mean: Array = self.vectors.mean(axis=0)
        return mean

    @cached_property
    def _vector_factors(self) -> Array:
        """The vectors' side of the distance, written as a dot product."""
        if has_factors(self.distance):
            return self.distance.factor_frames(self.vectors).astype(np.float32)
        centred = self.vectors - self._mean
        if self._is_euclidean:
            return centred
        # Weights can span ten decades, so the dot product would cancel in float32.
        return factor_quadratic_frames(centred.astype(float), self.weights)

    def _factor_codevectors(self, codevectors: Array) -> Array:
        if has_factors(self.distance):
            return self.distance.factor_mixed(codevectors)
        return factor_quadratic_mixed((codevectors - self._mean).astype(float), weighted=True)
