"""Models in format 1, written by release 0.1.0, open and separate as well as they did.

`models-1/` holds codebooks of size 8, trained on the first 30 files of two demo speakers.
`models-1/snr_db.json` holds the mean SNR that release 0.1.0 reached with each pair of models.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import vqbench
from vqbench.components.registry import Registry

FORMATS_DIRECTORY = Path(__file__).parent
MODELS_DIRECTORY = FORMATS_DIRECTORY / "models-1"
RELEASED_SNR_DB = json.loads((MODELS_DIRECTORY / "snr_db.json").read_text())
SPEAKERS = ("cori", "john")


@pytest.mark.parametrize("method", RELEASED_SNR_DB)
def test_format_1_models_reach_released_snr(method, demo_speech):
    sources = np.stack([np.concatenate(demo_speech[speaker][-3:])[:32000] for speaker in SPEAKERS])
    sources *= 0.05 / sources.std(axis=1, keepdims=True)
    model_paths = [MODELS_DIRECTORY / f"{method}.{speaker}.npz" for speaker in SPEAKERS]
    errors = sources - vqbench.separate(sources.sum(axis=0), model_paths, rate=8000)
    snr_db = 10 * np.log10(np.vecdot(sources, sources) / np.vecdot(errors, errors))
    assert snr_db.mean() > RELEASED_SNR_DB[method] - 0.15


def test_format_1_models_separate_two_tones():
    """The models are `wiener` with two codevectors, trained on tones of 300 Hz and 2 kHz."""
    tones = np.sin(2 * np.pi * np.outer([300, 2000], np.arange(8000) / 8000))
    model_paths = [FORMATS_DIRECTORY / f"model-1-{name}.npz" for name in ("low", "high")]
    estimates = vqbench.separate(tones.sum(axis=0), model_paths, rate=8000)
    np.testing.assert_allclose(estimates[:, 500:-500], tones[:, 500:-500], atol=0.02)


@pytest.mark.parametrize("method", RELEASED_SNR_DB)
def test_upgraded_model_survives_saving_and_matches_a_new_model(method, demo_speech, tmp_path):
    released = vqbench.SourceModel.load(MODELS_DIRECTORY / f"{method}.cori.npz")
    upgraded = released.upgrade_format(Registry())
    upgraded.save(tmp_path / "upgraded.npz")
    reloaded = vqbench.SourceModel.load(tmp_path / "upgraded.npz")
    assert (released.format_version, reloaded.format_version) == (1, 2)
    assert (reloaded.method, reloaded.digest) == (upgraded.method, upgraded.digest)
    audio = demo_speech["john"][0]
    name = str(upgraded.method) if upgraded.method.name else released.name
    new_model = vqbench.train(demo_speech["john"][:3], name, codebook_size=8)
    assert vqbench.separate(audio, [released, new_model], rate=8000).shape == (2, len(audio))
