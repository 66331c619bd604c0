import shutil

import pandas as pd
import pytest

import vqbench
from vqbench import InputError

SCORING_FLAGS = ["--estimates", "+1+1=estimates", "--score", "si-sdr", "--jobs", 1]


def copy_mixtures_as_estimates(directory, source_count):
    for number in range(1, source_count + 1):
        shutil.copytree(directory / "work" / "mix", directory / "estimates" / f"s{number}")


def test_external_estimates_become_row(run_command, small_corpus, tmp_path):
    assert run_command("export", small_corpus, "--out", "work", "--mixtures", 2)[0] == 0
    table = pd.read_csv(tmp_path / "work" / "mixtures.csv")
    assert list(table) == ["mixture", "ssr_db", "train_s1", "train_s2"]
    assert list((tmp_path / "work" / table["train_s1"][0]).glob("*.wav"))
    copy_mixtures_as_estimates(tmp_path, 2)
    assert run_command("run", "work/experiment.toml", *SCORING_FLAGS, "--out", "a")[0] == 0
    means = vqbench.Results.read(tmp_path / "a").leaderboard.set_index("method")["si_sdr"]
    assert means["+1+1"] == pytest.approx(means["mixture"], abs=1e-3)
    assert "no estimate" in run_command("run", small_corpus, "--seed", 1, *SCORING_FLAGS)[2]
    assert "not empty" in run_command("export", small_corpus, "--out", "work", "--seed", 1)[2]
    next((tmp_path / "estimates" / "s2").iterdir()).unlink()
    exit_code, stdout, _ = run_command("run", "work/experiment.toml", *SCORING_FLAGS, "--out", "b")
    assert exit_code == 1
    assert "s2/" in stdout


def test_export_covers_three_speakers_and_conditions(run_command, small_corpus, tmp_path):
    flags = {"num_speakers": 3, "mixtures": 1, "max_seconds": 1, "channel_filter_db": [0, 6]}
    vqbench.export(small_corpus, out=tmp_path / "work", **flags)
    table = pd.read_csv(tmp_path / "work" / "mixtures.csv")
    assert list(table["channel_filter_db"]) == [0, 6]
    assert table["mixture"].is_unique
    assert table.filter(like="train_s").iloc[0].nunique() == 3
    copy_mixtures_as_estimates(tmp_path, 3)
    assert run_command("run", "work/experiment.toml", *SCORING_FLAGS, "--out", "a")[0] == 0


def test_closed_set_export_does_not_reveal_active_speakers(small_corpus, tmp_path):
    vqbench.export(small_corpus, out=tmp_path, scenario="closed-set", pairs="carol:alice")
    table = pd.read_csv(tmp_path / "mixtures.csv")
    assert set(table["train_candidates"]) == {"train/alice;train/bob;train/carol"}
    assert not table["mixture"].str.contains("alice|carol").any()


def test_repeated_export_preserves_edited_file(small_corpus, tmp_path):
    vqbench.export(small_corpus, out=tmp_path, mixtures=1)
    (tmp_path / "mixtures.csv").write_text("edited")
    vqbench.export(small_corpus, out=tmp_path, mixtures=1)
    assert "edited" in [path.read_text() for path in tmp_path.rglob("mixtures.csv")]


def test_export_refuses_method_flags(tmp_path):
    with pytest.raises(InputError, match="method has no effect on export"):
        vqbench.export(out=tmp_path, method="nmf")
