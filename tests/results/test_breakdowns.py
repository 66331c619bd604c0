import pytest

from tests.results.synthetic import make_results
from vqbench.results.breakdowns import compute_breakdowns, compute_slot_effects


def test_breakdowns_equal_the_means_of_their_subsets():
    results = make_results(pairs=[("a0", "b0"), ("a1", "b1"), ("b0", "c")])
    actual = compute_breakdowns(results).query("method == 'good'").set_index("subset")["value"]
    rows = results.scores.query("method == 'good' and score == 'si_sdri'")
    is_same_sex = ~rows["mixture"].str.startswith("a1")
    masks = {
        "source 1": rows["source"] == 1,
        "same sex": is_same_sex,
        "mixed sex": ~is_same_sex,
        "b0": rows["speaker"] == "b0",
        "b0 + c": rows["mixture"].str.startswith("b0_c"),
    }
    for subset, mask in masks.items():
        assert actual[subset] == pytest.approx(rows["value"][mask].mean())


def test_one_speaker_in_noise_has_only_a_breakdown_by_speaker():
    assert set(compute_breakdowns(make_results(noise=True))["by"]) == {"speaker"}
    assert compute_breakdowns(make_results(noise=True, pairs=1)).empty


def test_target_dependent_rows_have_no_subset_of_an_unscored_source():
    results = make_results(pairs=[("a", "b", "c")], scenarios=("dependent", "target-dependent"))
    subsets = compute_breakdowns(results).groupby("scenario")["subset"].agg(set)
    assert {"source 3", "c", "all sources"} < subsets["dependent"]
    assert not {"source 3", "c"} & subsets["target-dependent"]


def test_slot_effect_is_not_confounded_with_other_slots():
    # `rare` is 1 better than `usual`, but is compatible only with the feature that is 6 worse.
    means = {"fine/t/m/usual/d/r": 8, "weak/t/m/usual/d/r": 2, "weak/t/m/rare/d/r": 3}
    effects = compute_slot_effects(make_results(means, mixtures=10)).set_index("slot")
    assert effects["choice"].to_dict() == {"feature": "fine", "distance": "rare"}
    assert effects["value"].tolist() == pytest.approx([6, 1], abs=0.15)
    assert (effects["low"] < effects["value"]).all()


def test_slot_effect_matches_named_methods_by_their_settings():
    results = make_results({"f/lbg/m/l/d/r": 5, "named": 7, "other-gain": 9, "ideal-index": 12})
    methods = results.manifest["methods"]
    slots = methods["f/lbg/m/l/d/r"]["slots"]
    methods["f/lbg/m/l/d/r"]["settings"] = {"gain": "estimate", "trainer.rounds": 2}
    methods["named"] |= {"slots": slots | {"trainer": "gmm"}, "settings": {"gain": "estimate"}}
    methods["other-gain"] |= {"slots": slots | {"trainer": "mfa"}, "settings": {"gain": "equal"}}
    methods["ideal-index"]["slots"] = {"feature": "f", "trainer": "lbg", "decoder": "oracle-index"}
    effects = compute_slot_effects(results)
    assert effects[["choice", "instead_of"]].to_numpy().tolist() == [["gmm", "lbg"]]
