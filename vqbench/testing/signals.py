"""Synthetic signals for the checks."""

import numpy as np

from vqbench.arrays import Array, compute_rms
from vqbench.protocols import Training

RATE = 8000
PITCHES_HZ = (110, 210, 155)


def synthesise_speech(pitch_hz: float, seconds: float, rate: int = RATE, seed: int = 0) -> Array:
    """Return syllables of a vowel with vibrato and aspiration noise, (samples,) at an RMS of 1."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate) + 1) / rate  # An odd length exposes padding errors.
    vibrato_hz, syllable_hz, start_phase = rng.uniform([0.5, 2.5, 0], [1, 3.5, 6])
    frequencies_hz = pitch_hz * (1 + 0.1 * np.sin(2 * np.pi * vibrato_hz * time))
    phase = 2 * np.pi * np.cumsum(frequencies_hz) / rate
    harmonics = np.arange(1, int(0.4 * rate / pitch_hz))[:, None]
    audio = (np.cos(harmonics * phase) / harmonics).sum(axis=0) + 0.1 * rng.normal(size=len(time))
    audio *= 0.02 + np.maximum(np.sin(2 * np.pi * syllable_hz * time + start_phase), 0) ** 2
    return np.asarray(audio / compute_rms(audio))


def create_sources(source_count: int, seconds: float, rate: int = RATE) -> Array:
    """Return up to three speakers' test audio, (sources, samples), each at an RMS of 0.05."""
    pitches_hz = PITCHES_HZ[:source_count]
    return np.stack([0.05 * synthesise_speech(hz, seconds, rate, seed=hz) for hz in pitches_hz])


def create_trainings(source_count: int, minimum_seconds: float = 0) -> list[Training]:
    """Return the training audio of the speakers of `create_sources`."""
    seeds = range(max(3, int(minimum_seconds / 2) + 1))
    return [
        Training([synthesise_speech(pitch_hz, 2, RATE, seed) for seed in seeds], RATE)
        for pitch_hz in PITCHES_HZ[:source_count]
    ]
