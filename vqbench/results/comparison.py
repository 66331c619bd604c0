"""The paired comparison of two methods on the same signals."""

import json
import os
from dataclasses import asdict, dataclass

import numpy as np

from vqbench.conditions import Condition
from vqbench.errors import InputError, make_unknown_name_error
from vqbench.results.combining import load_results
from vqbench.results.estimation import ALPHA
from vqbench.results.leaderboard import find_missing_values
from vqbench.results.manifest import get_score_sign
from vqbench.results.results import Results
from vqbench.results.row_key import RowKey
from vqbench.results.statistics import Estimate, find_common_conditions, mean_interval


@dataclass(frozen=True)
class Comparison:
    """The differences between two methods in one scenario."""

    first: str
    second: str
    scenario: str
    ssrs: list[float]
    """The SSRs of `conditions`, in dB."""
    conditions: list[Condition]
    """The conditions that were pooled."""
    differences: dict[str, Estimate]
    """`first` minus `second`, by score column. The ranking score comes first."""
    better: str | None
    """The better method by the ranking score, or None if the difference is not significant."""
    cautions: list[str]


def compare(
    results: Results | str | os.PathLike[str],
    first: str,
    second: str,
    *,
    score: str | None = None,
    scenario: str | None = None,
    source: int | None = None,
    sex: str | None = None,
    ssr: float | None = None,
    snr: float | None = None,
    rt60: float | None = None,
    rir: str | None = None,
    channel_filter_db: float | None = None,
    train_minutes: float | None = None,
) -> list[Comparison]:
    """Estimate `first` minus `second`, for each scenario that both methods have.

    Args:
        results: a `Results` or a results directory.
        first: the name of a method.
        second: the name of the method to subtract.
        score: one score column. By default all are compared, and the ranking score decides.
        scenario: one scenario.
        source: one source, from 1.
        sex: `same` or `mixed`.
        ssr: one SSR in dB. This and `snr`, `rt60`, `rir`, `channel_filter_db` and `train_minutes`
            select conditions. The remaining conditions that both methods have are pooled.

    Raises:
        InputError: if a name or value is unknown, or the methods share no scenario and condition.
    """
    results = load_results(results)
    first, second = results.resolve_method(first), results.resolve_method(second)
    if first == second:
        raise InputError(f"Both names mean '{first}'. Name two different methods.")
    results = results.select(source=source, sex=sex, scores=[score] if score else [])
    if snr is not None and "noise_snr_db" not in results.condition_columns and ssr is None:
        ssr, snr = snr, None  # With one speaker, the SNR is stored as ssr_db.
    filters = {"ssr_db": ssr, "noise_snr_db": snr, "rt60_seconds": rt60, "rir": rir}
    filters |= {"channel_filter_db": channel_filter_db, "train_minutes": train_minutes}
    scenarios = sorted({row.scenario for row in results.rows})
    if scenario is not None and scenario not in scenarios:
        raise make_unknown_name_error("scenario", scenario, scenarios)
    comparisons = [
        comparison
        for name in ([scenario] if scenario else scenarios)
        if (comparison := _compare_in_scenario(results, first, second, name, filters))
    ]
    if not comparisons:
        raise InputError(
            f"'{first}' and '{second}' have no {results.rank_by} in the same scenario and "
            "condition."
        )
    return comparisons


def _compare_in_scenario(
    results: Results, first: str, second: str, scenario: str, filters: dict[str, float | str | None]
) -> Comparison | None:
    weights = {(first, scenario): 1.0, (second, scenario): -1.0}
    differences = {}
    for score in dict.fromkeys([results.rank_by, *results.manifest["scores"]]):
        scored = {row[:2] for row in results.rows if results.has_score(row, score)}
        if scored.issuperset(weights):
            difference = mean_interval(results, score, weights, source=None, **filters)
            if not np.isnan(difference.value):
                differences[score] = difference
    if results.rank_by not in differences:
        return None
    difference = differences[results.rank_by]
    is_first_better = difference.value * get_score_sign(results.manifest, results.rank_by) > 0
    better = (first if is_first_better else second) if difference.p_value < ALPHA else None
    conditions = find_common_conditions(results, results.rank_by, list(weights), filters)
    ssrs = sorted({c.ssr_db for c in conditions if c.ssr_db is not None})
    cautions = [
        f"{method} {caution}"
        for method in (first, second)
        for caution in _list_cautions(results, [RowKey(method, scenario, c) for c in conditions])
    ]
    return Comparison(first, second, scenario, ssrs, conditions, differences, better, cautions)


def _list_cautions(results: Results, rows: list[RowKey]) -> list[str]:
    method, row_indices = rows[0].method, [results.rows[row] for row in rows]
    missing = find_missing_values(results)
    cautions = []
    if results.manifest["methods"][method]["oracle"]:
        cautions.append("is an oracle: it uses the clean sources.")
    if missing["row_index"][missing["is_method_fault"]].isin(row_indices).any():
        cautions.append("failed on some mixtures. Excluding those may bias the difference.")
    if results.capped_entries["row_index"].isin(row_indices).any():
        cautions.append("has values at the 100 dB cap, which affect the difference.")
    if (sweep_size := results.count_sweep_settings(method)) > 1:
        cautions.append(f"is one of {sweep_size} settings that were scored on the test mixtures.")
    return cautions


def format_json(comparisons: list[Comparison]) -> str:
    """Return `comparisons` as standard JSON, with null for NaN."""
    text = json.dumps([asdict(comparison) for comparison in comparisons])
    return json.dumps(json.loads(text, parse_constant=lambda _: None), indent=1)
