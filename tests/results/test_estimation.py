"""Calibration of the intervals and tests, by seeded simulation. `pytest -s` prints the rates."""

import numpy as np
import pytest

from vqbench.results.estimation import (
    compute_p_values_against_first,
    compute_totals,
    estimate_means,
)
from vqbench.results.sampling_units import find_units

SIMULATION_COUNT = 2000
DESIGNS = [(1, 10), (4, 2), (4, 3), (4, 10), (6, 3), (12, 4)]


def simulate_scores(pair_count, mixture_count, method_count=1, seed_count=1, seed_deviation=0):
    """Return scores (methods, simulations, seeds, mixtures, signals) of mean 0, and their units."""
    rng = np.random.default_rng([pair_count, mixture_count, method_count, seed_count])
    shape = np.array([method_count, SIMULATION_COUNT, seed_count, pair_count, mixture_count, 4])

    def draw_effect(*varies):
        return rng.normal(size=shape ** np.array(varies))

    groups = [[f"a{pair}", f"b{pair}"] for pair in range(pair_count) for _ in range(mixture_count)]
    units = find_units([{"speakers": group} for group in groups])
    pair_effect = 2 * draw_effect(1, 1, 0, 1, 0, 0)
    if units.these_speakers_only:  # The interval is then for the mean of these pairs.
        pair_effect -= pair_effect.mean(axis=3, keepdims=True)
    pair_scale = np.exp(0.3 * draw_effect(0, 1, 0, 1, 0, 0))
    scores = pair_effect + pair_scale * (draw_effect(1, 1, 0, 1, 1, 0) + draw_effect(*[1] * 6))
    scores += seed_deviation * (draw_effect(1, 1, 1, 0, 0, 0) + draw_effect(1, 1, 1, 1, 0, 0))
    return scores.reshape(*shape[:3], -1, 4), units


def measure_coverage(scores, units):
    estimates = estimate_means(compute_totals(scores), units)
    return np.mean((estimates.low < 0) & (estimates.high > 0))


@pytest.mark.parametrize(("pair_count", "mixture_count"), DESIGNS)
def test_intervals_cover_the_true_mean(pair_count, mixture_count):
    scores, units = simulate_scores(pair_count, mixture_count)
    coverage = measure_coverage(scores[0], units)
    print(f"{pair_count} x {mixture_count}, by {units.name}: coverage {coverage:.1%}")
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize("seed_deviation", [0, 0.3, 1])
@pytest.mark.parametrize("seed_count", [3, 5])
@pytest.mark.parametrize(("pair_count", "mixture_count"), [(1, 10), (4, 3), (8, 3)])
def test_intervals_over_seeds_and_mixtures_cover_the_true_mean(
    pair_count, mixture_count, seed_count, seed_deviation
):
    scores, units = simulate_scores(pair_count, mixture_count, 1, seed_count, seed_deviation)
    coverage = measure_coverage(scores[0], units)
    print(f"{pair_count} x {mixture_count}, {seed_count} seeds ±{seed_deviation}: {coverage:.1%}")
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("group_size", "speaker_deviation"), [(2, 0.3), (2, 1), (3, 1)])
def test_intervals_over_recurring_speakers_cover_the_true_mean(group_size, speaker_deviation):
    rng = np.random.default_rng(group_size)
    groups = np.array([rng.choice(40, group_size, replace=False) for _ in range(400)])
    units = find_units([{"speakers": [str(index) for index in group]} for group in groups])
    speaker_effects = rng.normal(0, speaker_deviation, (SIMULATION_COUNT, 40))
    scores = speaker_effects[:, groups].sum(axis=2) + rng.normal(size=(SIMULATION_COUNT, 400))
    coverage = measure_coverage(scores[:, None, :, None], units)
    print(f"40 speakers ±{speaker_deviation} in groups of {group_size}: {coverage:.1%}")
    assert (units.name, units.count) == ("speaker", 40)
    assert 0.93 <= coverage <= 0.97


@pytest.mark.parametrize(("pair_count", "mixture_count"), DESIGNS)
def test_false_positive_rate_of_a_paired_test_is_near_5_percent(pair_count, mixture_count):
    scores, units = simulate_scores(pair_count, mixture_count, method_count=2)
    rate = np.mean(estimate_means(compute_totals(scores[0] - scores[1]), units).p_value < 0.05)
    print(f"{pair_count} x {mixture_count}: false positives {rate:.1%}")
    assert 0.03 <= rate <= 0.07


@pytest.mark.parametrize(("pair_count", "mixture_count"), [(4, 3), (6, 3)])
def test_family_wise_error_rate_against_the_best_is_controlled(pair_count, mixture_count):
    scores, units = simulate_scores(pair_count, mixture_count, method_count=5)
    has_false_positive = []
    for experiment in scores.swapaxes(0, 1)[:500]:
        totals = compute_totals(experiment[np.argsort(-experiment.mean(axis=(1, 2, 3)))])
        has_false_positive.append(compute_p_values_against_first(totals, units).min() < 0.05)
    print(f"{pair_count} x {mixture_count}: family-wise errors {np.mean(has_false_positive):.1%}")
    assert 0 < np.mean(has_false_positive) <= 0.06
