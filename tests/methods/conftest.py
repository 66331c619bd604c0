"""A separator of pure tones, whose exact outputs are known."""

import numpy as np
import pytest

RATE = 8000


class ToneFilter:
    """A two-source method. A model lists frequencies, and the nearest one claims each bin."""

    def __init__(self):
        self.calls = []

    def fit(self, training):
        raise NotImplementedError("the tests write the models")

    def separate(self, mixture, models):
        assert mixture.source_count == len(models) == 2
        self.calls.append([model["hz"].tolist() for model in models])
        distances = [
            np.abs(np.arange(RATE // 2 + 1)[:, None] - m["hz"]).min(axis=1) for m in models
        ]
        mask = distances[0] < distances[1]
        return np.fft.irfft(np.fft.rfft(mixture.audio) * [mask, ~mask])


class CapableToneFilter(ToneFilter):
    def combine_models(self, models, rate, seed=0):
        return {"hz": np.concatenate([model["hz"] for model in models])}

    def rank_models(self, mixture, candidates, known=()):
        """Rank by the distance to the nearest tone of the mixture that no known model has."""
        tones_hz = np.flatnonzero(np.abs(np.fft.rfft(mixture.audio)) > 100)
        tones_hz = np.setdiff1d(tones_hz, [model["hz"][0] for model in known])
        return np.argsort([np.abs(tones_hz - model["hz"][0]).min() for model in candidates])


@pytest.fixture
def tone_filter():
    return ToneFilter()


@pytest.fixture
def capable_tone_filter():
    return CapableToneFilter()


@pytest.fixture
def make_tones():
    """One second of a tone for each frequency, (tones, samples)."""
    return lambda *hz: np.sin(2 * np.pi * np.outer(hz, np.arange(RATE)) / RATE)


@pytest.fixture
def make_models():
    return lambda *hz: [{"hz": np.atleast_1d(frequencies)} for frequencies in hz]
