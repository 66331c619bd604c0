import errno
import tomllib

import numpy as np
import pandas as pd
import pytest

import vqbench

BASELINES = {"mixture", "ideal-binary-mask", "ideal-wiener"}
SWAPPED_SOURCES = """
class Swapped:
    needs = {"clean-sources"}

    def separate(self, mixture, models):
        return mixture.sources[::-1] + 0.01 * mixture.audio

class Unordered(Swapped):
    ordered_outputs = False
"""


def get_means(results, score="si_sdr"):
    return results.leaderboard.set_index("method")[score]


@pytest.fixture
def noise_file(tmp_path):
    noise = np.convolve(np.random.default_rng(0).normal(size=160000), np.cos(2.5 * np.arange(30)))
    vqbench.write_audio(tmp_path / "hiss.wav", noise / 50, 8000)
    return tmp_path / "hiss.wav"


def test_stored_experiment_reproduces_scores(run_small, tmp_path, monkeypatch):
    results = run_small(method="max-vq", ssr=[0, 6], score="snr,si-sdr", save_audio=True)
    assert set(results.leaderboard["method"]) == {"max-vq", *BASELINES}
    released_columns = "method scenario ssr_db mixture source speaker score value status"
    assert set(released_columns.split()) <= set(results.scores)
    assert (results.scores["status"] == "ok").all()
    assert results.leaderboard.query("oracle")["rank"].isna().all()
    for name in ("leaderboard.csv", "leaderboard.md", "manifest.json", "index.html"):
        assert (results.folder / name).stat().st_size
    assert len(list((results.folder / "audio" / "dependent" / "max-vq").rglob("*.wav"))) == 8
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "empty"))
    repeated = vqbench.run(results.folder / "experiment.toml", out=tmp_path / "repeat", jobs=1)
    pd.testing.assert_frame_equal(repeated.scores, results.scores)


def test_scores_are_independent_of_jobs_and_method_order(run_small, tmp_path, monkeypatch):
    methods, tables = ["radfar-mlt", "wiener", "sinusoidal-fisher"], []
    for job_count, order in ((1, methods), (2, methods[::-1])):
        monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / f"cache{job_count}"))
        tables.append((run_small(method=order, jobs=job_count).folder / "scores.csv").read_text())
    assert tables[0] == tables[1]


def test_only_outputs_declared_unordered_are_permuted(run_small, write_plugin):
    plugin = write_plugin(SWAPPED_SOURCES, ordered="Swapped", unordered="Unordered")
    means = get_means(run_small(plugin=plugin, method="ordered,unordered"))
    assert means["ordered"] < -10 < 30 < means["unordered"]


def test_snr_sets_ssr_with_one_speaker(run_small, noise_file):
    results = run_small(method="wiener", noise=noise_file, noise_codebook_size=4, snr=3)
    assert set(results.scores["source"]) == {1}
    assert set(results.scores["ssr_db"]) == {3}
    assert get_means(results)["mixture"] == pytest.approx(3, abs=0.3)
    assert get_means(results, "si_sdri")["wiener"] > 5


def test_swept_conditions_and_seeds_become_columns(run_small, noise_file):
    results = run_small(
        method="max-vq",
        mixtures=1,
        noise=noise_file,
        noise_codebook_size=4,
        num_speakers=2,
        snr=[0, 10],
        train_minutes=[0.1, 0.2],
        train_seed=[0, 1],
        title="Noise & seeds",
    )
    scores = results.scores.query("method == 'max-vq' and score == 'si_sdr' and source == 1")
    assert scores.groupby(["noise_snr_db", "train_minutes", "train_seed"]).ngroups == 8
    assert scores["value"].nunique() == 8
    assert results.manifest["title"] == "Noise & seeds"


def test_saved_audio_has_each_of_three_speakers(run_small):
    results = run_small(method="mixture", pairs="alice:bob:carol", mixtures=1, save_audio=True)
    (mixture_path,) = (results.folder / "audio" / "mix").iterdir()
    sources = [
        vqbench.read_audio(results.folder / "audio" / name / mixture_path.name)[0]
        for name in ("s1", "s2", "s3")
    ]
    np.testing.assert_allclose(sum(sources), vqbench.read_audio(mixture_path)[0], atol=1e-4)
    assert (results.folder / "audio/dependent/ideal-wiener/s3" / mixture_path.name).exists()


def test_save_audio_preserves_user_file_of_same_name(run_small, tmp_path):
    flags = {"method": "mixture", "mixtures": 1, "save_audio": True, "out": tmp_path / "out"}
    (path,) = (run_small(**flags).folder / "audio" / "mix").iterdir()
    path.write_text("the user's content")
    run_small(**flags)
    assert b"the user's content" in [file.read_bytes() for file in tmp_path.rglob(path.name)]


def test_saved_models_separate_saved_mixture(run_small):
    results = run_small(method="wiener", pairs="alice:bob", save_models=True, save_audio=True)
    directory = results.folder
    models = [directory / "models" / "wiener" / f"{name}.npz" for name in ("alice", "bob")]
    mixture_path = min((directory / "audio" / "mix").iterdir())
    vqbench.separate(mixture_path, models, directory / "separated", jobs=1)
    estimate, expected = (
        vqbench.read_audio(directory / name / "s1" / mixture_path.name)[0]
        for name in ("separated", "audio/dependent/wiener")
    )
    assert np.corrcoef(estimate, expected)[0, 1] > 0.98


def test_every_method_runs_at_16_khz(run_small):
    results = run_small(method="all", rate=16000, mixtures=1, train_minutes=0.1, jobs=2)
    assert (results.scores["status"] == "ok").all()
    assert len(results.leaderboard) >= 14


def test_default_directory_joins_only_runs_of_one_protocol(run_command, small_corpus, tmp_path):
    command = ["run", small_corpus, "--mixtures", 1, "--score", "snr", "--jobs", 1, "--method"]
    run_command(*command, "mixture")
    run_command(*command, "ideal-wiener[window_ms=64]")
    run_command(*command, "mixture", "--seed", 1)
    parent = tmp_path / "leaderboard" / "local"
    assert len(vqbench.Results.read(parent / "speech").leaderboard) == 4
    assert len(vqbench.Results.read(parent / "speech-2").leaderboard) == 3
    exit_code, _, stderr = run_command(*command, "mixture", "--seed", 1, "--out", parent / "speech")
    assert exit_code == 2
    assert "seed: 0 against 1" in stderr


def test_results_directory_does_not_shadow_registered_corpus(run_command, tmp_path):
    command = ["run", "demo", "--mixtures", 1, "--score", "snr", "--jobs", 1, "--method", "mixture"]
    run_command(*command, "--out", "demo")
    run_command(*command, "--out", "other")
    assert tomllib.loads((tmp_path / "other" / "experiment.toml").read_text())["corpus"] == "demo"


def test_full_disk_gives_one_message(run_command, small_corpus, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device", "out/scores.csv")

    monkeypatch.setattr("vqbench.experiments.execution.write_results", raise_disk_full)
    exit_code, _, stderr = run_command(
        "run", small_corpus, "--method", "mixture", "--score", "snr", "--jobs", 1
    )
    assert (exit_code, stderr.count("\n")) == (1, 1)
    assert "out/scores.csv: the disk is full" in stderr
