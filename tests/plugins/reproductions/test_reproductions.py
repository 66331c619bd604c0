import sys

import numpy as np
import pandas as pd
import pytest

import vqbench
from vqbench import Claim, Estimate
from vqbench_plugins.distances.fisher import sinusoid_information
from vqbench_plugins.reproductions.simulation import METRIC, find_nearest_entries, simulate_trials


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (3.1, 4.9, "holds"),
        (2.9, 4, "undecided"),
        (5.1, 6, "does not hold"),
        (1, 2, "does not hold"),
        (np.nan, np.nan, "undecided"),
    ],
)
def test_claim_verdict_follows_interval(low, high, verdict):
    assert Claim("", "", Estimate(4, low, high, 0, 9, "pair"), above=3, below=5).verdict == verdict


@pytest.mark.parametrize("samples", [2, 50])
def test_windowed_search_matches_brute_force(samples):
    rng = np.random.default_rng(0)
    codebook, estimates = (rng.uniform(0, 2 * np.pi, (count, 3)) for count in (1000, 200))
    codebook = codebook[np.argsort(codebook[:, 2])]
    weights = sinusoid_information(estimates[:, 0] / 10, samples)
    expected_indices = METRIC.quantise(estimates, codebook[None], weights)
    np.testing.assert_array_equal(
        find_nearest_entries(estimates, codebook, weights), expected_indices
    )


def test_monte_carlo_matches_reference_accuracies():
    is_correct, _ = simulate_trials(50, 0, 3000, seed=0)
    assert [100 * is_correct[name].mean() for name in ("ls", "fisher", "abs")] == pytest.approx(
        [41, 92, 91], abs=4
    )


def test_monte_carlo_writes_table_figures_and_claims(run_command, tmp_path):
    assert run_command("reproduce", "fisher-monte-carlo[trials=20]", "--out", "out")[0] == 0
    table = pd.read_csv(tmp_path / "out" / "monte_carlo.csv")
    assert list(table)[:4] == ["method", "samples", "snr_db", "percent_correct"]
    assert len(list((tmp_path / "out" / "figures").iterdir())) == 4
    assert "| holds |" in (tmp_path / "out" / "claims.md").read_text()


@pytest.mark.parametrize(("name", "figure_count"), [("radfar2006", 3), ("christensen2011", 1)])
def test_reproduction_measures_every_claim(name, figure_count, tmp_path, no_figures):
    pytest.importorskip("pesq")
    reproduction = vqbench.components.registry.Registry().build("reproduction", name)
    small_experiment = (
        reproduction.experiment.read_text()
        .replace("1024", "16")
        .replace("[32, 128, 512, 2048]", "[4, 8]")
        .replace("2048", "8")
    )
    (tmp_path / "small.toml").write_text(small_experiment)
    results = vqbench.run(
        tmp_path / "small.toml",
        mixtures=2,
        max_seconds=1.5,
        train_minutes=0.2,
        out=tmp_path / "out",
    )
    claims = reproduction.conclude(results, tmp_path)
    assert all(np.isfinite(claim.estimate.low) for claim in claims)
    for claim in claims:
        if "pitch tracked" in claim.statement:
            weights = {
                ("pitch-envelope-blind", "independent"): 1,
                ("radfar-log-spectrum", "independent"): -1,
            }
            assert claim.estimate == vqbench.mean_interval(results, "si_sdr", weights)
    assert len(list((tmp_path / "figures").glob("*.png"))) == figure_count


def test_reproduce_command_marks_unmeasured_claims_undecided(run_command, tmp_path):
    small_flags = [
        "--codebook-size",
        16,
        "--mixtures",
        2,
        "--max-seconds",
        1.5,
        "--train-minutes",
        0.2,
    ]
    exit_code, stdout, _ = run_command("reproduce", "radfar2006", *small_flags)
    claims = (tmp_path / "leaderboard" / "local" / "radfar2006" / "claims.md").read_text()
    assert exit_code == 0
    assert "synthesised" in stdout
    assert "synthesised" in claims
    assert "not measured | undecided" in claims


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("christensen2011 --score si-sdr", "lacks the score pesq"),
        ("christensen2011 --score snr,si-sdr,bss-eval,pesq,stoi", "the extra `pesq`"),
        ("christensen2011", "pip install pesq"),
        ("radfar2006 --score si-sdr", "lacks the score snr"),
        ("radfar2006 --method wiener", "lacks a row named radfar-log-spectrum"),
    ],
)
def test_reproduce_command_refuses_run_without_measurable_claims(
    run_command, tmp_path, monkeypatch, arguments, expected_message
):
    monkeypatch.setitem(sys.modules, "pesq", None)
    exit_code, _, stderr = run_command(
        "reproduce", *arguments.split(), "--codebook-size", 4, "--mixtures", 1
    )
    assert (exit_code, stderr.count("\n")) == (2, 1)
    assert expected_message in stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("return_expression", "expected_message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("Claim('a', 'b', None)", "a list of vqbench.Claim"),
        ("[Claim('a', 'b', 1.5)]", "has an interval"),
    ],
)
def test_reproduce_command_reports_faulty_conclude(
    run_command, tmp_path, return_expression, expected_message
):
    (tmp_path / "paper.py").write_text(
        "from vqbench import Claim, hookimpl\n"
        f"class Paper:\n    def conclude(self, results, folder): return {return_expression}\n"
        "@hookimpl\ndef vqbench_reproductions(): return {'paper': Paper}\n"
    )
    exit_code, _, stderr = run_command("reproduce", "paper", "--plugin", "paper.py")
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert expected_message in stderr
