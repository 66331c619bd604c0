import pytest

import vqbench
from tests.results.synthetic import make_results
from vqbench.errors import InputError
from vqbench.reports.figures import plan_figures
from vqbench.reports.text_content import list_notes
from vqbench.results.breakdowns import compute_slot_effects


def get_means(results):
    return results.leaderboard.set_index("method")["si_sdri"].to_dict()


def test_merge_names_methods_of_one_name_by_their_conflicting_settings():
    parts = [
        make_results({"vq": size}, settings={"size": size, "gain": "equal"}) for size in (4, 8, 4)
    ]
    means = get_means(vqbench.merge(*parts))
    assert set(means) == {"vq[size=4]", "vq[size=8]", "mixture", "ideal-mask"}
    assert [means["vq[size=4]"], means["vq[size=8]"]] == [get_means(p)["vq"] for p in parts[:2]]


def test_merge_selects_common_mixtures_only_on_request():
    first_results, second_results = (
        make_results({"a": 1}),
        make_results({"b": 2}, pairs=3, mixtures=2),
    )
    with pytest.raises(InputError, match=r"mixtures: 3 against 2.*--common-mixtures"):
        vqbench.merge(first_results, second_results)
    merged = vqbench.merge(first_results, second_results, common_mixtures=True)
    expected = make_results({"a": 1, "b": 2}, pairs=3, mixtures=2)
    assert get_means(merged) == pytest.approx(get_means(expected))
    assert "common mixtures only" in vqbench.format_corpus_title(merged)
    with pytest.raises(InputError, match="seed: 0 against 1"):
        vqbench.merge(first_results, make_results(seed=1), common_mixtures=True)


def test_merge_does_not_match_mixtures_of_one_id_and_different_audio():
    first_results, second_results = (
        make_results(pairs=1, mixtures=1),
        make_results(pairs=1, mixtures=2),
    )
    second_results.manifest["mixtures"][0]["sources"] = [[{"path": "other.wav", "start": 0}]] * 2
    with pytest.raises(InputError, match="no mixture in common"):
        vqbench.merge(first_results, second_results, common_mixtures=True)


def test_merged_rows_keep_their_machines_whose_times_are_not_compared():
    first_results = make_results({"a": 1}, hardware={"cores": 2}, versions={"numpy": "2.0"})
    second_results = make_results({"b": 2}, hardware={"cores": 64}, versions={"numpy": "2.4"})
    merged = vqbench.merge(first_results, second_results)
    entries = {entry["method"]: entry for entry in merged.manifest["timings"]}
    assert (entries["a"]["hardware"], entries["a"]["versions"]) == ({"cores": 2}, {"numpy": "2.0"})
    assert entries["b"]["versions"] == {"numpy": "2.4"}
    assert any("different machines" in note for note in list_notes(merged))
    plots = [p for p in plan_figures(merged, compute_slot_effects(merged)) if "speed" in p.stem]
    assert sorted(plot.chart.list_legend_labels() for plot in plots) == [["a"], ["b"]]


def test_merge_adds_train_seeds_to_a_run_that_used_the_default_seed():
    merged = vqbench.merge(make_results(), make_results(train_seeds=(1, 2)))
    assert merged.train_seeds == [0, 1, 2]
    assert set(merged.leaderboard["train_seeds"]) == {3}


@pytest.mark.parametrize(("dependencies", "ssrs"), [({"a.npy": "2"}, {6}), ({"b": "2"}, {0, 6})])
def test_changed_dependency_replaces_all_rows_of_the_method(dependencies, ssrs):
    old, new = make_results({"a": 1}), make_results({"a": 1}, ssrs=(6,))
    old.manifest["timings"][-1]["dependencies"] = {"a.npy": "1"}
    new.manifest["timings"][-1]["dependencies"] = dependencies
    assert set(vqbench.merge(old, new).scores.query("method == 'a'")["ssr_db"]) == ssrs
