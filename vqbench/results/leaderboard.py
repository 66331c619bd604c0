"""The leaderboard: one ranked row of means for each method, scenario and condition."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from vqbench.components.kinds import SLOTS
from vqbench.results.estimation import ALPHA, compute_p_values_against_first, estimate_means
from vqbench.results.manifest import (
    TIMING_COLUMNS,
    format_hardware,
    get_row_metadata,
    get_score_sign,
)
from vqbench.results.row_key import ROW_COLUMNS, RowKey
from vqbench.results.score_set import ScoreSet
from vqbench.status import Status

RESERVED_COLUMNS = {
    *ROW_COLUMNS, *TIMING_COLUMNS, *SLOTS, "rank", "oracle", "mixtures", "failed", "codebook_size",
    "unit", "synthesised", "tied_with_best", "p_against_best", "label", "codebook", "train_seeds",
    "capped", "machine", "speaker_id_accuracy",
}  # fmt: skip
"""The names that a score plugin's column may not have."""
_RANK_DECIMALS = 9
"""Means that agree to this many decimal places share a rank."""


def build_leaderboard(score_set: ScoreSet) -> pd.DataFrame:
    """Return the columns of `leaderboard.csv`, by scenario and condition, with the best first."""
    manifest = score_set.manifest
    metadata = get_row_metadata(manifest, score_set.rows)
    missing = find_missing_values(score_set)
    failure_counts = missing[missing["is_method_fault"]].groupby("row_index")["mixture"].nunique()
    capped_counts = score_set.capped_entries.groupby("row_index").size()

    def describe_row(row: RowKey) -> dict[str, Any]:
        method, index = manifest["methods"][row.method], score_set.rows[row]
        conditions = asdict(row.condition)
        return {
            "method": row.method,
            "label": method.get("label", row.method),
            "scenario": row.scenario,
            **{column: conditions[column] for column in score_set.condition_columns},
            "oracle": bool(method["oracle"]),
            "mixtures": len(manifest["mixtures"]),
            "train_seeds": int(score_set.arrays.entry_counts[index].any(axis=0).sum()),
            "failed": int(failure_counts.get(index, 0)),
            "capped": int(capped_counts.get(index, 0)),
            **{slot: method["slots"].get(slot, "") for slot in SLOTS},
            "codebook_size": method["codebook_size"],
            "codebook": format_codebook_size(method),
        }

    rankings = []
    for rows in score_set.rankings.values():
        ranking = pd.DataFrame([describe_row(row) for row in rows]).assign(
            **_estimate_score_columns(score_set, rows),
            **{column: [metadata[row][column] for row in rows] for column in TIMING_COLUMNS},
            machine=[format_hardware(metadata[row]["hardware"]) for row in rows],
        )
        float_columns = {*score_set.condition_columns, *TIMING_COLUMNS} - {"rir"}
        ranking = ranking.astype({"codebook_size": "Int64"} | dict.fromkeys(float_columns, float))
        rankings.append(_rank_rows(score_set, rows, ranking))
    leaderboard = pd.concat(rankings, ignore_index=True)
    leaderboard["unit"] = score_set.units.name
    leaderboard["synthesised"] = bool(manifest["corpus"]["synthesised"])
    is_redundant = {
        "label": (leaderboard["label"] == leaderboard["method"]).all(),
        "codebook": leaderboard["codebook"].str.fullmatch(r"\d*").all(),
        "train_seeds": "train_seed" not in score_set.table,
        "capped": capped_counts.empty,
        "machine": leaderboard["machine"].nunique() == 1,
    }
    return leaderboard.drop(columns=[name for name, unused in is_redundant.items() if unused])


def format_codebook_size(method: dict[str, Any]) -> str:
    """Return the size of a manifest entry's codebook, as `256` or `2x32`, or an empty string."""
    return str(method.get("codebook_label") or method["codebook_size"] or "")


def find_missing_values(score_set: ScoreSet) -> pd.DataFrame:
    """Return the entries without a value, with the columns `row_index` and `is_method_fault`.

    If no method has a value for a signal, the cause is the reference or the scorer. A missing
    value is then not the method's fault, and nor is a failure that a baseline shares.
    """
    table = score_set.table
    is_missing = (table["status"] != Status.OK).to_numpy()
    missing = table[is_missing].assign(row_index=score_set.row_indices[is_missing])
    if missing.empty:
        return missing.assign(is_method_fault=np.zeros(0, dtype=bool))
    condition_indices = pd.factorize(pd.Series([row.condition for row in score_set.rows]))[0]
    is_baseline = [score_set.manifest["methods"][row.method]["baseline"] for row in score_set.rows]
    arrays = score_set.arrays
    # has_value is (conditions, scores, mixtures, sources), and has_baseline (conditions, scores).
    has_value = np.zeros((condition_indices.max() + 1, *arrays.values[0, :, 0].shape), dtype=bool)
    has_baseline = np.zeros(has_value.shape[:2], dtype=bool)
    for row_index, condition_index in enumerate(condition_indices):
        has_value[condition_index] |= ~np.isnan(arrays.values[row_index]).all(axis=1)
        if is_baseline[row_index]:
            has_baseline[condition_index] |= arrays.entry_counts[row_index].any(axis=1)
    series = (condition_indices[missing["row_index"]], score_set.score_indices[is_missing])
    signals = (*series, score_set.mixture_indices[is_missing], missing["source"].to_numpy() - 1)
    is_own_failure = (missing["status"] == Status.FAILED).to_numpy() & ~has_baseline[series]
    return missing.assign(is_method_fault=has_value[signals] | is_own_failure)


def _estimate_score_columns(score_set: ScoreSet, rows: list[RowKey]) -> dict[str, Any]:
    """Return the columns of the means, and then those of the intervals' limits."""
    means: dict[str, Any] = {}
    limits: dict[str, Any] = {}
    for score in score_set.manifest["scores"]:
        estimates = estimate_means(score_set.get_totals(rows, score), score_set.units)
        means[score] = estimates.value
        limits |= {f"{score}_low": estimates.low, f"{score}_high": estimates.high}
    return means | limits


def _rank_rows(score_set: ScoreSet, rows: list[RowKey], ranking: pd.DataFrame) -> pd.DataFrame:
    """Sort one ranking: the ranked rows, the oracles, and then the rows with failures."""
    score = score_set.rank_by
    is_incomplete = (ranking["failed"] > 0) | ranking[score].isna()
    ranking = ranking.assign(
        _loss=-get_score_sign(score_set.manifest, score) * ranking[score].round(_RANK_DECIMALS),
        _section=np.select([is_incomplete, ranking["oracle"]], [2, 1]),
    ).sort_values(["_section", "_loss", "method"])
    ranked = ranking[ranking["_section"] == 0]
    p_values = pd.Series(np.nan, index=ranked.index)
    if len(ranked):
        totals = score_set.get_totals([rows[index] for index in ranked.index], score)
        p_values[:] = compute_p_values_against_first(totals, score_set.units)
    ranks = ranked["_loss"].rank(method="min").astype("Int64")
    ranking.insert(0, "rank", ranks.reindex(ranking.index))
    ranking["p_against_best"] = p_values.reindex(ranking.index)
    ranking["tied_with_best"] = ranking["rank"].notna() & ~(ranking["p_against_best"] < ALPHA)
    if order := score_set.manifest.get("presentation", {}).get("order"):
        positions = ranking["method"].map({method: index for index, method in enumerate(order)})
        ranking = ranking.iloc[np.lexsort((positions, ranking["_section"]))]
    return ranking.drop(columns=["_loss", "_section"])
