import numpy as np
import pandas as pd
import pytest

from tests.results.synthetic import make_results, remove_values, replace_scores
from vqbench.conditions import Condition
from vqbench.results.statistics import mean_interval


def get_ranks(results):
    return results.leaderboard.set_index("method")["rank"].dropna().to_dict()


def test_means_cover_both_sources_and_oracles_are_not_ranked():
    results = make_results(ssrs=(0, 6))
    leaderboard = results.leaderboard.set_index(["method", "ssr_db"])
    expected = results.scores.query("score == 'pesq'").groupby(["method", "ssr_db"])["value"].mean()
    pd.testing.assert_series_equal(leaderboard["pesq"].sort_index(), expected, check_names=False)
    assert get_ranks(results) == {"good": 1, "poor": 2, "mixture": 3}
    estimate = mean_interval(results, "pesq", {("good", "dependent"): 1}, ssr_db=6)
    assert leaderboard.loc[("good", 6), "pesq_low"] == pytest.approx(estimate.low)


def test_ranking_is_ascending_if_lower_is_better():
    results = make_results()
    results.manifest["scores"]["si_sdri"]["higher_is_better"] = False
    assert get_ranks(results) == {"mixture": 1, "poor": 2, "good": 3}


def test_ties_with_the_best_are_marked():
    leaderboard = make_results({"a": 8, "b": 8, "c": 5}).leaderboard
    assert set(leaderboard["method"][leaderboard["tied_with_best"]]) == {"a", "b"}


def test_identical_methods_share_a_rank():
    results = make_results({"a": 8, "b": 8})
    scores = results.scores.copy()
    scores.loc[scores["method"] == "b", "value"] = scores.query("method == 'a'")["value"].array
    scores.loc[scores["method"] == "b", "value"] += 1e-13
    results = replace_scores(results, scores)
    assert get_ranks(results) == {"a": 1, "b": 1, "mixture": 3}
    assert results.leaderboard["tied_with_best"][:2].all()


@pytest.mark.parametrize("status", ["failed: boom", "missing: the estimate is silent"])
def test_method_that_loses_a_value_is_listed_but_not_ranked(status):
    results = remove_values(make_results(), status, method="good", mixture="a1_b1_0", score="pesq")
    assert get_ranks(results) == {"poor": 1, "mixture": 2}
    last_row = results.leaderboard.iloc[-1]
    assert last_row[["method", "mixtures", "failed"]].tolist() == ["good", 12, 1]


@pytest.mark.parametrize("status", ["missing: too short", "failed: the scorer is broken"])
def test_value_that_every_method_lacks_does_not_change_the_ranks(status):
    results = remove_values(make_results(), status, mixture="a1_b1_0", score="pesq")
    assert get_ranks(results) == get_ranks(make_results())
    assert not results.leaderboard["failed"].any()


def test_method_without_any_value_keeps_its_row():
    results = remove_values(make_results(), "failed: boom", method="good")
    row = results.leaderboard.set_index("method").loc["good"]
    assert row["failed"] == 12
    assert row[["rank", "pesq", "pesq_low"]].isna().all()


def test_each_condition_is_ranked_separately_and_unused_conditions_have_no_column():
    conditions = [Condition(None), Condition(None, rt60_seconds=0.5), Condition(None, rir="hall")]
    results = make_results(conditions=conditions, pairs=[("a", "b", "c")])
    leaderboard = results.leaderboard.query("method == 'good'")
    assert leaderboard["rank"].tolist() == [1, 1, 1]
    assert leaderboard["ssr_db"].isna().all()
    assert not {"noise_snr_db", "train_minutes", "train_seeds", "label"} & set(leaderboard)
    expected = results.scores.query("method == 'good' and score == 'pesq' and rt60_seconds == 0.5")
    assert set(expected["source"]) == {1, 2, 3}
    actual = leaderboard.query("rt60_seconds == 0.5")["pesq"].item()
    assert actual == pytest.approx(expected["value"].mean())


def test_weighted_score_pools_errors_over_words():
    results = make_results(pairs=1, mixtures=2, scores=("wer",))
    word_counts = np.resize([10, 10, 30, 50], len(results.scores))
    rates = np.resize([1.0, 0.5, 0.0, 0.1], len(results.scores))
    results = replace_scores(results, results.scores.assign(value=rates, weight=word_counts))
    assert results.leaderboard["wer"].tolist() == pytest.approx([20 / 100] * 4)


def test_row_is_the_mean_over_its_own_train_seeds():
    results = make_results(train_seeds=(0, 1, 2))
    scores = results.scores.query("method == 'good' or train_seed < 2")
    leaderboard = replace_scores(results, scores).leaderboard.set_index("method")
    expected = scores.query("score == 'pesq'").groupby("method")["value"].mean()
    assert leaderboard["pesq"].to_dict() == pytest.approx(expected.to_dict())
    assert leaderboard["train_seeds"][["good", "poor"]].tolist() == [3, 2]
