import numpy as np

from vqbench import Stft
from vqbench_plugins.reconstructions.consistent_wiener import find_nearest_signal
from vqbench_plugins.reconstructions.masks import BinaryMask, WienerMask


def test_masks_divide_each_bin_among_three_sources():
    magnitudes = np.array([[[1, 0, 1]], [[2, 0, 3]], [[2, 0, 0]]], float)
    np.testing.assert_array_equal(
        BinaryMask()(*magnitudes)[:, 0], [[0, 1, 0], [1, 0, 1], [0, 0, 0]]
    )
    expected = [[1 / 9, 1 / 3, 0.1], [4 / 9, 1 / 3, 0.9], [4 / 9, 1 / 3, 0]]
    np.testing.assert_allclose(WienerMask()(*magnitudes)[:, 0], expected, atol=1e-12)


def test_find_nearest_signal_restores_uncertain_bins():
    rng, stft = np.random.default_rng(0), Stft(64, 16, 64, "hann")
    audio = rng.normal(size=2000)
    spectra = stft(audio)
    is_erased = rng.random(spectra.shape) < 0.2
    arguments = stft, spectra * ~is_erased, 1 + 100.0 * is_erased, len(audio)
    inverse_error, consistent_error = (
        np.var(find_nearest_signal(*arguments, iterations) - audio) for iterations in (0, 20)
    )
    assert consistent_error < inverse_error / 10
