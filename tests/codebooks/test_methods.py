"""Every trained built-in method, and the slot mechanism, on the demo speakers."""

from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

import numpy as np
import pytest
from scipy.fft import dct, idct

from vqbench import Decoding, InputError, Mixture, PluginError, SpectralFeature, Training, tags
from vqbench.codebooks.combination import build_method
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec, parse_spec
from vqbench.methods import invocation
from vqbench.protocols import get_training_delegate, has_ordered_outputs
from vqbench_plugins.reconstructions.masks import WienerMask
from vqbench_plugins.scores.ratios import compute_si_sdr

RATE = 8000
REGISTRY = Registry()
TRAINED_METHODS = [
    name
    for name in REGISTRY.entries["method"]
    if invocation.is_trainable(build_method(REGISTRY, Spec(name)).method)
]


def build_instance(text, registry=REGISTRY):
    spec = parse_spec(text)
    return build_method(registry, Spec(spec.name, {"codebook_size": "32"} | spec.parameters))


@pytest.fixture(scope="module")
def trainings(demo_speech):
    return [Training.from_utterances(utterances[:20], RATE) for utterances in demo_speech.values()]


@pytest.fixture(scope="module")
def train_method(trainings):
    """Return a function from a method's text to the method and the first speakers' models."""
    fit_speaker = cache(lambda delegate, index: delegate.fit(trainings[index]))

    def train_method(text, speaker_count=2):
        method = build_instance(text).method
        return method, [fit_speaker(get_training_delegate(method), i) for i in range(speaker_count)]

    return train_method


@pytest.fixture(scope="module")
def sources(demo_speech):
    audio = np.stack([np.concatenate(x[-4:])[:20000] for x in demo_speech.values()])
    return 0.05 * audio / audio.std(axis=1, keepdims=True)


def separate_sources(method, sources, models):
    mixture = invocation.build_method_input(method, sources, RATE, 0)
    return invocation.separate_mixture(method, mixture, models).astype(float)


def measure_si_sdr(method, sources, models):
    return np.mean(list(map(compute_si_sdr, sources, separate_sources(method, sources, models))))


@pytest.mark.parametrize("name", TRAINED_METHODS)
def test_method_is_independent_of_level_and_finite_on_silence(name, train_method, sources):
    method, models = train_method(name)
    scores = [measure_si_sdr(method, scale * sources[:2], models) for scale in (1, 0.01, 10)]
    assert scores[0] > (-8 if name == "radfar-mlt" else 0.5)
    assert np.ptp(scores) < 0.1
    for audio in (np.zeros((2, 4000)), sources[:2, 4000:4100]):
        assert np.isfinite(separate_sources(method, audio, models)).all()


@pytest.mark.parametrize("ssr_db", [-9, 9])
def test_estimated_gains_match_true_ratio(ssr_db, train_method, sources):
    method, models = train_method("stft-vq[codebook_size=64]")
    mixture = Mixture(10 ** (ssr_db / 20) * sources[0] + sources[1], RATE)
    first, second = method.trace(mixture, models).gains
    assert 20 * np.log10(first / second) == pytest.approx(ssr_db, abs=4.6)


@pytest.mark.parametrize("name", ["stft-vq", "max-vq", "sinusoidal-fisher", "factorial-hmm"])
def test_shared_model_gives_equal_gains(name, train_method, sources):
    method, (model,) = train_method(name, 1)
    mixture = Mixture(sources[0] + sources[1], RATE, shared_model=True)
    np.testing.assert_array_equal(method.trace(mixture, [model, model]).gains, [1, 1])


def test_method_receives_only_declared_oracle_inputs():
    texts = "max-vq", "max-vq[gain=oracle]", "radfar-pitch-envelope", "max-vq[decoder=oracle-index]"
    methods = [build_instance(text).method for text in texts]
    mixtures = [invocation.build_method_input(m, np.ones((2, 9)), RATE, 0) for m in methods]
    assert [mixture.sources is not None for mixture in mixtures] == [False, False, True, True]
    assert [mixture.levels is not None for mixture in mixtures] == [False, True, False, False]
    assert list(map(tags.is_oracle, methods)) == [False, True, True, True]


