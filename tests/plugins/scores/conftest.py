import numpy as np
import pytest

from vqbench import References


@pytest.fixture
def references(demo_speech):
    """Three seconds of two speakers at 8 kHz."""
    speakers = list(demo_speech.values())[:2]
    sources = np.stack([np.concatenate(utterances[:3])[:24000] for utterances in speakers])
    return References(sources, sources.sum(axis=0), 8000)


@pytest.fixture
def make_single_reference():
    def make_single_reference(audio, rate=8000, **fields):
        return References(audio[None], audio, rate, **fields)

    return make_single_reference
