"""Weighted means with jackknife confidence intervals, for many columns at once.

The mean is sum(w * x) / sum(w). Its variance over sampling units is the stratified jackknife's

    V_units = sum_h (n_h - 1) / n_h * sum_i (mean_without_unit_hi - their average in h) ** 2,

which is Student's t on the units' means if they have equal weights and one stratum. Train seeds
are a second random factor, crossed with the units: see `_add_seed_variance`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vqbench.arrays import Array
from vqbench.results.sampling_units import Units

ALPHA = 0.05
ROUNDING_TOLERANCE = 1e-9
"""A mean this close to 0 is floating-point rounding error, and has p = 1."""
_SEED_SHARE_EXPONENT = 1.25
"""Satterthwaite's degrees of freedom have 2 here, and with three seeds cover as little as 92.5%
in simulation, because the seeds' share of the variance is often underestimated."""


class Totals(NamedTuple):
    """Sums over each mixture's sources and conditions. Shapes: (mixtures, seeds, columns)."""

    weighted_sums: Array
    weights: Array


class Estimates(NamedTuple):
    """Means, 95% limits and two-sided p-values against 0, each of shape (columns,)."""

    value: Array
    low: Array
    high: Array
    p_value: Array
    unit_count: Array


def compute_totals(values: Array, weights: Array | None = None) -> Totals:
    """Sum `values` (columns, seeds, mixtures, replicates) over the replicates, skipping NaN."""
    is_known = ~np.isnan(values)
    used_weights = np.where(is_known, 1.0 if weights is None else weights, 0.0)
    weighted = np.where(is_known, values, 0.0) * used_weights
    return Totals(weighted.sum(axis=-1).T, used_weights.sum(axis=-1).T)


def estimate_means(totals: Totals, units: Units) -> Estimates:
    """Return each column's mean over mixtures and seeds. Too few units give a NaN interval."""
    return _estimate_from_clusters(_sum_clusters(totals, units), units)


def compute_p_values_against_first(totals: Totals, units: Units) -> Array:
    """Return adjusted p-values (columns,) of the paired differences from column 0, the best.

    All columns must have the same weights. The data chose the best, so Holm's correction covers
    every pair of columns: correcting only the pairs with column 0 gives too many false positives.
    """
    sums, weights = _sum_clusters(totals, units)
    column_count = sums.shape[-1]
    p_values = [
        _estimate_from_clusters(
            Totals(sums[..., [index]] - sums[..., index + 1 :], weights[..., index + 1 :]), units
        ).p_value
        for index in range(column_count - 1)
    ]
    return np.append(1.0, holm(np.concatenate([[], *p_values]))[: column_count - 1])


