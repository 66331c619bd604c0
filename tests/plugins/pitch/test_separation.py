import shutil

import numpy as np
import pytest

import vqbench
from vqbench import Mixture, Training, tags
from vqbench_plugins.methods.nmf import Nmf
from vqbench_plugins.methods.pitch_envelope import PitchEnvelopeBlind

METHODS = pytest.mark.parametrize(
    "method", [PitchEnvelopeBlind(codebook_size=8), Nmf(codebook_size=32)], ids=["blind", "nmf"]
)


def compute_snr_db(sources, estimates):
    return 10 * np.log10(np.sum(sources**2, axis=1) / np.sum((sources - estimates) ** 2, axis=1))


@pytest.fixture(scope="module", params=[8000, 16000])
def speakers(request, synthesise_voice):
    """The rate, two speakers' training audio with a short clip and a pause, and test sources."""
    rate, trainings, sources = request.param, [], []
    for hz, formant in ((110, 900), (205, 500)):
        sweep = synthesise_voice(hz * np.geomspace(0.85, 1.2, rate), rate, formant)
        clips = [sweep, sweep[: rate // 10], np.pad(sweep[::-1], rate // 4)]
        trainings.append(Training.from_utterances(clips, rate))
        sources.append(
            synthesise_voice(
                hz * (1 + np.sin(np.arange(rate) * hz / rate / 30) / 12), rate, formant
            )
        )
    return rate, trainings, np.array(sources)


@METHODS
def test_outputs_are_in_model_order_at_any_level(method, speakers):
    rate, trainings, sources = speakers
    models, audio = [method.fit(training) for training in trainings], sources.sum(axis=0)
    scores = compute_snr_db(sources, method.separate(Mixture(audio, rate), models))
    assert scores.min() > 8
    assert (
        compute_snr_db(sources[::-1], method.separate(Mixture(audio, rate), models[::-1])).min() > 8
    )
    for scale in (0.01, 10):
        scaled = method.separate(Mixture(scale * audio, rate), models) / scale
        np.testing.assert_allclose(compute_snr_db(sources, scaled), scores, atol=0.01)


@METHODS
@pytest.mark.filterwarnings("error")
def test_silent_input_gives_silent_outputs(method, speakers):
    rate, trainings, sources = speakers
    models = [method.fit(training) for training in trainings]
    for audio in (np.zeros(1), np.zeros(rate), np.pad(sources[0], (rate // 2, 0))):
        for pair in (models, models[:1] * 2):
            estimates = method.separate(Mixture(audio, rate, shared_model=pair is not models), pair)
            np.testing.assert_allclose(estimates.sum(axis=0), audio, atol=1e-5)
            np.testing.assert_allclose(estimates[:, : rate // 4], 0, atol=1e-8)


@METHODS
def test_speech_is_separated_from_noise(method, speakers):
    rate, trainings, sources = speakers
    noise = np.random.default_rng(0).normal(size=(2, rate))
    models = [
        method.fit(trainings[1]),
        method.fit(Training.from_utterances(noise[:1], rate, noise=True)),
    ]
    estimates = method.separate(Mixture(sources[1] + noise[1], rate), models)
    assert compute_snr_db(sources[1:], estimates[:1]) > 7


def test_blind_method_is_oracle_only_with_oracle_gains():
    assert not tags.is_oracle(PitchEnvelopeBlind())
    assert tags.is_oracle(PitchEnvelopeBlind(gain="oracle"))


def test_unknown_real_speakers_are_separated(shared_directory, tmp_path):
    for speaker in ("7859", "163", "3947", "118", "1088", "7367"):
        (directory := tmp_path / "corpus" / speaker).mkdir(parents=True)
        for path in sorted((shared_directory / "speech" / "librispeech" / speaker).glob("*.flac"))[
            :5
        ]:
            shutil.copy(path, directory)
    table = vqbench.run(
        tmp_path / "corpus",
        method=["radfar-pitch-envelope", "pitch-envelope-blind"],
        scenario=["independent"],
        pairs=["7859:163", "3947:118"],
        mixtures=2,
        codebook_size=32,
        score=["snr", "si-sdr"],
        jobs=1,
        out=tmp_path / "out",
    ).leaderboard.set_index("method")
    oracle, blind = table.loc["radfar-pitch-envelope"], table.loc["pitch-envelope-blind"]
    assert oracle["oracle"] and oracle["snr"] > 5.5
    assert not blind["oracle"] and blind["si_sdri"] > 4
