import numpy as np
import pytest

from vqbench import tags
from vqbench.methods.invocation import build_method_input
from vqbench.methods.multi_source import separate_sources, uses_one_versus_rest
from vqbench.scoring import find_best_permutation

TONES_HZ = (300, 1500, 900, 2500)


def run_separation(method, sources, models, shared_model=False, **options):
    mixture = build_method_input(method, sources, 8000, 0, shared_model=shared_model)
    return separate_sources(method, mixture, models, **options)


def test_two_sources_need_one_call(tone_filter, make_tones, make_models):
    separation = run_separation(tone_filter, make_tones(300, 900), make_models(300, 900))
    np.testing.assert_allclose(separation.estimates, make_tones(300, 900), atol=1e-5)
    assert (separation.ordered, len(tone_filter.calls)) == (True, 1)


def test_multi_source_method_is_called_directly(make_tones):
    class Copy:
        max_sources = None

        def separate(self, mixture, models):
            return [mixture.audio] * mixture.source_count

    sources = make_tones(*TONES_HZ)
    assert not uses_one_versus_rest(Copy(), 4)
    estimates = run_separation(Copy(), sources, ()).estimates
    np.testing.assert_allclose(estimates, [sources.sum(axis=0)] * 4, atol=1e-5)


@pytest.mark.parametrize("source_count", [3, 4])
@pytest.mark.parametrize("method_name", ["tone_filter", "capable_tone_filter"])
def test_two_source_method_separates_more(
    request, make_tones, make_models, method_name, source_count
):
    tones_hz = TONES_HZ[:source_count]
    method = request.getfixturevalue(method_name)
    separation = run_separation(method, make_tones(*tones_hz), make_models(*tones_hz))
    assert separation.ordered
    interior = slice(600, -600)
    expected = make_tones(*tones_hz)[:, interior]
    np.testing.assert_allclose(separation.estimates[:, interior], expected, atol=0.02)


def test_rest_models_are_used_before_each_pair_is_refined(tone_filter, make_tones, make_models):
    sources = make_tones(300, 1500, 900)
    separation = run_separation(
        tone_filter,
        sources,
        make_models(300, 1500, 900),
        speaker_count=2,
        rest_models=make_models([1501, 901], [301, 901]),
    )
    assert tone_filter.calls[:2] == [[[300], [1501, 901]], [[1500], [301, 901]]]
    assert tone_filter.calls[2:] == [[[300], [1500]], [[300], [900]], [[1500], [900]]]
    np.testing.assert_allclose(separation.estimates, sources, atol=1e-5)


def test_cancellation_corrects_a_poor_rest_model(tone_filter, make_tones, make_models):
    sources = make_tones(300, 1500, 900)
    # The first rest model lacks 900 Hz, so the first estimate includes the third source.
    rest_models = make_models([1600], [300, 900], [300, 1500])
    estimates = run_separation(
        tone_filter, sources, make_models(300, 1500, 900), rest_models=rest_models
    ).estimates
    assert abs(estimates[0] @ sources[2]) < 0.3 * sources[2] @ sources[2]


def test_jointly_trained_pairs_are_never_recombined(tone_filter, make_tones, make_models):
    sources = make_tones(300, 1500, 900)
    pairs_hz = [[[300], [1500, 900]], [[1500], [300, 900]], [[900], [300, 1500]]]
    pair_models = [make_models(*pair) for pair in pairs_hz]
    estimates = run_separation(tone_filter, sources, (), pair_models=pair_models).estimates
    assert tone_filter.calls == pairs_hz
    np.testing.assert_allclose(estimates, sources, atol=1e-5)


def test_oracle_inputs_are_reduced_to_source_and_rest(make_tones):
    class Oracle:
        needs = (tags.CLEAN_SOURCES, tags.TRUE_LEVELS)

        def separate(self, mixture, models):
            np.testing.assert_allclose(mixture.levels, mixture.sources.std(axis=1))
            return mixture.sources

    sources = make_tones(*TONES_HZ) * [[1], [2], [3], [4]]
    separation = run_separation(Oracle(), sources, ())
    assert separation.ordered
    np.testing.assert_allclose(separation.estimates, sources, atol=1e-5)


class PeakExtractor:
    """Splits off the strongest tone, or the tone of the second model if that is a noise's."""

    def separate(self, mixture, models):
        spectrum = np.fft.rfft(mixture.audio)
        is_noise_split = len(models) == 2 and not mixture.shared_model
        peak_hz = models[1]["hz"][0] if is_noise_split else np.abs(spectrum).argmax()
        mask = np.arange(len(spectrum)) == peak_hz
        return np.fft.irfft(spectrum * [~mask, mask])


@pytest.mark.parametrize("model_hz", [(), (0, 0, 0), (0, 0, 900)])
def test_indistinguishable_speakers_are_split_recursively(make_tones, make_models, model_hz):
    sources = make_tones(300, 1500, 900) * [[1.2], [1.1], [1]]
    speaker_count = 2 if any(model_hz) else 3
    separation = run_separation(
        PeakExtractor(),
        sources,
        make_models(*model_hz),
        bool(model_hz),
        speaker_count=speaker_count,
    )
    permutation = find_best_permutation(sources, separation.estimates)
    assert not separation.ordered
    assert permutation[speaker_count:] == [2][: 3 - speaker_count]
    np.testing.assert_allclose(separation.estimates[permutation], sources, atol=1e-5)
