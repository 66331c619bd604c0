from functools import cache

import numpy as np
import pytest
import soundfile

from vqbench import InputError, Mixture, Training, resample
from vqbench.codebooks.combination import build_method
from vqbench.codebooks.migration import upgrade_model
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec

RATE = 8000
PITCHES_HZ = (120, 205)
REGISTRY = Registry()


def build_factorial_hmm(**parameters):
    texts = {key: str(value) for key, value in ({"codebook_size": 24} | parameters).items()}
    return build_method(REGISTRY, Spec("factorial-hmm", texts)).method


def synthesise_speech(pitch_hz, seconds, seed):
    """Return syllables of gliding harmonics, separated by digital silence, at an RMS of 1."""
    rng, time = np.random.default_rng(seed), np.arange(RATE // 4) / RATE
    syllables = []
    for _ in range(4 * seconds):
        phase = 2 * np.pi * pitch_hz * time * (rng.uniform(0.9, 1.1) + rng.normal(0, 0.1) * time)
        tone = sum(rng.uniform(0.5, 1) / k * np.sin(k * phase) for k in range(1, 12))
        syllables += [tone * np.hanning(len(time)), np.zeros(rng.integers(600))]
    audio = np.concatenate(syllables)[: seconds * RATE]
    return audio / audio.std()


def compute_mean_si_sdr(estimates, sources):
    targets = sources * (np.vecdot(estimates, sources) / np.vecdot(sources, sources))[:, None]
    return np.mean(10 * np.log10(targets.var(axis=1) / (estimates - targets).var(axis=1)))


def measure_improvement(method, sources, models, rate=RATE):
    mixture = Mixture(sources.sum(axis=0), rate, levels=sources.std(axis=1))
    estimates = method.separate(mixture, models)
    np.testing.assert_allclose(estimates.sum(axis=0), mixture.audio, atol=1e-4)
    unprocessed = np.stack([mixture.audio] * 2)
    return compute_mean_si_sdr(estimates, sources) - compute_mean_si_sdr(unprocessed, sources)


@cache
def train_models(training, rate=RATE):
    speech = (resample(synthesise_speech(hz, 15, seed=1), RATE, rate) for hz in PITCHES_HZ)
    return [training.fit(Training.from_utterances([audio], rate)) for audio in speech]


@pytest.fixture(scope="module")
def method():
    return build_factorial_hmm(factors=5)


@pytest.fixture(scope="module")
def models(method):
    return train_models(method.trained_by)


@pytest.fixture(scope="module")
def sources():
    return np.stack([synthesise_speech(120, 2, seed=2), synthesise_speech(205, 2, seed=3)])


def test_score_is_independent_of_mixture_level(method, models, sources):
    scores = [measure_improvement(method, level * sources, models) for level in (1, 0.01, 10)]
    assert min(scores) > 12
    assert np.ptp(scores) < 0.05


@pytest.mark.parametrize("gain", [2, 0.5])
def test_estimated_gains_score_like_oracle_gains(method, models, sources, gain):
    sources, oracle = sources * [[gain], [1]], build_factorial_hmm(factors=5, gain="oracle")
    oracle_score = measure_improvement(oracle, sources, models)
    assert measure_improvement(method, sources, models) > oracle_score - 0.5
    assert (oracle.needs, method.needs) == ({"true-levels"}, set())


@pytest.mark.parametrize(
    "parameters",
    [
        {"factors": 0},
        {"factors": 5, "speed_change": 0},
        {"factors": 5, "window_ms": 48},
        {"factors": 5, "whitening": 0},
        {"factors": 5, "transitions": False},
        {"factors": 5, "shortlist": 4},
        {"factors": 5, "rescored": 0},
        {"factors": 5, "adaptation": 0},
        {"factors": 5, "consistency": 0},
        {"factors": 5, "mixing": "mixmax"},
        {"factors": 5, "distance": "likelihood"},
        {"factors": 5, "reconstruction": "binary-mask"},
        {"factors": 5, "feature": "log-spectrum[window_ms=64,hop_ms=32,padding=1]"},
        {"trainer": "lbg"},
        {"trainer": "gmm"},
    ],
    ids=str,
)
def test_each_parameter_and_slot_changes_result(method, models, sources, parameters):
    variant = build_factorial_hmm(**parameters)
    score = measure_improvement(variant, sources, train_models(variant.trained_by))
    assert score > 8
    assert score != pytest.approx(measure_improvement(method, sources, models), abs=1e-4)


def test_separates_at_16_khz(method, sources):
    sources = np.stack([resample(source, RATE, 16000) for source in sources])
    assert measure_improvement(method, sources, train_models(method.trained_by, 16000), 16000) > 12


def test_noise_model_may_be_smaller_than_speaker_model(method, models, sources):
    noise = np.random.default_rng(0).normal(size=(2, sources.shape[1]))
    training = Training.from_utterances([noise[0]], RATE, noise=True)
    noise_model = build_factorial_hmm(codebook_size=4, factors=5).fit(training)
    sources = np.stack([sources[0], noise[1]])
    assert measure_improvement(method, sources, [models[0], noise_model]) > 6


def test_shared_model_keeps_each_speaker_in_one_output(sources):
    method = build_factorial_hmm(codebook_size=48, factors=5)
    model = method.fit(
        Training.from_utterances([synthesise_speech(hz, 15, seed=1) for hz in PITCHES_HZ], RATE)
    )
    estimates = method.separate(Mixture(sources.sum(axis=0), RATE, shared_model=True), [model] * 2)
    assert max(compute_mean_si_sdr(x, sources) for x in (estimates, estimates[::-1])) > 10


@pytest.mark.parametrize("sample_count", [1, 100, 8000])
@pytest.mark.parametrize("shared_model", [False, True])
def test_digital_silence_gives_silent_estimates(method, models, sample_count, shared_model):
    mixture = Mixture(np.zeros(sample_count), RATE, shared_model=shared_model)
    estimates = method.separate(mixture, [models[0]] * 2 if shared_model else models)
    np.testing.assert_array_equal(estimates, np.zeros((2, sample_count)))


def test_single_speaker_stays_in_one_output(method, models, sources):
    assert method.separate(Mixture(sources[1], RATE), models)[0].var() < 1e-3


def test_mostly_silent_training_audio_gives_finite_estimates(method, models, sources):
    model = method.fit(Training.from_utterances([np.pad(sources[0, 900:1100], 8000)], RATE))
    estimates = method.separate(Mixture(sources.sum(axis=0), RATE), [model, models[1]])
    assert np.isfinite(estimates).all()


def test_only_training_parameters_change_trained_by():
    default = build_factorial_hmm().trained_by
    assert build_factorial_hmm(rescored=0, whitening=0, gain="equal").trained_by == default
    assert build_factorial_hmm(factors=3).trained_by != default


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"whitening": 2}, "whitening"),
        ({"shortlist": 10**6}, "shortlist"),
        ({"sharpness": 0}, "sharpness"),
        ({"codebook_size": 5000}, "4096"),
        ({"context": 1}, "context"),
    ],
)
def test_invalid_parameter_is_rejected(parameters, message):
    with pytest.raises(InputError, match=message):
        build_factorial_hmm(**parameters)


