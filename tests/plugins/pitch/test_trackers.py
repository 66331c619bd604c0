import itertools

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import logsumexp

from vqbench import Stft
from vqbench_plugins.pitch import assignment, kernels, timbre, two_speakers
from vqbench_plugins.pitch.single_speaker import track_pitch
from vqbench_plugins.pitch.two_speakers import track_two_pitches


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("end_pitches", [(70, 90), (110, 160), (380, 240)])
def test_track_pitch_follows_a_sweep_and_a_pause(synthesise_voice, rate, end_pitches):
    pitch = np.geomspace(*end_pitches, rate)
    pitch[int(0.4 * rate) : int(0.6 * rate)] = 0
    estimate = track_pitch(1e-3 * synthesise_voice(pitch, rate), rate)
    steady_frames = np.r_[4:36, 64:96]
    np.testing.assert_allclose(
        estimate[steady_frames], pitch[:: rate // 100][steady_frames], rtol=0.01
    )
    assert not estimate[44:56].any()


@pytest.mark.parametrize("tracker", [track_pitch, track_two_pitches])
@pytest.mark.parametrize("sample_count", [1, 800, 8000])
def test_silence_is_unvoiced(tracker, sample_count):
    assert not tracker(np.zeros(sample_count), 8000).any()


@pytest.mark.parametrize("tracker", [track_pitch, track_two_pitches])
def test_noise_is_unvoiced(tracker):
    assert np.mean(tracker(np.random.default_rng(0).normal(size=16000), 8000) > 0) < 0.1


@pytest.mark.parametrize("rate", [8000, 16000])
def test_track_two_pitches_keeps_the_order_across_pauses_and_blocks(
    synthesise_voice, rate, monkeypatch
):
    monkeypatch.setattr(two_speakers, "BLOCK_FRAME_COUNT", 25)
    pitch = np.geomspace([240, 95], [205, 98], 80 * rate * 16 // 1000).T
    hop = rate * 16 // 1000
    pitch[0, 20 * hop : 36 * hop] = pitch[1, 48 * hop : 64 * hop] = 0
    mixture = synthesise_voice(pitch[0], rate) + synthesise_voice(pitch[1], rate, 900)
    steady_frames = np.r_[3:17, 24:33, 39:45, 52:61, 67:77]
    expected = pitch[:, ::hop][:, steady_frames]
    np.testing.assert_allclose(
        track_two_pitches(mixture, rate)[:, steady_frames], expected, rtol=0.02
    )
    low_first = track_two_pitches(mixture, rate, np.log2([100, 220]))
    np.testing.assert_allclose(low_first[::-1, steady_frames], expected, rtol=0.02)
    assert not track_two_pitches(mixture, rate, [7.6, 0])[1].any()


def test_pair_fit_is_non_negative_least_squares():
    rng = np.random.default_rng(0)
    combs, frame = rng.normal(size=(6, 12)), rng.normal(size=12)
    combs /= np.linalg.norm(combs, axis=1, keepdims=True)
    explained = np.zeros((1, 6, 6), np.float32)
    overlaps = np.float32(np.clip(combs @ combs.T, -0.99, 0.99))
    kernels.add_explained_energies(np.float32(combs @ frame)[None, None], overlaps[None], explained)
    for pair in itertools.permutations(range(6), 2):
        expected = frame @ frame - nnls(combs[list(pair)].T, frame)[1] ** 2
        assert explained[0][pair] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_decode_pair_path_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    scores, costs = rng.random((4, 3, 3), np.float32), rng.random((3, 3), np.float32) / 2
    costs[0, 2] = np.inf

    def score_path(path):
        path = np.reshape(path, (2, 4))
        return scores[range(4), *path].sum() - costs[path[:, 1:], path[:, :-1]].sum()

    best = max(map(score_path, itertools.product(range(3), repeat=8)))
    assert score_path(kernels.decode_pair_path(scores.copy(), costs)) == pytest.approx(best)


def test_order_probability_sums_over_all_orders_and_hypotheses():
    rng = np.random.default_rng(0)
    scores, odds, priors = rng.normal(size=(5, 2, 3)), rng.normal(size=4), rng.normal(size=3)
    paths = np.array(list(itertools.product((0, 1), repeat=5)))
    log_weights = logsumexp(scores[range(5), paths].sum(axis=1) + priors, axis=1)
    weights = np.exp(log_weights + np.abs(np.diff(paths)) @ odds)
    expected = weights @ (paths == 0) / weights.sum()
    np.testing.assert_allclose(assignment.run_forward_backward(scores, odds, priors), expected)


def test_order_probability_is_constant_over_a_contour():
    pitch, evidence = np.zeros((2, 50)), np.zeros(50)
    pitch[0, :20] = pitch[0, 30:] = 150
    evidence[:5], evidence[45:] = 3, -3
    probability = assignment.estimate_order_probability(
        pitch, np.log2([150, 150]).tolist(), evidence
    )
    assert probability[:20].min() > 0.75
    assert probability[30:].max() < 0.25


def test_timbre_overrides_the_order_from_pitch(synthesise_voice):
    """Speakers alternate in track 1. Speaker 1 is the higher in all but the last two turns."""
    turns, audio, pitch = [200, 120, 210, 125, 190, 115, 145, 165], [], np.zeros((2, 257))
    for turn, hz in enumerate(turns):
        audio.append(
            np.pad(synthesise_voice(np.full(3072, hz), 8000, 1500 if turn % 2 else 500), (0, 1024))
        )
        pitch[0, 32 * turn : 32 * turn + 24] = hz
    powers = np.abs(Stft.from_milliseconds(8000, 64, 16, shape="hann")(np.concatenate(audio))) ** 2
    by_pitch = assignment.estimate_order_probability(pitch, None, np.zeros(257))
    by_timbre = timbre.estimate_order_from_timbre(
        powers, np.ones_like(powers), pitch, np.eye(24), 8000
    )
    assert list(by_pitch[12::32] > 0.5) == [True, False] * 3 + [False, True]
    np.testing.assert_allclose(by_timbre[12::32], [1, 0] * 4, atol=0.05)
