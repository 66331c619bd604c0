"""A table of scores with its manifest, indexed as dense arrays for the statistics."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vqbench.arrays import Array
from vqbench.conditions import CONDITION_COLUMNS, Condition
from vqbench.errors import make_unknown_name_error
from vqbench.results.estimation import Totals, compute_totals
from vqbench.results.manifest import Manifest, is_decibel_ratio
from vqbench.results.row_key import ROW_COLUMNS, RowKey, get_condition_sort_key, parse_row_key
from vqbench.results.sampling_units import Units, find_units
from vqbench.status import Status

CAP_DB = 100.0
"""The absolute limit of the ratios in dB, which are infinite for an exact estimate."""


class ScoreArrays(NamedTuple):
    """Scores by row, score column, train seed, mixture and source."""

    values: Array
    """(rows, scores, seeds, mixtures, sources), NaN where there is no value."""
    weights: Array | None
    """The shape of `values`, or None if all weights are 1."""
    entry_counts: Array
    """(rows, scores, seeds): the number of entries in the table, with or without a value."""


class ScoreSet:
    """The scores of one protocol. `table` is in the form that `normalise_table` returns."""

    def __init__(self, table: pd.DataFrame, manifest: Manifest) -> None:
        self.table = table
        self.manifest = manifest

    @property
    def rank_by(self) -> str:
        """The score column that ranks the rows."""
        return str(self.manifest["rank_by"])

    @cached_property
    def units(self) -> Units:
        """The sampling units of the confidence intervals."""
        return find_units(self.manifest["mixtures"])

    @property
    def condition_columns(self) -> list[str]:
        """`ssr_db`, and the other conditions that any row applies."""
        return [column for column in CONDITION_COLUMNS if column in self.table]

    @cached_property
    def row_indices(self) -> Array:
        """(entries,): the index in `rows` of each entry of `table`."""
        is_first = np.zeros(len(self.table), dtype=bool)
        for column in ROW_COLUMNS:
            if column in self.table:
                codes = pd.factorize(self.table[column])[0]
                is_first[1:] |= codes[1:] != codes[:-1]
        return np.cumsum(is_first, dtype=np.int32)

    @cached_property
    def rows(self) -> dict[RowKey, int]:
        """Each leaderboard row's key and its index, in sorted order."""
        first_entries = np.flatnonzero(np.diff(self.row_indices, prepend=-1))
        records = self.table.iloc[first_entries].to_dict("records")
        return {parse_row_key(record): index for index, record in enumerate(records)}

    @cached_property
    def rankings(self) -> dict[tuple[str, Condition], list[RowKey]]:
        """The rows of each scenario and condition, which are ranked against each other."""
        rankings: dict[tuple[str, Condition], list[RowKey]] = {}
        for row in sorted(
            self.rows, key=lambda row: (row.scenario, get_condition_sort_key(row.condition))
        ):
            rankings.setdefault((row.scenario, row.condition), []).append(row)
        return rankings

    @cached_property
    def train_seeds(self) -> list[int]:
        """The seeds that any row was trained with."""
        if "train_seed" not in self.table:
            return [self.manifest["protocol"]["seed"]]
        return sorted(self.table["train_seed"].unique().tolist())

    @cached_property
    def sources(self) -> list[int]:
        """The numbers of the sources that any row scores, from 1."""
        return sorted(self.table["source"].unique().tolist())

    @cached_property
    def mixture_indices(self) -> Array:
        """(entries,): the index in the manifest's `mixtures` of each entry of `table`."""
        return self._find_indices("mixture", [entry["id"] for entry in self.manifest["mixtures"]])

    @cached_property
    def score_indices(self) -> Array:
        """(entries,): the index in the manifest's `scores` of each entry of `table`."""
        return self._find_indices("score", list(self.manifest["scores"]))

    @cached_property
    def arrays(self) -> ScoreArrays:
        """The values of `table` as dense arrays."""
        table = self.table
        shape = (
            len(self.rows),
            len(self.manifest["scores"]),
            len(self.train_seeds),
            len(self.manifest["mixtures"]),
            max(self.sources),
        )
        seed_indices = np.searchsorted(self.train_seeds, table.get("train_seed", 0))
        series = np.ravel_multi_index(
            (self.row_indices, self.score_indices, seed_indices), shape[:3]
        )
        counts = np.bincount(series, minlength=np.prod(shape[:3])).reshape(shape[:3])
        flat = (
            (series * shape[3] + self.mixture_indices) * shape[4] + table["source"].to_numpy() - 1
        )
        values, weights = np.full(shape, np.nan), None
        values.reshape(-1)[flat] = table["value"].where(table["status"] == Status.OK)
        if "weight" in table:
            weights = np.zeros(shape)
            weights.reshape(-1)[flat] = table["weight"]
        return ScoreArrays(values, weights, counts)

    @cached_property
    def capped_entries(self) -> pd.DataFrame:
        """The entries of `table` whose value is at CAP_DB, with the column `row_index`."""
        table = self.table
        is_ratio = np.array([is_decibel_ratio(score) for score in self.manifest["scores"]])
        is_capped = is_ratio[self.score_indices] & np.isclose(table["value"].abs(), CAP_DB)
        if "capped" in table:
            is_capped |= table["capped"].to_numpy()
        capped: pd.DataFrame = table[is_capped]
        return capped.assign(row_index=self.row_indices[is_capped])

    def resolve_score(self, name: str) -> str:
        """Return the score column called `name`, in any letter case and with `-` for `_`."""
        columns = self.manifest["scores"]
        column = name if name in columns else name.lower().replace("-", "_")
        if column not in columns:
            raise make_unknown_name_error("score", name, columns)
        return column

    def has_score(self, row: RowKey, score: str) -> bool:
        """Return whether `row` exists and has entries of the column `score`."""
        return row in self.rows and bool(self.arrays.entry_counts[self._locate(row, score)].any())

    def get_samples(self, row: RowKey, score: str) -> tuple[Array, Array]:
        """Return the values and weights of one row and score, each (seeds, mixtures, sources).

        A seed that only other rows have takes this row's mean over its own s seeds. The deviations
        from that mean are rescaled, so that the variance of a mean over all S seeds is that over s.
        """
        index = self._locate(row, score)
        values = self.arrays.values[index]
        weights = (
            np.ones_like(values) if self.arrays.weights is None else self.arrays.weights[index]
        )
        has_seed = self.arrays.entry_counts[index] > 0
        own_count, total_count = int(has_seed.sum()), len(has_seed)
        if own_count in (0, total_count):
            return values, weights
        mean = values[has_seed].mean(axis=0)
        scale = np.sqrt(total_count * (total_count - 1) / max(own_count * (own_count - 1), 1))
        filled = np.where(has_seed[:, None, None], mean + scale * (values - mean), mean)
        return filled, np.broadcast_to(weights.max(axis=0), values.shape)

    def get_totals(self, rows: Sequence[RowKey], score: str, mask: Array | None = None) -> Totals:
        """Return totals with one column for each row, over `mask` (mixtures, sources) if given."""
        samples = [self.get_samples(row, score) for row in rows]
        values, weights = (np.stack(arrays) for arrays in zip(*samples, strict=True))
        return compute_totals(values, weights if mask is None else weights * mask)

    def _locate(self, row: RowKey, score: str) -> tuple[int, int]:
        return self.rows[row], list(self.manifest["scores"]).index(score)

    def _find_indices(self, column: str, names: list[Any]) -> Array:
        categorical = self.table[column].cat
        indices = pd.Index(names, dtype=object).get_indexer(categorical.categories)
        return np.asarray(indices.astype(np.int32)[categorical.codes])
