import numpy as np
import pytest
from scipy.signal import firwin, lfilter

from vqbench import Codebook, Mixture, SpectralFeature, Training, expand
from vqbench.codebooks.combination import build_method
from vqbench.components.registry import Registry
from vqbench.components.spec import parse_spec
from vqbench_plugins.decoders.equalise import (
    DB_PER_NEPER,
    MIN_CUTOFF_MISMATCH_DB,
    Equalise,
    accumulate_statistics,
    estimate_cutoff_response,
    filter_codebook,
)
from vqbench_plugins.decoders.factor_analysis import DEGREES_OF_FREEDOM, PairModel
from vqbench_plugins.decoders.posterior import Posterior

RATE = 8000
SPEAKERS = ("cori", "ljspeech")
FILTER_TAPS = ([1, -0.8], [1, 0.8])  # opposite spectral tilts of 19 dB


def build_small_method(text):
    return build_method(Registry(), parse_spec(text)).method


def train_models(method, demo_speech):
    return [
        method.fit(Training.from_utterances(demo_speech[speaker][:24], RATE))
        for speaker in SPEAKERS
    ]


def make_sources(demo_speech, filter_taps):
    sources = np.stack(
        [
            lfilter(taps, 1, np.concatenate(demo_speech[speaker][-4:])[: 4 * RATE])
            for speaker, taps in zip(SPEAKERS, filter_taps, strict=True)
        ]
    )
    return sources / sources.std(axis=1, keepdims=True)


def compute_snr_db(method, models, sources):
    errors = sources - method.separate(Mixture(sources.sum(axis=0), RATE), models)
    return -10 * np.log10(np.mean(errors**2))


def test_equalise_improves_separation_of_filtered_sources(demo_speech):
    template = "factorial-hmm[codebook_size=32,factors=7,smooth_db=12,ripple_db=15,passes={}]"
    unadapted, adapted = (build_small_method(template.format(passes)) for passes in (0, 3))
    models, sources = train_models(adapted, demo_speech), make_sources(demo_speech, FILTER_TAPS)
    unadapted_snr_db = compute_snr_db(unadapted, models, sources)
    assert compute_snr_db(adapted, models, sources) > unadapted_snr_db + 0.5


@pytest.mark.parametrize("name", ["factorial-hmm", "radfar-log-spectrum"])
def test_adapt_models_estimates_tilt_and_leaves_inputs_unchanged(name, demo_speech):
    method = build_small_method(f"{name}[codebook_size=32,decoder=equalise,gain=equal]")
    models = train_models(method, demo_speech)
    sources = make_sources(demo_speech, [FILTER_TAPS[0]] * 2)
    original_vectors = models[0]["vectors"].copy()
    search = method.prepare(Mixture(sources.sum(axis=0), RATE), models).search
    adapted_models = Equalise(smooth_db=5).adapt_models(search, models, Posterior()(search, models))
    feature = method.feature
    adapted, original = (
        np.log(expand(np.stack([model["vectors"][0] for model in pair]), feature.exponent))
        for pair in (adapted_models, models)
    )
    response = np.mean(adapted - original, axis=0)
    low_bands, *_, high_bands, _ = np.array_split(response, 8)
    assert high_bands.mean() > low_bands.mean() + 0.15
    assert np.isfinite(compute_snr_db(method, models, sources))
    np.testing.assert_array_equal(models[0]["vectors"], original_vectors)


@pytest.mark.parametrize("exponent", [0, 0.5, 2])
def test_filter_codebook_multiplies_magnitudes(exponent):
    feature = type("Compressed", (SpectralFeature,), {"exponent": exponent})()
    vectors = np.random.default_rng(0).uniform(0.5, 2, (4, 3))
    codebook = Codebook(vectors, variances=vectors, loadings=vectors[:, None])
    response = np.array([0.5, 1, 3])
    filtered = filter_codebook(codebook, np.log(response), exponent)
    expected = feature.magnitudes(vectors, RATE) * response
    np.testing.assert_allclose(feature.magnitudes(filtered.vectors, RATE), expected, rtol=1e-5)