def test_output_order_depends_on_method_and_shared_model():
    trained, oracle = (build_method(REGISTRY, Spec(x)).method for x in ("nmf", "ideal-wiener"))
    untrained = object()
    assert [has_ordered_outputs(m) for m in (trained, oracle, untrained)] == [True, True, False]
    assert [has_ordered_outputs(m, shared_model=True) for m in (trained, oracle)] == [False, True]


@pytest.mark.parametrize("name", ["radfar-log-spectrum", "radfar-mlt", "sinusoidal-fisher"])
def test_decoder_chain_improves_papers_methods(name, train_method, sources):
    baseline, chained = (
        measure_si_sdr(method, sources[:2], models)
        for method, models in map(train_method, [name, f"{name}[decoder=hmm+rescore+hmm+adapt]"])
    )
    assert chained > baseline + 0.3


def test_oracle_index_selects_each_clean_sources_nearest_codevector(train_method, sources):
    method, models = train_method("stft-vq[decoder=oracle-index]")
    pair = sources[:2] * [[3], [1]]
    path = method.trace(invocation.build_method_input(method, pair, RATE, 0), models).path
    for source, model, indices in zip(pair, models, path.T, strict=True):
        frames = method.feature.encode(source / np.sqrt(np.mean(source**2)), RATE)
        errors = np.square(frames[:, None] - model["vectors"]).sum(axis=-1)
        np.testing.assert_allclose(errors[range(len(frames)), indices], errors.min(1), atol=1e-2)


@pytest.mark.parametrize(
    ("text", "absent_slots"),
    [
        ("max-vq[decoder=oracle-index]", {"mixing", "distance"}),
        ("wiener[decoder=oracle-index]", {"mixing"}),  # Its distance defines the cells.
        ("max-vq[decoder=oracle-index+adapt]", set()),
    ],
)
def test_slots_omit_components_without_effect(text, absent_slots):
    assert build_instance("max-vq").slots.keys() - build_instance(text).slots.keys() == absent_slots


def test_undeclared_decoder_that_ignores_search_fails(train_method, sources):
    def decode_first_pair(search, models):
        indices = np.zeros((len(search.frames), 1), int)
        return Decoding(indices, indices, indices + 1.0)

    method, models = train_method("max-vq")
    with pytest.raises(PluginError, match="uses_search = False"):
        separate_sources(replace(method, decoder=decode_first_pair), sources[:2], models)


def test_chain_rejects_later_decoder_without_refine():
    with pytest.raises(InputError, match="best-pair has no method `refine`"):
        build_instance("max-vq[decoder=hmm+best-pair]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("max-vq", 32), ("sinusoidal-ls", 256), ("max-vq[trainer=residual-vq,stages=3]", 512)],
)
def test_codevector_count_covers_all_stages(text, expected):
    assert build_instance(text).codevector_count == expected


def test_multi_stage_codebook_above_maximum_size_is_rejected():
    with pytest.raises(InputError, match="16384, not 65536"):
        build_instance("max-vq[trainer=residual-vq,stages=3,codebook_size=4096]")


def test_expanded_spec_builds_equal_method():
    instance = build_instance("factorial-hmm[window_ms=48,rescored=7]")
    spec = instance.expand_spec(Spec("factorial-hmm"))
    assert build_method(REGISTRY, spec).method == instance.method


def test_decoders_share_codebook_training(train_method, trainings):
    method, (expected,) = train_method("max-vq[decoder=hmm]", 1)
    base_method, base_models = train_method("max-vq[decoder=best-pair]", 1)
    assert method.trained_by == build_instance("max-vq[decoder=hmm,sharpness=3]").method.trained_by
    assert method.trained_by.base_training == base_method.trained_by
    np.testing.assert_equal(method.trained_by.extend_models(trainings[:1], base_models), [expected])


def test_shared_preparation_gives_same_estimates(train_method, sources):
    mixture = Mixture(sources[0] + sources[1], RATE)
    first_method, first_models = train_method("max-vq[decoder=best-pair]")
    prepared = first_method.prepare(mixture, first_models)
    for parameters in ("decoder=best-pair", "decoder=hmm", "", "decoder=hmm,sharpness=3"):
        method, models = train_method(f"max-vq[{parameters}]")
        assert method.search_key == first_method.search_key
        expected = method.separate(mixture, models)
        np.testing.assert_array_equal(method.finish(prepared, models), expected)
    assert prepared.search.usage.reused_seconds > 0