@pytest.mark.parametrize("context", [0, 1, 2])
def test_format_1_patches_convert_to_their_centre_frame(models, context):
    expected = models[0]

    def create_patches(array):
        return np.concatenate([*[0 * array] * context, array, *[0 * array] * context], axis=-1)

    residual_variances = 1.1 * expected["variances"] - np.square(expected["loadings"]).sum(axis=1)
    stored = {
        "vectors": 0 * expected["vectors"],
        "sketch": expected["coarse_vectors"],
        "spreads": expected["distortions"],
        "means": create_patches(expected["vectors"]),
        "loadings": create_patches(expected["loadings"]),
        "variances": create_patches(residual_variances),
    }
    spec, arrays = upgrade_model(REGISTRY, Spec("factorial-hmm", {"context": str(context)}), stored)
    assert not build_method(REGISTRY, spec).unmet_needs
    for name, array in arrays.items():
        np.testing.assert_allclose(array, expected[name], rtol=1e-4)


def test_adaptation_and_consistency_improve_score_on_real_speech(shared_directory):
    method, models, test_audio = build_factorial_hmm(codebook_size=64), [], []
    for speaker in ("1088", "7367"):
        files = sorted((shared_directory / "speech/librispeech" / speaker).glob("*.flac"))
        audio = [soundfile.read(file)[0] for file in files[:14]]
        models.append(method.fit(Training.from_utterances(audio[:9], RATE)))
        test_audio.append([x[: 2 * RATE] / x[: 2 * RATE].std() for x in audio[9:]])
    full_score, ablated_score = (
        np.mean([measure_improvement(variant, x, models) for x in np.stack(test_audio, axis=1)])
        for variant in (method, build_factorial_hmm(codebook_size=64, adaptation=0, consistency=0))
    )
    assert full_score > max(8, ablated_score + 0.5)
