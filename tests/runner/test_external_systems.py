import shutil

import numpy as np
import pandas as pd
import pytest

import vqbench
from vqbench import InputError, Results


@pytest.fixture
def create_estimates(tmp_path):
    """Export an experiment, and copy its mixtures as each source's estimates."""

    def create_estimates(name, **flags):
        export_directory = vqbench.export(
            mixtures=2, train_minutes=0.3, out=tmp_path / f"{name}-work", **flags
        )
        for source in ("s1", "s2"):
            shutil.copytree(export_directory / "mix", tmp_path / name / source)
        return {"mine": tmp_path / name}

    return create_estimates


def list_complete_rows(results):
    rows = results.leaderboard.query("method == 'mine' and failed == 0")
    return set(zip(rows["scenario"], rows["ssr_db"], strict=True))


def test_system_rows_merge_and_new_files_replace_only_their_row(
    create_estimates, run_experiment, run_command, tmp_path
):
    out = tmp_path / "all"
    run_experiment(estimates=create_estimates("a"), out=out)
    run_experiment(
        estimates=create_estimates("b", scenario="independent"), scenario="independent", out=out
    )
    estimates_6db = create_estimates("c", ssr=6)
    run_experiment(estimates=estimates_6db, ssr=[0, 6], out=out)  # it has no files at 0 dB
    expected = {("dependent", 0), ("independent", 0), ("dependent", 6)}
    assert list_complete_rows(Results.read(out)) == expected
    assert not (out / "previous").exists()

    for file in estimates_6db["mine"].rglob("*.wav"):
        vqbench.write_audio(file, vqbench.read_audio(file)[0][::-1], 8000)
    results = run_experiment(estimates=estimates_6db, ssr=6, score="snr", out=out)
    assert list_complete_rows(results) == expected
    assert set(results.scores.query("method == 'mine' and ssr_db == 6")["score"]) == {"snr"}
    assert "those of mine" in results.manifest["notes"][-1]


def test_report_merges_system_scenarios_with_their_examples(
    create_estimates, run_experiment, run_command, tmp_path
):
    directories = [
        run_experiment(estimates=create_estimates(name, scenario=name), scenario=name).directory
        for name in ("dependent", "independent")
    ]
    assert run_command("report", *directories, "--out", "both")[0] == 0
    merged = Results.read(tmp_path / "both")
    assert list_complete_rows(merged) == {("dependent", 0), ("independent", 0)}
    clips = [
        {path.name for path in directory.glob("examples/mine-*")}
        for directory in (*directories, merged.directory)
    ]
    assert clips[0] | clips[1] == clips[2]
    repeated = vqbench.run(tmp_path / "both/experiment.toml", out=tmp_path / "again", jobs=1)
    pd.testing.assert_frame_equal(repeated.scores, merged.scores)


@pytest.mark.parametrize("order", [1, -1])
def test_estimates_of_one_scenario_are_refused_in_the_other(
    create_estimates, run_experiment, order
):
    exported, claimed = ("dependent", "independent")[::order]
    with pytest.raises(InputError, match=f"made for the {exported} scenario"):
        run_experiment(estimates=create_estimates("a", scenario=exported), scenario=claimed)


def test_saved_audio_of_either_scenario_pairs_with_its_references(run_experiment):
    audio = (
        run_experiment(method="mixture", scenario="independent", save_audio=True).directory
        / "audio"
    )
    references, estimates = (
        [directory / "s1", directory / "s2"]
        for directory in (audio, audio / "independent" / "mixture")
    )
    assert len(vqbench.score(references, estimates, "snr")["files"]) == 2


@pytest.mark.parametrize("source_count", [2, 3])
def test_estimates_of_premixed_set_use_its_names_and_need_no_training_audio(
    source_count, demo_speech, tmp_path, no_figures
):
    tree, estimates_directory = tmp_path / "tree" / "tt", tmp_path / "estimates"
    for index in range(2):
        sources = np.stack([speech[index][:8000] for speech in demo_speech.values()])[:source_count]
        name = f"mixture{index}.wav"
        vqbench.write_audio(tree / "mix" / name, sources.sum(axis=0), 8000)
        for number, source in enumerate(sources, 1):
            vqbench.write_audio(tree / f"s{number}" / name, source, 8000)
            # A tenth of the interference remains, and the outputs are in another order.
            estimate = 0.9 * source + 0.1 * sources.sum(axis=0)
            output_name = f"s{number % source_count + 1}"
            vqbench.write_audio(estimates_directory / output_name / name, estimate, 8000)
    results = vqbench.run(
        tree.parent,
        estimates=f"network={estimates_directory}",
        score="si-sdr",
        jobs=1,
        out=tmp_path / "out",
    )
    row = results.leaderboard.set_index("method").loc["network"]
    assert (row["mixtures"], row["failed"]) == (2, 0)
    assert row["si_sdri"] == pytest.approx(20, abs=1)
