import numpy as np
import pytest


@pytest.fixture(scope="session")
def synthesise_voice():
    def synthesise_voice(pitch, rate, formant_hz=500):
        """Harmonics under one formant, at an RMS of 1. `pitch` is per sample, and 0 is silence."""
        phase = 2 * np.pi * np.cumsum(pitch) / rate
        harmonic_numbers = np.arange(1, 40)[:, None]
        hz = harmonic_numbers * pitch
        amplitudes = ((hz > 0) & (hz < 3800)) / np.hypot(1, (hz - formant_hz) / 300)
        audio = (amplitudes * np.cos(harmonic_numbers * phase + harmonic_numbers**2)).sum(axis=0)
        return audio / audio.std()

    return synthesise_voice
