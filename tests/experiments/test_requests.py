import json
import shutil
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
import pytest

import vqbench
from vqbench import InputError, Range
from vqbench_plugins.trainers.kmeans import KMeans

SCALE = """
from helper_of_scale import GAIN

class Scale:
    def separate(self, mixture, models):
        return [GAIN * mixture.audio] * 2
"""


@pytest.fixture
def scale_plugin(write_plugin, tmp_path):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "helper_of_scale.py").write_text("GAIN = 0.5")
    return write_plugin(SCALE, file="code/plugin.py", scale="Scale")


def test_results_directory_accepts_new_method_without_old_plugin(run_small, scale_plugin):
    first = run_small(plugin=scale_plugin, method="scale", ssr=[0, 3], seed=5, pairs="bob:carol")
    shutil.rmtree(scale_plugin.parent)
    shutil.rmtree(first.folder / "plugins")
    second = vqbench.run(first.folder, method="max-vq", jobs=1)
    assert second.folder == first.folder
    assert second.manifest["protocol"] == first.manifest["protocol"]
    assert second.manifest["methods"]["max-vq"]["codebook_size"] == 8
    assert set(second.scores.query("method == 'max-vq'")["ssr_db"]) == {0, 3}
    old_rows = second.scores.query("method != 'max-vq'").reset_index(drop=True)
    pd.testing.assert_frame_equal(old_rows, first.scores)


def test_new_method_keeps_score_plugin_of_results_directory(run_small, write_plugin):
    source = "class Peak:\n    def __call__(self, references, source, estimate): return 7.0"
    plugin = write_plugin(source, "scores", peak="Peak")
    directory = run_small(plugin=plugin, method="mixture", score="peak").folder
    plugin.unlink()
    results = vqbench.run(directory, method="max-vq", jobs=1)
    assert set(results.scores.query("method == 'max-vq'")["value"]) == {7}


def test_moved_results_directory_runs_with_its_plugin_copies(
    run_small, scale_plugin, small_corpus, tmp_path, monkeypatch
):
    first = run_small(plugin=scale_plugin, method="scale", score="snr")
    shutil.rmtree(scale_plugin.parent)
    moved = shutil.move(first.folder, tmp_path / "archive" / "study")
    corpus = shutil.copytree(small_corpus, tmp_path / "data" / "speech")
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "empty"))
    second = vqbench.run(corpus, experiment=moved / "experiment.toml", out=tmp_path / "new", jobs=1)
    pd.testing.assert_frame_equal(second.scores, first.scores)


def test_stored_grid_without_its_plugin_names_plugin(run_small, write_plugin, tmp_path):
    source = "class Sum:\n    def __call__(self, a, b): return a + b"
    plugin = write_plugin(source, "mixing_models", file="sums.py", total="Sum")
    directory = run_small(plugin=plugin, feature="mlt", trainer="lbg", distance="ls").folder
    next(directory.rglob("sums.py")).write_text("import a_missing_package")
    with pytest.raises(InputError, match=r"mixing 'total' from sums\.py"):
        vqbench.run(directory / "experiment.toml", out=tmp_path / "new")


def test_run_accepts_component_objects(run_small):
    @dataclass
    class ScaledMixture:
        gain: Annotated[float, Range(0, 1)] = 1.0

        def separate(self, mixture, models):
            return [self.gain * mixture.audio] * 2

    def peak_level(references, source, estimate):
        return float(np.abs(estimate).max() / np.abs(references.mixture).max())

    results = run_small(method=[ScaledMixture, ScaledMixture(0.25), "max-vq"], score=peak_level)
    means = results.scores.groupby("method")["value"].mean()
    assert means["scaled-mixture"] == pytest.approx(1)
    assert means["scaled-mixture[gain=0.25]"] == pytest.approx(0.25)
    assert "max-vq" in means
    with pytest.raises(InputError, match="gain must be from 0 to 1"):
        run_small(method=ScaledMixture(2))


def test_objects_get_registered_or_given_names():
    slots = {"feature": "mlt", "mixing": {"plus": lambda a, b: a + b}, "distance": "ls"}
    summary = vqbench.plan(trainer=KMeans(rounds=3), **slots)
    assert "mlt/kmeans[rounds=3]/plus/ls/best-pair/synthesis" in summary.methods


def test_format_1_experiment_without_its_installed_plugin_names_plugin(run_small):
    directory = run_small(method="mixture").folder
    manifest = json.loads((directory / "manifest.json").read_text())
    manifest["versions"]["vqbench-extra"] = "1.0"
    manifest["methods"]["extra-method"] = manifest["methods"]["mixture"]
    (directory / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="'extra-method' from vqbench-extra"):
        vqbench.plan(directory / "experiment.toml")


def test_published_set_is_scored_whole_and_stays_whole_when_repeated(
    shared_directory, run_experiment, tmp_path
):
    lines = (shared_directory / "librimix/metadata/libri2mix_slice.csv").read_text().splitlines()
    (tmp_path / "slice.csv").write_text("\n".join(lines[:3]))
    results = run_experiment(
        shared_directory / "librimix" / "LibriSpeech",
        mixture_metadata=tmp_path / "slice.csv",
        method="mixture",
        mixtures=None,
        save_audio=True,
    )
    expected_ids = {line.partition(",")[0] for line in lines[1:3]}
    assert set(results.scores["mixture"]) == expected_ids
    assert results.scores["ssr_db"].isna().all()
    assert {path.stem for path in (results.folder / "audio" / "mix").iterdir()} == expected_ids
    assert "as published" in str(vqbench.plan(results.folder / "experiment.toml"))