def test_energy_in_band_that_training_lacks_does_not_break_separation(demo_speech):
    method = build_small_method("factorial-hmm[codebook_size=32,factors=7,ripple_db=17]")
    models = train_models(method, demo_speech)
    sources = make_sources(demo_speech, [[1], [1]])
    # The demo speech was resampled, so it has no energy at the Nyquist frequency.
    sources[0] += 0.03 * (-1.0) ** np.arange(sources.shape[1])
    assert compute_snr_db(method, models, sources) > 4  # The mixture itself has 0 dB.


def test_statistics_match_dense_generalised_least_squares(demo_speech):
    method = build_small_method("factorial-hmm[codebook_size=8,factors=3,gain=equal]")
    models, sources = train_models(method, demo_speech), make_sources(demo_speech, FILTER_TAPS)
    search = method.prepare(Mixture(sources.sum(axis=0)[:RATE], RATE), models).search
    decoding, pair_model = Posterior(pairs=1)(search, models), PairModel(search.context, models)
    expected_gradient = expected_precision = 0
    all_cells = np.hstack([decoding.first, 8 + decoding.second])
    for frame, cells in zip(search.context.observation.frames, all_cells, strict=True):
        means = np.float64(pair_model.means[cells])
        mixed, *slopes, mixing_variance = search.context.mixing.linearize(*means)
        slopes, error = np.array(slopes), frame - mixed
        loadings = np.hstack(pair_model.loadings[cells] * slopes[..., None])
        noise = np.sum(slopes**2 * pair_model.noise_variances[cells], axis=0) + mixing_variance
        inverse = np.linalg.inv(loadings @ loadings.T + np.diag(noise + pair_model.noise_floors))
        jacobian = np.hstack(list(map(np.diag, method.feature.exponent * slopes * means)))
        form = error @ inverse @ error
        weight = min(1, (len(frame) + DEGREES_OF_FREEDOM) / (form + DEGREES_OF_FREEDOM))
        expected_gradient += weight * jacobian.T @ inverse @ error
        expected_precision += weight * jacobian.T @ inverse @ jacobian
    gradient, precision = accumulate_statistics(search.context, models, decoding)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(precision, expected_precision, rtol=0.01, atol=0.01)

    # Without enough evidence for a filter, the chain does not search again.
    assert Equalise(min_evidence=10_000).adapt_models(search, models, decoding) is models


def test_adapted_split_codebook_is_reconstructed_from_its_entries(demo_speech):
    method = build_small_method(
        "sinusoidal-fisher[codebook_size=8,decoder=best-pair+equalise[min_evidence=0,smooth_db=20]]"
    )
    models, sources = train_models(method, demo_speech), make_sources(demo_speech, FILTER_TAPS)
    decoding = method.trace(Mixture(sources.sum(axis=0)[:RATE], RATE), models).decoding
    assert len(np.unique(decoding.vectors[0, :, 0], axis=0)) > 8


@pytest.mark.parametrize("noise_level", [0, 0.1])
def test_cutoff_response_detects_only_energy_that_training_lacks(demo_speech, noise_level):
    method = build_small_method("factorial-hmm[codebook_size=16,factors=1,gain=equal]")
    taps = firwin(255, 3750, window=("kaiser", 12), fs=RATE)
    speech = {name: [np.convolve(x, taps) for x in demo_speech[name]] for name in SPEAKERS}
    models, audio = train_models(method, speech), make_sources(speech, [[1], [1]]).sum(axis=0)
    audio += noise_level * np.random.default_rng(0).normal(size=len(audio))
    search = method.prepare(Mixture(audio, RATE), models).search
    response_db = DB_PER_NEPER * estimate_cutoff_response(search.context, models)
    assert not response_db[:95].any()
    assert (np.abs(response_db).max() > MIN_CUTOFF_MISMATCH_DB) == bool(noise_level)
    if noise_level:
        adapted = Equalise().adapt_models(search, models, Posterior()(search, models))
        assert np.abs(estimate_cutoff_response(search.context, adapted)).max() < 0.1
