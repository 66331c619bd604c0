from itertools import permutations

import numpy as np
import pytest
from scipy import signal

from vqbench.scoring import find_best_permutation, find_repeated_estimates
from vqbench_plugins.scores.ratios import compute_si_sdr

RATE = 8000


@pytest.fixture(scope="module")
def speech(demo_speech):
    """40 seconds of three speakers at an RMS of 1."""
    sources = np.stack([np.concatenate(u)[: 40 * RATE] for u in demo_speech.values()])
    return sources / sources.std(axis=1, keepdims=True)


def apply_delay(audio, sample_count):
    return np.roll(np.pad(audio, (0, 16000)), sample_count)[: len(audio)]


def apply_room(audio):
    response = np.random.default_rng(0).normal(size=2400) * np.exp(-np.arange(2400) / 350)
    return signal.fftconvolve(audio, response / np.linalg.norm(response))[: len(audio)]


DISTORTIONS = {
    **{f"delay={n}": lambda x, n=n: apply_delay(x, n) for n in (-300, 7, 40, 160, 900, 6000)},
    "hilbert": lambda x: signal.hilbert(x).imag,
    "high-pass": lambda x: 3 * signal.sosfilt(signal.butter(8, 0.2, "high", output="sos"), x),
    "room": apply_room,
}


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("source_count", [2, 3])
def test_delayed_or_filtered_estimates_are_paired(speech, distortion, source_count):
    references = speech[:source_count, : 3 * RATE]
    # The leakage is not distorted, so SI-SDR alone prefers the wrong reference.
    distorted = np.stack([DISTORTIONS[distortion](reference) for reference in references])
    estimates = distorted + 0.2 * np.roll(references, 1, axis=0)
    for order in (np.arange(source_count), np.roll(np.arange(source_count), 1)):
        assert find_best_permutation(references, estimates[order], RATE) == list(np.argsort(order))


def test_long_delayed_estimates_are_paired_when_speakers_take_turns(speech):
    references = speech[:2].copy()
    references[0, : 25 * RATE] = references[1, 15 * RATE :] = 0
    estimates = np.stack([apply_delay(audio, 333) for audio in references[::-1]]) + 0.1 * references
    assert find_best_permutation(references, estimates, RATE) == [1, 0]


@pytest.mark.parametrize("seed", range(8))
def test_aligned_estimates_get_the_permutation_with_the_best_si_sdr(speech, seed):
    rng = np.random.default_rng(seed)
    references = speech[:, seed * RATE : (seed + 2) * RATE]
    estimates = rng.uniform(0.5, 1, (3, 3)) @ references + rng.normal(0, 1, references.shape)
    expected = max(
        permutations(range(3)),
        key=lambda order: sum(map(compute_si_sdr, references, estimates[list(order)])),
    )
    assert find_best_permutation(references, estimates, RATE) == list(expected)


def test_silent_signals_and_surplus_estimates_are_paired(speech):
    first, second = speech[:2, :RATE]
    silence = np.zeros(RATE)
    assert find_best_permutation(np.stack([first, second]), np.stack([second, silence]), RATE) == [
        1,
        0,
    ]
    assert find_best_permutation(np.stack([silence, second]), np.stack([second, first]), RATE) == [
        1,
        0,
    ]
    assert find_best_permutation(first[None], np.stack([second, first]), RATE) == [1]


def test_repeated_estimates_are_found_at_any_gain(speech):
    first, second = speech[:2, :RATE]
    estimates = np.stack([first, second, -0.3 * first, 0 * first, 0 * first, first + 0.01 * second])
    assert find_repeated_estimates(estimates) == [(0, 2)]
