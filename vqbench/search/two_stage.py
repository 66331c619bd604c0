"""The approximate search of split codebooks: cells by their levels, then their entries."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from vqbench.arrays import Array
from vqbench.search.dispatch import Pairs, compute_costs
from vqbench.search.pairs import PairSearch
from vqbench.search.protocols import Mixing

SHORTLIST_LENGTH = 16  # pairs of cells whose entries are searched


@dataclass(frozen=True)
class SubCodebooks:
    """The entries in each cell of two split codebooks."""

    first: Array  # (first_size, entries, dims)
    second: Array  # (second_size, entries, dims)
    level_count: int  # leading coordinates, on which cells are compared
    level_mixing: Mixing  # the mixing model of those coordinates
    shortlist_length: int = SHORTLIST_LENGTH


@dataclass(frozen=True)
class TwoStageSearch(PairSearch):
    """A search whose indices are cells. Without `sub_codebooks` it is a plain `PairSearch`.

    Both stages derive from the inherited fields, so replacing `weights` affects both.
    """

    sub_codebooks: SubCodebooks | None = None

    def best(self, count: int = 1) -> Pairs:
        """As `PairSearch.best`. A `count` above the shortlist's length ranks by the levels only."""
        if self.sub_codebooks is None or count > self.sub_codebooks.shortlist_length:
            return self._create_cell_search().best(count)
        first, second, _ = self._create_cell_search().best(self.sub_codebooks.shortlist_length)
        costs = self._search_entries(first, second).costs + self.compute_penalty(first, second)
        order = np.argsort(costs, axis=1, kind="stable")[:, :count]
        return Pairs(*(np.take_along_axis(array, order, 1) for array in (first, second, costs)))

    def cost(self, first: Array, second: Array) -> Array:
        """Return the costs of pairs of cells, for indices that broadcast to (frames, ...)."""
        return self._create_cell_search().cost(first, second)

    def tiles(self, dtype: DTypeLike = np.float32) -> Iterator[tuple[slice, slice, Array]]:
        """As `PairSearch.tiles`, for pairs of cells."""
        return self._create_cell_search().tiles(dtype)

    def select_entries(self, first: Array, second: Array) -> Array:
        """Return the entries (2, frames, pairs, dims), with offsets, of pairs of cells.

        Pairs within the shortlist's length get their best entries, and later pairs their first.
        """
        split = self.sub_codebooks
        assert split is not None
        rows, columns = np.zeros((2, *first.shape), int)
        shortlist = np.s_[:, : split.shortlist_length]
        best = self._search_entries(first[shortlist], second[shortlist])
        rows[shortlist], columns[shortlist] = best.first, best.second
        entries = np.stack([split.first[first, rows], split.second[second, columns]])
        return entries if self.offsets is None else entries + self.offsets[:, :, None]

    def _create_cell_search(self) -> PairSearch:
        split = self.sub_codebooks
        levels = slice(split.level_count if split else None)
        return PairSearch(
            self.frames[:, levels],
            self.first[:, levels],
            self.second[:, levels],
            split.level_mixing if split else self.mixing,
            self.distance,
            None if self.weights is None else self.weights[..., levels],
            None if self.offsets is None else self.offsets[..., levels],
            self.penalties,
        )

    def _search_entries(self, first: Array, second: Array) -> Pairs:
        """Return the best entries of each pair of cells (frames, pairs), indexed per cell."""
        assert self.sub_codebooks is not None
        # Laying out the entries costs as much as searching them, so omit the unused cells.
        first_cells, first = np.unique(first, return_inverse=True)
        second_cells, second = np.unique(second, return_inverse=True)
        tables = self.sub_codebooks.first[first_cells], self.sub_codebooks.second[second_cells]
        row_count, column_count = (table.shape[1] for table in tables)
        first_table, second_table = (table.reshape(-1, table.shape[2]) for table in tables)
        entry_search = PairSearch(
            self.frames,
            first_table,
            second_table,
            self.mixing,
            self.distance,
            self.weights,
            self.offsets,
        )
        costs = compute_costs(
            entry_search,
            first[..., None, None] * row_count + np.arange(row_count)[:, None],
            second[..., None, None] * column_count + np.arange(column_count),
        ).reshape(*first.shape, -1)
        row, column = np.divmod(costs.argmin(axis=-1), column_count)
        return Pairs(row, column, costs.min(axis=-1))
