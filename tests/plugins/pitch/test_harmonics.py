import numpy as np
import pytest
from scipy.special import logsumexp

from vqbench import Mixture, Stft
from vqbench_plugins.features.pitch_envelope import PitchEnvelope
from vqbench_plugins.features.spectra import LogSpectrum
from vqbench_plugins.pitch.envelope_search import LIKELIHOOD_EXPONENT, estimate_envelopes
from vqbench_plugins.pitch.harmonics import compute_excitation, compute_seevoc_envelopes


def test_seevoc_interpolates_peaks_that_deviate_from_the_harmonics():
    peaks, heights = [9, 21, 33, 45, 57], [3, 5, 1, 4, 2]
    levels = np.zeros((1, 60))
    levels[0, peaks], levels[0, 24] = heights, 4.5  # a side lobe, too near a peak to count
    expected = np.interp(np.arange(60), peaks, heights)
    np.testing.assert_allclose(
        compute_seevoc_envelopes(levels, np.array([200.0]), 20)[0], expected, atol=1e-6
    )
    np.testing.assert_allclose(
        compute_seevoc_envelopes(levels, np.array([0.0]), 10)[0], expected, atol=1e-6
    )


def test_excitation_peaks_at_the_harmonics():
    comb = compute_excitation(
        np.array([250.0]), Stft.from_milliseconds(8000, 32, 10, 2), 8000, 0.05
    )[0]
    np.testing.assert_allclose(comb[16::16], 1)
    np.testing.assert_allclose(comb[[0, *range(8, 257, 16)]], 0.05)


@pytest.mark.parametrize("rate", [8000, 16000])
def test_envelope_plus_excitation_rebuilds_the_spectrum(synthesise_voice, rate):
    sources = np.stack([synthesise_voice(np.full(rate // 2, hz), rate) for hz in (213.0, 147.0)])
    feature = PitchEnvelope()
    offsets = feature.observe(Mixture(sources.sum(axis=0), rate, sources=sources)).offsets
    for source, offset in zip(sources, offsets, strict=True):
        spectrum = np.exp(LogSpectrum().encode(source, rate))[5:-5]
        rebuilt = np.exp(feature.encode(source, rate) + offset)[5:-5]
        assert np.linalg.norm(rebuilt - spectrum) < 0.15 * np.linalg.norm(spectrum)


@pytest.mark.parametrize(("sizes", "noise"), [((5, 32), 1), ((200, 7), 0.01), ((90, 130), 0.01)])
def test_envelope_posterior_matches_the_sum_over_all_pairs(sizes, noise):
    rng = np.random.default_rng(0)
    codebooks = [1 + rng.random((size, 60), np.float32) for size in sizes]
    priors = [np.float32(rng.normal(size=(4, size))) for size in sizes]
    excitations = rng.random((2, 4, 60), np.float32)
    first, second = (
        codebook * source_excitations[:, None]
        for codebook, source_excitations in zip(codebooks, excitations, strict=True)
    )
    mixed = np.maximum(first[:, :, None], second[:, None])
    frames = mixed[:, 3, 4] + noise * rng.random((4, 60), np.float32)
    errors = np.square(frames[:, None, None] - mixed).sum(axis=3)
    scores = (
        priors[0][:, :, None] + priors[1][:, None] - LIKELIHOOD_EXPONENT * np.log(errors + 1e-6)
    )
    total = logsumexp(scores, axis=(1, 2))
    weights = np.exp(scores - total[:, None, None])

    envelopes, evidence = estimate_envelopes(frames, codebooks, excitations, priors)
    np.testing.assert_allclose(evidence, total, rtol=1e-3)
    np.testing.assert_allclose(envelopes[0], weights.sum(axis=2) @ codebooks[0], rtol=1e-3)
    np.testing.assert_allclose(envelopes[1], weights.sum(axis=1) @ codebooks[1], rtol=1e-3)
