"""Means and paired differences of leaderboard rows, with confidence intervals."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from vqbench.arrays import Array
from vqbench.conditions import CONDITION_COLUMNS, Condition
from vqbench.errors import InputError, make_unknown_name_error
from vqbench.results.estimation import Totals, compute_totals, estimate_means, holm
from vqbench.results.row_key import RowKey
from vqbench.results.sampling_units import Units
from vqbench.results.score_set import ScoreSet

__all__ = ["Estimate", "find_common_conditions", "holm", "independent_interval", "mean_interval"]


@dataclass(frozen=True)
class Estimate:
    """A mean, its 95% interval and its two-sided p-value against 0. NaN where data are too few."""

    value: float
    low: float
    high: float
    p_value: float
    units: int
    """The number of sampling units that have a value."""
    unit_name: str


def mean_interval(
    results: ScoreSet,
    score: str,
    weights: Mapping[tuple[str, str], float],
    *,
    source: int | None = None,
    **condition_values: float | str | None,
) -> Estimate:
    """Estimate a weighted sum of rows, over the signals for which all of them have a value.

    Args:
        results: the results that hold the rows.
        score: a score column, such as `si_sdr`.
        weights: the coefficient of each (method, scenario). One weight of 1 gives a mean, and
            weights of +1 and -1 a paired difference.
        source: one source, from 1. By default all sources are pooled.
        condition_values: values of condition columns, such as `ssr_db=0`. The conditions that
            match, and that all the rows have, are pooled.

    Raises:
        InputError: if a row lacks the score, or no condition or source matches.
    """
    score = results.resolve_score(score)
    conditions = find_common_conditions(results, score, list(weights), condition_values)
    if source is not None and source not in results.sources:
        raise InputError(f"There are no scores with source = {source}.")
    if not conditions:
        return Estimate(np.nan, np.nan, np.nan, np.nan, 0, results.units.name)
    source_slice = slice(None) if source is None else slice(source - 1, source)
    contrasts, sample_weights = [], []
    for condition in conditions:
        samples = [results.get_samples(RowKey(*key, condition), score) for key in weights]
        terms = [
            coefficient * values
            for coefficient, (values, _) in zip(weights.values(), samples, strict=True)
        ]
        contrasts.append(np.sum(terms, axis=0)[..., source_slice])
        sample_weights.append(samples[0][1][..., source_slice])
    totals = compute_totals(
        np.concatenate(contrasts, axis=-1)[None], np.concatenate(sample_weights, axis=-1)[None]
    )
    return _estimate_one_mean(totals, results.units)


def find_common_conditions(
    results: ScoreSet,
    score: str,
    keys: list[tuple[str, str]],
    condition_values: Mapping[str, float | str | None],
) -> list[Condition]:
    """Return the conditions with `condition_values` in which every (method, scenario) has `score`.

    Raises:
        InputError: if one of `keys` never has the score, or no row has one of the values.
    """
    conditions = list(dict.fromkeys(condition for _, condition in results.rankings))
    for method, scenario in keys:
        if not any(results.has_score(RowKey(method, scenario, c), score) for c in conditions):
            raise InputError(f"There is no {score} for '{method}' in the {scenario} scenario.")
    for column, value in condition_values.items():
        if column not in CONDITION_COLUMNS:
            raise make_unknown_name_error("condition", column, CONDITION_COLUMNS)
        if value is None:
            continue
        choices = list(dict.fromkeys(getattr(condition, column) for condition in conditions))
        if value not in choices:
            listing = ", ".join(str(choice) for choice in choices if choice is not None)
            raise InputError(
                f"There are no scores with {column} = {value}. Choices: {listing or 'none'}."
            )
        conditions = [condition for condition in conditions if getattr(condition, column) == value]
    return [
        condition
        for condition in conditions
        if all(results.has_score(RowKey(*key, condition), score) for key in keys)
    ]


def independent_interval(values: Array) -> Estimate:
    """Estimate the mean of independent trials, of shape (trials,), with Student's t interval."""
    units = Units("trial", np.arange(len(values)), np.zeros(len(values), dtype=int))
    return _estimate_one_mean(compute_totals(values[None, None, :, None]), units)


def _estimate_one_mean(totals: Totals, units: Units) -> Estimate:
    value, low, high, p_value, count = (float(array[0]) for array in estimate_means(totals, units))
    return Estimate(value, low, high, p_value, int(count), units.name)
