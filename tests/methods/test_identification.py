import numpy as np
import pytest

from vqbench import PluginError
from vqbench.methods.identification import (
    can_identify,
    identify_speakers,
    rank_candidates,
    separate_closed_set,
    separate_target,
)
from vqbench.methods.invocation import build_method_input


@pytest.mark.parametrize(
    ("speakers_hz", "noise_hz"),
    [((900, 300), ()), ((300, 900, 2100), ()), ((2100,), (3000,)), ((300, 1500), (3000,))],
)
def test_closed_set_identifies_and_separates(
    capable_tone_filter, make_tones, make_models, speakers_hz, noise_hz
):
    candidates_hz = (300, 600, 900, 1500, 2100)
    mixture = build_method_input(capable_tone_filter, make_tones(*speakers_hz, *noise_hz), 8000, 0)
    separation = separate_closed_set(
        capable_tone_filter,
        mixture,
        make_models(*candidates_hz),
        len(speakers_hz),
        noise_model=make_models(noise_hz)[0] if noise_hz else None,
    )
    identified_hz = [candidates_hz[index] for index in separation.identified]
    assert sorted(identified_hz) == sorted(speakers_hz)
    assert not separation.ordered
    np.testing.assert_allclose(
        separation.estimates, make_tones(*identified_hz, *noise_hz), atol=1e-5
    )


def test_target_is_the_mean_over_the_three_nearest_backgrounds(
    capable_tone_filter, make_tones, make_models
):
    sources = make_tones(1000, 1400)
    mixture = build_method_input(capable_tone_filter, sources, 8000, 0)
    backgrounds = make_models(3500, 1900, 1450, 200, 1300)
    separation = separate_target(capable_tone_filter, mixture, *make_models(1000), backgrounds)
    assert capable_tone_filter.calls == [[[1000], [1450]], [[1000], [1300]], [[1000], [1900]]]
    # Against 1900 Hz, the target's model is the nearer one to the interferer.
    expected = [sources[0] + sources[1] / 3, 2 * sources[1] / 3]
    np.testing.assert_allclose(separation.estimates, expected, atol=1e-5)
    assert separation.ordered


@pytest.mark.parametrize("others_hz", [(), (1400,), (1400, 1500)])
def test_target_is_extracted_with_a_pooled_model_and_noise(
    tone_filter, make_tones, make_models, others_hz
):
    sources = make_tones(1000, *others_hz, 300)
    target, pooled, noise = make_models(1000, 1450, 300)
    mixture = build_method_input(tone_filter, sources, 8000, 0)
    estimates = separate_target(tone_filter, mixture, target, [pooled], noise_model=noise).estimates
    expected = np.stack([sources[0], sources[1:].sum(axis=0)])
    np.testing.assert_allclose(estimates[:, 600:-600], expected[:, 600:-600], atol=0.02)


def test_invalid_ranking_is_a_plugin_error(tone_filter, make_tones, make_models):
    mixture = build_method_input(tone_filter, make_tones(300, 900), 8000, 0)
    assert not can_identify(tone_filter)
    with pytest.raises(PluginError, match="no rank_models"):
        separate_closed_set(tone_filter, mixture, make_models(300, 600, 900), 2)
    tone_filter.rank_models = lambda *_: [0, 0, 1]
    with pytest.raises(PluginError, match="each index from 0 to 2 once"):
        separate_closed_set(tone_filter, mixture, make_models(300, 600, 900), 2)


def test_noise_is_removed_before_the_final_ranking(capable_tone_filter, make_tones, make_models):
    # The noise's model does not list its second tone, which the first candidate matches exactly.
    sources = np.stack([make_tones(300)[0], make_tones(900)[0], make_tones(3000, 3100).sum(axis=0)])
    mixture = build_method_input(capable_tone_filter, sources, 8000, 0)
    candidates, noise_models = make_models(300, 3100, 910), make_models(3000)
    assert set(rank_candidates(capable_tone_filter, mixture, candidates, noise_models)[:2]) == {
        0,
        1,
    }
    assert identify_speakers(capable_tone_filter, mixture, candidates, noise_models) == [0, 2]
