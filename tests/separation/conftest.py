import numpy as np
import pytest

import vqbench

METHOD = "spectrum/lbg/power-sum/ls/best-pair/wiener-mask"


@pytest.fixture(scope="package")
def speech(demo_speech):
    """All the audio of each of the three demo speakers, (samples,) at 8 kHz."""
    return [np.concatenate(utterances) for utterances in demo_speech.values()]


@pytest.fixture(scope="package")
def model_paths(speech, tmp_path_factory):
    """A model of each speaker, trained on the first minute."""
    directory = tmp_path_factory.mktemp("models")
    paths = [directory / f"{name}.npz" for name in "abc"]
    for audio, path in zip(speech, paths, strict=True):
        vqbench.train(audio[:480000], METHOD, path, codebook_size=64)
    return paths


@pytest.fixture(scope="package")
def held_out_sources(speech):
    """Three held-out seconds of each speaker at equal levels, (3, samples)."""
    sources = np.stack([audio[-24000:] for audio in speech])
    return (
        0.05 * (sources - sources.mean(axis=1, keepdims=True)) / sources.std(axis=1, keepdims=True)
    )
