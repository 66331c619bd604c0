import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqbench import Mixture, Stft
from vqbench_plugins.features.mlt import Mlt

lengths, rates = st.integers(1, 3000), st.sampled_from([8000, 11025, 16000])


@given(
    lengths,
    rates,
    st.sampled_from([(32, 10), (30, 8), (64, 16)]),
    st.integers(1, 4),
    st.sampled_from(["hamming", "hann", "sqrt-hann"]),
)
def test_stft_inverse_reconstructs_audio(sample_count, rate, timing, padding, shape):
    audio = np.random.default_rng(sample_count).normal(size=(2, sample_count))
    stft = Stft.from_milliseconds(rate, *timing, padding, shape)
    np.testing.assert_allclose(stft.inverse(stft(audio), sample_count), audio, atol=1e-10)


@given(lengths, rates)
def test_mlt_reconstructs_audio_and_preserves_energy(sample_count, rate):
    audio = np.random.default_rng(sample_count).normal(size=sample_count)
    vectors = Mlt().encode(audio, rate)
    np.testing.assert_allclose(Mlt().synthesise(vectors, Mixture(audio, rate)), audio, atol=1e-10)
    assert np.sum(vectors**2) == pytest.approx(audio @ audio)


def test_stft_frames_are_centred_on_multiples_of_hop():
    impulse = np.zeros(2000)
    impulse[800] = 1
    assert np.abs(Stft.from_milliseconds(8000, 32, 10)(impulse))[:, 0].argmax() == 10
