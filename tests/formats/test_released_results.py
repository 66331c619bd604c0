"""Results of every released format open with all their values, and accept new runs."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vqbench
from vqbench.results.migration import upgrade_manifest

FORMAT_1 = Path(__file__).with_name("results-1")
LEADERBOARD = Path(__file__).parents[2] / "leaderboard"
PUBLISHED = sorted(path.parent for path in LEADERBOARD.rglob("scores.csv"))
PUBLISHED = [path for path in PUBLISHED if not path.is_relative_to(LEADERBOARD / "local")]


def test_published_results_exist():
    assert PUBLISHED


@pytest.mark.parametrize("directory", [FORMAT_1, *PUBLISHED], ids=lambda path: path.name)
def test_stored_leaderboard_follows_from_its_scores(directory):
    actual = vqbench.Results.read(directory).leaderboard
    expected = pd.read_csv(directory / "leaderboard.csv")
    assert set(expected) <= set(actual)
    assert actual["method"].tolist() == expected["method"].tolist()
    for column in ("si_sdr", "si_sdr_low", "p_against_best", "real_time_factor"):
        np.testing.assert_allclose(actual[column], expected[column], atol=1e-6)
    assert not list(directory.rglob("*.wav"))


def test_format_1_settings_lose_their_class_names():
    text = (
        "CodebookMethod(feature=LogSpectrum(window='hamming', floor_db=-25), mixing=MixMax(), "
        "distance=Fisher(angles=tuple(1, 2)), codebook_size=8), noise codebook of 32"
    )
    entry = {"slots": {"feature": "log-spectrum[floor_db=-25]"}, "settings": text}
    manifest = upgrade_manifest({"methods": {"a": entry}, "scores": {}})
    assert manifest["methods"]["a"]["settings"] == {
        "feature": "log-spectrum",
        "feature.window": "hamming",
        "feature.floor_db": -25,
        "distance.angles": [1, 2],
        "codebook_size": 8,
        "noise_codebook_size": 32,
    }


def test_new_run_of_the_same_protocol_joins_format_1_results(tmp_path, no_figures):
    directory = shutil.copytree(FORMAT_1, tmp_path / "out")
    old = vqbench.Results.read(directory)
    flags = old.experiment | {"out": directory, "jobs": 1, "score": "si-sdr"}
    with pytest.raises(vqbench.InputError, match="codebook_size=8 against 16"):
        vqbench.run(**flags | {"method": "nmf", "codebook_size": 16})
    new = vqbench.run(**flags | {"method": "nmf[codebook_size=4]"})
    assert set(new.manifest["methods"]) == {*old.manifest["methods"], "nmf[codebook_size=4]"}
    pd.testing.assert_frame_equal(
        *(r.scores.query("method == 'nmf'").reset_index(drop=True) for r in (old, new))
    )
    assert json.loads((directory / "manifest.json").read_text())["format_version"] == 2
    # The same settings under today's code replace the row, and are no conflict.
    assert "nmf" in vqbench.run(**flags | {"method": "nmf"}).manifest["methods"]
