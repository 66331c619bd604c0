import numpy as np
import pytest

import vqbench
from vqbench import InputError, Unscorable
from vqbench_plugins.scores.pesq import Pesq, split_segments

pytest.importorskip("pesq", reason="needs the pesq extra")


def test_pesq_matches_published_values(shared_directory):
    directory = shared_directory / "reference" / "pesq-stoi"
    paths = directory / "speech.wav", directory / "speech_bab_0dB.wav"
    narrow_band, wide_band = vqbench.score(*paths, "pesq"), vqbench.score(*paths, "pesq[mode=wb]")
    assert narrow_band["pesq"] + wide_band["pesq"] == pytest.approx([1.6072, 1.0832], abs=1e-4)
    assert narrow_band["pesq_raw"] == wide_band["pesq_raw"] == pytest.approx([1.969], abs=1e-3)


def test_pesq_refuses_short_audio(references, make_single_reference):
    speech = references.sources[0, 3000:4500]
    with pytest.raises(Unscorable, match="at least"):
        Pesq()(make_single_reference(speech), 0, speech)


def test_wide_band_pesq_refuses_8_khz(references):
    with pytest.raises(InputError, match="16000"):
        Pesq("wb")(references, 0, references.mixture)


def test_pesq_scores_more_than_50_utterances(references, make_single_reference):
    utterance = np.pad(references.sources[0, 3000:5800], (0, 2200))
    clean = np.tile(utterance, 60)
    noisy = clean + np.random.default_rng(0).normal(0, 0.01, len(clean))
    expected = Pesq()(make_single_reference(clean[:120000]), 0, noisy[:120000])
    assert Pesq()(make_single_reference(clean), 0, noisy) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(("pause_start", "noise_rms"), [(0, 0), (6, 0), (6, 1e-5), (12, 0)])
def test_pesq_counts_interference_in_a_long_pause(
    demo_speech, make_single_reference, pause_start, noise_rms
):
    speech, interference = (np.concatenate(u)[: 30 * 8000] for u in list(demo_speech.values())[:2])
    is_pause = np.zeros(len(speech), bool)
    is_pause[pause_start * 8000 : (pause_start + 18) * 8000] = True
    reference = np.where(
        is_pause, np.random.default_rng(0).normal(0, noise_rms, len(speech)), speech
    )
    references = make_single_reference(reference)
    assert Pesq()(references, 0, reference + interference * is_pause)[0] < 3.3


def test_silent_estimate_in_a_long_pause_is_a_perfect_copy(demo_speech, make_single_reference):
    reference = np.concatenate(demo_speech["cori"])[: 31 * 8000]
    reference[4 * 8000 : 27 * 8000] = 0
    assert Pesq()(make_single_reference(reference), 0, reference)[0] > 4.5


@pytest.mark.parametrize("seconds", [20.01, 30, 45.03, 61])
def test_segments_cover_every_sample_and_stay_within_20_seconds(seconds):
    sample_indices = np.arange(round(seconds * 8000))
    reference = np.sin(sample_indices) * (sample_indices % 200000 < 50000)
    segments = [indices for _, indices in split_segments(reference, sample_indices, 8000)]
    assert max(map(len, segments)) <= 20 * 8000
    np.testing.assert_array_equal(np.unique(np.concatenate(segments)), sample_indices)
