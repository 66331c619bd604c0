import json
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

import vqbench
from vqbench import InputError, SourceModel
from vqbench.components.registry import Registry
from vqbench.components.spec import parse_spec
from vqbench.separation.source_model import save_method_model

JOINT_PLUGIN = """
    class Joint:
        def fit_joint(self, trainings):
            lengths = np.array([sum(map(len, training.utterances)) for training in trainings])
            return [{"share": share} for share in lengths / lengths.sum()]

        def separate(self, mixture, models):
            return [model["share"] * mixture.audio for model in models]
"""


@dataclass(frozen=True)
class AudioRecorder:
    """Its model is the audio that it was trained on."""

    gain: float = 1

    def fit(self, training):
        return {"audio": np.concatenate(training.utterances)}

    def separate(self, mixture, models):
        return [self.gain * mixture.audio] * 2


def get_training_audio(audio, **options):
    return vqbench.train(audio, AudioRecorder(), **options).arrays["audio"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mlt/lbg/linear/ls", {}),
        ("mlt/lbg/linear/ls/best-pair/synthesis[codebook_size=4]", {"codebook_size": "4"}),
        (
            "spectrum/lbg/mixmax/ls/best-pair/wiener-mask[power=1][gain=equal]",
            {"gain": "equal", "reconstruction": "wiener-mask[power=1]"},
        ),
        ("max-vq[window_ms=64]", {"decoder": "map-pair"}),
    ],
)
def test_leaderboard_name_is_stored_with_every_parameter(speech, name, expected):
    parameters = vqbench.train(speech[0][:40000], name, codebook_size=2).method.parameters
    assert expected.items() <= parameters.items()
    assert "hop_ms=" in parameters["feature"]


@pytest.mark.parametrize(
    ("method", "file_name", "message"),
    [
        ("radfar-pitch-envelope", "a.npz", "oracle input 'true-pitch'"),
        ("mixture", "a.npz", "learns nothing"),
        ("max-vq", "a.npz", "Too little audio"),
        ("max-vq", "a.wav", "ends in .npz"),
    ],
)
def test_invalid_request_is_refused(speech, tmp_path, method, file_name, message):
    with pytest.raises(InputError, match=message):
        vqbench.train(speech[0][:8000], method, tmp_path / file_name)


@pytest.mark.parametrize("minutes", [0.01, 0.1, 0.4])
def test_train_minutes_is_a_limit_that_is_used(speech, tmp_path, minutes):
    for index in range(2):
        vqbench.write_audio(tmp_path / f"{index}.wav", speech[0][index * 160000 :][:160000], 8000)
    for audio in (tmp_path, speech[0][:320000]):
        seconds = len(get_training_audio(audio, train_minutes=minutes)) / 8000
        assert 0.9 * 60 * minutes < seconds <= 60 * minutes


def test_generated_audio_is_excluded(speech, model_paths, tmp_path):
    vqbench.write_audio(tmp_path / "speaker/clean.wav", speech[0][:80000], 8000)
    vqbench.write_audio(tmp_path / "mix.wav", speech[0][-40000:] + speech[1][-40000:], 8000)
    expected = get_training_audio(tmp_path / "speaker")
    vqbench.separate(tmp_path / "mix.wav", model_paths, tmp_path / "speaker/separated")
    np.testing.assert_array_equal(get_training_audio(tmp_path / "speaker"), expected)


def test_sample_format_channel_and_dc_offset_do_not_change_the_audio(speech, tmp_path):
    samples = np.round(speech[0][:40000] * 16384).astype(np.int16)
    stereo = np.c_[speech[1][:40000], samples / 32768]
    soundfile.write(tmp_path / "stereo.wav", stereo, 8000, "DOUBLE")
    # The order of the utterances depends on a file's digest, so the samples are sorted.
    expected = np.sort(get_training_audio(samples / 32768))
    for audio in (samples, stereo, tmp_path / "stereo.wav", samples / 32768 + 0.03):
        np.testing.assert_allclose(
            np.sort(get_training_audio(audio, channel=2)), expected, atol=1e-5
        )