def holm(p_values: Sequence[float] | Array) -> Array:
    """Return Holm's adjusted p-values, in the given order. NaN stays NaN and is not a test."""
    unadjusted = np.asarray(p_values, dtype=float)
    order = np.argsort(unadjusted)[: np.count_nonzero(~np.isnan(unadjusted))]
    adjusted = np.full(len(unadjusted), np.nan)
    adjusted[order] = np.maximum.accumulate(unadjusted[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def _sum_clusters(totals: Totals, units: Units) -> Totals:
    return Totals(*(_sum_by_index(units.cluster_indices, array) for array in totals))


def _sum_by_index(indices: Array, rows: Array) -> Array:
    """Sum `rows` over equal `indices`, which must include every integer from 0 to their maximum."""
    order = np.argsort(indices, kind="stable")
    starts = np.flatnonzero(np.diff(indices[order], prepend=-1))
    return np.asarray(np.add.reduceat(rows[order], starts, axis=0, dtype=float))


def _estimate_from_clusters(totals: Totals, units: Units) -> Estimates:
    from scipy.special import stdtr, stdtrit

    sums, weights = (array.sum(axis=1) for array in totals)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = sums.sum(axis=0) / weights.sum(axis=0)
        variance, degrees = _compute_unit_variance(sums, weights, units)
        if totals.weights.shape[1] > 1:
            variance, degrees = _add_seed_variance(variance, degrees, totals, units)
        standard_error = np.sqrt(variance)
        margin = stdtrit(degrees, 1 - ALPHA / 2) * standard_error
        distance = np.where(np.abs(mean) <= ROUNDING_TOLERANCE, 0, np.abs(mean))
        p_value = 2 * stdtr(degrees, -distance / np.maximum(standard_error, ROUNDING_TOLERANCE**2))
    unit_weights = weights if units.membership is None else units.membership @ weights
    return Estimates(
        mean, mean - margin, mean + margin, p_value, np.count_nonzero(unit_weights, axis=0)
    )


def _compute_unit_variance(sums: Array, weights: Array, units: Units) -> tuple[Array, Array]:
    """Return the mean's variance and degrees of freedom. Inputs are (clusters, columns)."""
    if units.membership is not None:
        return _compute_crossed_variance(sums, weights, units.membership)
    variance, degrees = _compute_jackknife_variance(sums, weights, units.strata)
    # A stratum of one unit has no variance estimate. The unstratified variance is an upper bound.
    if (undefined := np.isnan(variance)).any():
        variance[undefined], degrees[undefined] = _compute_jackknife_variance(
            sums[:, undefined], weights[:, undefined], np.zeros_like(units.strata)
        )
    return variance, degrees


def _compute_jackknife_variance(sums: Array, weights: Array, strata: Array) -> tuple[Array, Array]:
    """Return V_units and Welch's degrees of freedom.

    Satterthwaite's formula gives too few degrees of freedom for strata of two or three units.
    """
    is_present = weights > 0
    sizes = _sum_by_index(strata, is_present)  # (strata, columns)
    rescaling = sizes[strata] / (sizes[strata] - 1)

    def delete_each_unit(terms: Array) -> Array:
        stratum_totals = _sum_by_index(strata, terms)[strata]
        return np.asarray(terms.sum(axis=0) - stratum_totals + (stratum_totals - terms) * rescaling)

    means = np.where(is_present, delete_each_unit(sums) / delete_each_unit(weights), 0)
    deviations = np.where(is_present, means - (_sum_by_index(strata, means) / sizes)[strata], 0)
    stratum_variances = _sum_by_index(strata, deviations**2) * (sizes - 1) / np.maximum(sizes, 1)
    variance = np.where(is_present.any(axis=0), stratum_variances.sum(axis=0), np.nan)
    degrees = variance**2 / (stratum_variances**2 / (sizes + 1)).sum(axis=0) - 2
    degrees = np.minimum(degrees, np.maximum(sizes - 1, 0).sum(axis=0))
    return variance, np.where(variance == 0, 1, degrees)


def _compute_crossed_variance(
    sums: Array, weights: Array, membership: Array
) -> tuple[Array, Array]:
    """Return V = max(V_speakers - (k - 1) * V_groups, V_groups), with speakers - 1 degrees.

    V_speakers deletes all the groups of one speaker at a time, so it counts the variance of a
    group of k speakers k times. V_groups deletes one group at a time, and counts it once.
    """
    speaker_sums, speaker_weights = membership @ sums, membership @ weights
    is_present = speaker_weights > 0
    speaker_count = is_present.sum(axis=0)
    mean = sums.sum(axis=0) / weights.sum(axis=0)
    means = (sums.sum(axis=0) - speaker_sums) / (weights.sum(axis=0) - speaker_weights)
    speaker_variance = ((means - mean) ** 2).sum(axis=0) * (speaker_count - 1) / speaker_count
    group_variance, _ = _compute_jackknife_variance(sums, weights, np.zeros(len(sums), dtype=int))
    group_size = membership.sum(axis=0).mean()
    variance = np.maximum(speaker_variance - (group_size - 1) * group_variance, group_variance)
    return variance, speaker_count - 1.0


def _add_seed_variance(
    unit_variance: Array, unit_degrees: Array, totals: Totals, units: Units
) -> tuple[Array, Array]:
    """Return V = V_units + max(V_seeds - V_interaction, 0), as in a two-way random-effects model.

    V_seeds is the variance of the S seeds' means, over S. Both it and V_units include the
    interaction of seeds and units, which is (mean of each seed's V_units - V_units) / (S - 1).
    """
    sums, weights = totals
    seed_count = sums.shape[1]
    seed_variance = np.var(sums.sum(axis=0) / weights.sum(axis=0), axis=0, ddof=1) / seed_count
    variances_by_seed = [
        _compute_unit_variance(sums[:, index], weights[:, index], units)[0]
        for index in range(seed_count)
    ]
    interaction = (np.mean(variances_by_seed, axis=0) - unit_variance) / (seed_count - 1)
    excess = np.fmax(seed_variance - np.maximum(interaction, 0), 0)
    variance = unit_variance + excess
    share = excess / variance
    degrees = 1 / ((1 - share) ** 2 / unit_degrees + share**_SEED_SHARE_EXPONENT / (seed_count - 1))
    return variance, np.where(variance == 0, 1, degrees)