def test_trace_masks_reproduce_estimates(train_method, sources):
    method, models = train_method("max-vq[decoder=best-pair]")
    mixture = Mixture(sources[0] + sources[1], RATE)
    trace = method.trace(mixture, models)
    masked = trace.stft.inverse(trace.masks * trace.stft(mixture.audio), len(mixture.audio))
    np.testing.assert_allclose(
        [masked, trace.estimates], [method.separate(mixture, models)] * 2, atol=1e-9
    )
    expected_costs = method.prepare(mixture, models).search.best().costs[:, 0]
    np.testing.assert_allclose(trace.frame_costs, expected_costs)


def test_fit_joint_of_a_slot_receives_both_sources(train_method, trainings, sources):
    class ProportionalMask(WienerMask):
        def fit_joint(self, trainings, models, method):
            counts = np.array([len(training.utterances) for training in trainings])
            return [{"share": share} for share in counts / counts.sum()]

        def filter_mixture(self, masks, stft, mixture, models):
            return [model["share"] * mixture.audio for model in models]

    method = replace(train_method("wiener")[0], reconstruction=ProportionalMask())
    shorter = replace(trainings[1], utterances=trainings[1].utterances[:5])
    models = invocation.fit_joint_models(method, [trainings[0], shorter])
    expected = np.outer([0.8, 0.2], sources[0] + sources[1])
    np.testing.assert_allclose(separate_sources(method, sources[:2], models), expected, atol=1e-6)


@dataclass(frozen=True)
class Cepstrum(SpectralFeature):
    provides: ClassVar = {"cepstrum"}
    exponent = 0

    def encode(self, audio, rate):
        return dct(super().encode(audio, rate), norm="ortho")

    def magnitudes(self, vectors, rate):
        return np.exp(idct(vectors, norm="ortho"))

    def candidates(self, vectors, gain):
        return dct(np.log(gain * self.magnitudes(vectors, RATE)), norm="ortho")


@dataclass(frozen=True)
class CepstralMaximum:
    needs: ClassVar = {"cepstrum"}

    def __call__(self, first, second):
        return dct(np.maximum(idct(first, norm="ortho"), idct(second, norm="ortho")), norm="ortho")


def test_cepstral_feature_works_with_masks_but_not_with_mixmax(trainings, sources):
    registry = Registry()
    registry.add("feature", "cepstrum", Cepstrum)
    registry.add("mixing", "cepstral-maximum", CepstralMaximum)
    unmet = build_instance("radfar-log-spectrum[feature=cepstrum]", registry).unmet_needs
    assert unmet == ["mixing mixmax needs magnitude"]
    text = "radfar-log-spectrum[feature=cepstrum,mixing=cepstral-maximum]"
    instance = build_instance(text, registry)
    assert not instance.unmet_needs
    assert (
        measure_si_sdr(instance.method, sources[:2], list(map(instance.method.fit, trainings[:2])))
        > 1
    )


@pytest.mark.parametrize("name", ["factorial-hmm", "stft-vq", "nmf", "pitch-envelope-blind"])
def test_rank_models_identifies_active_speakers(name, train_method, sources):
    method, models = train_method(name, 3)
    for first, second in ((0, 1), (1, 2)):
        mixture = Mixture(sources[first] + sources[second], RATE)
        assert set(method.rank_models(mixture, models)[:2]) == {first, second}
        assert method.rank_models(mixture, models, known=[models[first]])[0] == second


@pytest.mark.parametrize("name", ["factorial-hmm", "wiener", "sinusoidal-ls", "nmf"])
def test_combined_model_separates_one_speaker_from_two(name, train_method, sources):
    method, models = train_method(name, 3)
    pair = np.stack([sources[1], sources[0] + sources[2]])
    estimates = separate_sources(
        method, pair, [models[1], method.combine_models(models[::2], RATE)]
    )
    assert compute_si_sdr(pair[0], estimates[0]) > compute_si_sdr(pair[0], pair.sum(axis=0)) + 1.5


def test_nmf_separates_three_sources(train_method, sources):
    method, models = train_method("nmf", 3)
    unprocessed = build_method(REGISTRY, Spec("mixture")).method
    assert measure_si_sdr(method, sources, models) > measure_si_sdr(unprocessed, sources, []) + 3