@pytest.mark.parametrize("content", ["arrays", "header", "text"])
def test_out_replaces_a_model_and_no_other_file(speech, tmp_path, content):
    path, audio = tmp_path / "a.npz", speech[0][:16000]
    for seed in range(2):
        vqbench.train(audio, "max-vq", path, codebook_size=2, seed=seed)
    model = SourceModel.load(path)
    if content == "text":
        path.write_text("measurements")
    else:
        np.savez(path, **{content: json.dumps({"format_version": 1})})
    expected_bytes = path.read_bytes()
    for write_model in (lambda: vqbench.train(audio, "max-vq", path), lambda: model.save(path)):
        with pytest.raises(InputError, match="exists and is not a vqbench model"):
            write_model()
    assert path.read_bytes() == expected_bytes


def test_damaged_and_newer_files_are_refused(model_paths, tmp_path):
    (tmp_path / "truncated.npz").write_bytes(model_paths[0].read_bytes()[:999])
    np.savez(tmp_path / "newer.npz", header=json.dumps({"format_version": 99}))
    np.save(tmp_path / "array.npy", np.zeros(3))
    for name, message in {
        "truncated.npz": "not a vqbench model",
        "array.npy": "not a vqbench model",
        "newer.npz": "Upgrade vqbench",
        "absent.npz": "does not exist",
    }.items():
        with pytest.raises(InputError, match=message):
            SourceModel.load(tmp_path / name)


def test_method_and_score_objects_keep_their_parameters(speech, tmp_path):
    audio = speech[0][:16000] - speech[0][:16000].mean()
    model = vqbench.train(audio, AudioRecorder(gain=0.25))
    estimate, _ = vqbench.separate(audio, [model, model], rate=8000)
    vqbench.write_audio(tmp_path / "reference.wav", audio, 8000)
    vqbench.write_audio(tmp_path / "estimate.wav", estimate, 8000)

    def compute_gain(references, source, estimate):
        return estimate.std() / references.sources[source].std()

    result = vqbench.score(tmp_path / "reference.wav", tmp_path / "estimate.wav", [compute_gain])
    assert result["compute_gain"] == pytest.approx([0.25], abs=1e-3)


def test_model_saved_from_an_experiment_equals_the_trained_one(speech, tmp_path):
    name = "max-vq[codebook_size=4]"
    model = vqbench.train(speech[0][:16000], name, noise=True)
    save_method_model(
        tmp_path / "a.npz",
        Registry(),
        parse_spec(name),
        model.arrays,
        rate=8000,
        seconds=2,
        noise=True,
    )
    loaded = SourceModel.load(tmp_path / "a.npz")
    assert (loaded.method, loaded.digest, loaded.noise) == (model.method, model.digest, True)


def test_joint_method_trains_all_sources_and_needs_their_order(run_command, write_plugin, tmp_path):
    plugin = write_plugin(JOINT_PLUGIN, joint="Joint")
    audio = np.random.default_rng(0).normal(0, 0.1, 64000)
    vqbench.write_audio(tmp_path / "a.wav", audio[:48000], 8000)
    vqbench.write_audio(tmp_path / "b.wav", audio[48000:], 8000)
    arguments = ["train", "a.wav", "b.wav", "--out", "a.npz"]
    joint_flags = ["--method", "joint", "--plugin", plugin]
    assert "trains all its sources together" in run_command(*arguments, *joint_flags)[2]
    assert "trains each source alone" in run_command(*arguments, "--out", "b.npz")[2]
    assert "a different --out" in run_command(*arguments, "--out", "a.npz", *joint_flags)[2]
    assert run_command(*arguments, "--out", "b.npz", *joint_flags)[0] == 0
    estimates = vqbench.separate(audio, ["a.npz", "b.npz"], rate=8000, plugin=plugin)
    assert estimates.std(axis=1) / audio.std() == pytest.approx([0.75, 0.25], abs=0.01)
    with pytest.raises(InputError, match="in the order in which they were trained"):
        vqbench.separate(audio, ["b.npz", "a.npz"], rate=8000, plugin=plugin)
