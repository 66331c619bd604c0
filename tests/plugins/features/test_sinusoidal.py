import numpy as np
import pytest

from vqbench import Mixture, marginal_information, slepian_bangs
from vqbench_plugins.distances.fisher import Fisher, sinusoid_information
from vqbench_plugins.features.sinusoidal import Sinusoidal
from vqbench_plugins.mixing.models import PowerSum
from vqbench_plugins.scores.ratios import compute_si_sdr

TIME = np.arange(4000) / 8000
TONES = np.cos(2 * np.pi * 250 * TIME + 1) + 0.5 * np.cos(2 * np.pi * 1500 * TIME)


@pytest.mark.parametrize("amplitudes", ["single", "joint"])
def test_encode_recovers_frequencies_and_amplitudes(amplitudes):
    levels, frequencies = np.split(Sinusoidal(amplitudes=amplitudes).encode(TONES, 8000)[30], 2)
    frequencies_hz = frequencies * 8000 / (2 * np.pi)
    low, high = (np.abs(frequencies_hz - expected_hz).argmin() for expected_hz in (250, 1500))
    assert frequencies_hz[[low, high]] == pytest.approx([250, 1500], abs=4)
    assert levels[high] / levels[low] == pytest.approx(0.5, rel=0.02)


def test_synthesis_counts_a_harmonic_once():
    feature = Sinusoidal()
    audio = feature.synthesise(feature.encode(TONES, 8000), Mixture(TONES, 8000))
    assert compute_si_sdr(TONES[300:-300], audio[300:-300]) > 20
    assert audio[300:-300].std() == pytest.approx(TONES.std(), rel=0.05)


def test_powers_add_and_the_stronger_source_gives_the_frequency():
    mixed = Sinusoidal().combine(PowerSum())(
        np.array([3.0, 12, 0.1, 0.2]), np.array([4.0, 5, 0.3, 0.4])
    )
    np.testing.assert_allclose(mixed, [5, 13, 0.3, 0.2])


def test_eq_16_is_slepian_bangs_for_a_real_sinusoid():
    n, amplitude = np.arange(4000), 1.7
    angle = 0.4 + 0.9 * n
    jacobian = np.column_stack(
        [np.cos(angle), -amplitude * np.sin(angle), -amplitude * n * np.sin(angle)]
    )
    exact, block = slepian_bangs(jacobian), sinusoid_information(amplitude, len(n))
    scale = np.sqrt(np.outer(np.diag(block), np.diag(block)))
    np.testing.assert_allclose(exact / scale, block / scale, atol=2e-3)


def test_frequency_weight_is_n_squared_a_squared_over_12():
    amplitude_information, _, frequency_information = marginal_information(
        sinusoid_information(3, 256)
    )
    assert frequency_information / amplitude_information == pytest.approx(256**2 * 9 / 12)
    feature = Sinusoidal(variances="white", cap_hz=None)
    vectors = feature.encode(TONES, 8000)
    information = feature.information(vectors, 8000)
    np.testing.assert_allclose(
        information[:, 50:] / information[:, :50], 256**2 * vectors[:, :50] ** 2 / 12
    )


def test_fisher_quantise_uses_one_codebook_per_sinusoid_and_wraps_angles():
    estimates = np.array([[1, 0.05, 1.0], [1, 3.0, 2.0]])
    codebooks = np.array([[[1, 0.5, 1.0], [1, 6.25, 1.0]], [[1, 3.0, 2.001], [1, 3.0, 2.1]]])
    indices = Fisher(angles=(1, 2)).quantise(
        estimates, codebooks, sinusoid_information(estimates[:, 0], 50)
    )
    assert indices.tolist() == [1, 0]
