import numpy as np
import pytest
from scipy import stats

from tests.results.synthetic import make_results, remove_values, replace_scores
from vqbench.conditions import Condition
from vqbench.errors import InputError
from vqbench.results.statistics import holm, independent_interval, mean_interval

GOOD, POOR = ("good", "dependent"), ("poor", "dependent")


@pytest.mark.parametrize(("pairs", "unit"), [(7, "pair"), (1, "mixture")])
def test_difference_equals_students_paired_test_on_the_units(pairs, unit):
    results = make_results({"good": 0.1, "poor": 0}, pairs=pairs, mixtures=5, ssrs=(0, 6))
    rows = results.scores.query("score == 'pesq'")
    unit_names = rows["mixture"].str[:5] if unit == "pair" else rows["mixture"]
    means = rows.groupby(["method", unit_names])["value"].mean()
    expected = stats.ttest_rel(means["good"], means["poor"])
    actual = mean_interval(results, "pesq", {GOOD: 1, POOR: -1})
    assert (actual.unit_name, actual.units) == (unit, len(means["good"]))
    assert actual.p_value == pytest.approx(expected.pvalue)
    assert (actual.low, actual.high) == pytest.approx(tuple(expected.confidence_interval()))


def test_contrast_spans_scenarios_and_selects_an_ssr_and_a_source():
    results = make_results(ssrs=(0, 6), scenarios=("dependent", "independent"))
    rows = results.scores.query("score == 'pesq' and ssr_db == 6 and source == 2")
    means = rows.groupby(["method", "scenario"])["value"].mean()
    other = ("poor", "independent")
    actual = mean_interval(results, "pesq", {GOOD: 2, other: -1}, ssr_db=6, source=2)
    assert actual.value == pytest.approx(2 * means[GOOD] - means[other])
    with pytest.raises(InputError, match="ssr_db = 3"):
        mean_interval(results, "pesq", {GOOD: 1}, ssr_db=3)


def test_contrast_pools_only_the_conditions_that_all_rows_have():
    results = make_results(conditions=[Condition(rt60_seconds=rt60) for rt60 in (0.0, 0.5)])
    results = replace_scores(results, results.scores.query("method != 'poor' or rt60_seconds == 0"))
    pooled = mean_interval(results, "pesq", {GOOD: 1, POOR: -1})
    assert pooled == mean_interval(results, "pesq", {GOOD: 1, POOR: -1}, rt60_seconds=0)
    with pytest.raises(InputError, match="Did you mean 'rt60_seconds'"):
        mean_interval(results, "pesq", {GOOD: 1}, rt60_second=0)


def test_difference_uses_only_signals_that_both_methods_have():
    results = remove_values(make_results(), "failed: boom", method="good", mixture="a0_b0_0")
    common = results.scores.query("score == 'pesq' and mixture != 'a0_b0_0'")
    means = common.groupby("method")["value"].mean()
    actual = mean_interval(results, "pesq", {GOOD: 1, POOR: -1})
    assert (actual.value, actual.units) == (pytest.approx(means["good"] - means["poor"]), 11)


def test_one_mixture_has_no_interval_but_one_for_each_pair_has():
    assert np.isnan(mean_interval(make_results(pairs=1, mixtures=1), "pesq", {GOOD: 1}).low)
    estimate = mean_interval(make_results(pairs=3, mixtures=1), "pesq", {GOOD: 1})
    assert estimate.low < estimate.value < estimate.high


def test_interval_of_a_score_that_only_the_seed_changes_is_students_over_the_seeds():
    results = make_results(train_seeds=(0, 1, 2))
    results = replace_scores(
        results, results.scores.assign(value=results.scores["train_seed"] ** 2)
    )
    actual, expected = (
        mean_interval(results, "pesq", {GOOD: 1}),
        independent_interval(np.array([0.0, 1, 4])),
    )
    assert (actual.low, actual.high) == pytest.approx((expected.low, expected.high))


def test_seeds_of_other_rows_do_not_change_an_interval():
    results = make_results(train_seeds=(0, 1, 2))
    scores = results.scores.query("method == 'good' or train_seed == 0")
    actual = mean_interval(replace_scores(results, scores), "pesq", {POOR: 1})
    expected = mean_interval(make_results(train_seeds=(0,)), "pesq", {POOR: 1})
    assert (actual.low, actual.high) == pytest.approx((expected.low, expected.high))


def test_holm_adjusts_in_order_and_skips_nan():
    adjusted = holm([0.04, 0.01, np.nan, 0.03, 0.6, 0.005])
    np.testing.assert_allclose(adjusted, [0.09, 0.04, np.nan, 0.09, 0.6, 0.025])
    assert holm([0.9, 0.8]).tolist() == [1, 1]
