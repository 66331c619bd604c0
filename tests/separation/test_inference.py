import shutil

import numpy as np
import pytest
import soundfile

import vqbench
from vqbench import InputError, SourceModel
from vqbench_plugins.scores.ratios import compute_si_sdr


def format_model_flags(paths):
    return [argument for path in paths for argument in ("--model", path)]


def compute_mean_improvement(sources, estimates):
    mixture = sources.sum(axis=0)
    pairs = zip(sources, estimates, strict=True)
    return np.mean(
        [compute_si_sdr(s, estimate) - compute_si_sdr(s, mixture) for s, estimate in pairs]
    )


def test_long_loud_stereo_file_keeps_rate_length_and_alignment(
    speech, model_paths, run_command, tmp_path
):
    sources = np.stack(
        [vqbench.resample(a[-200000:] / a.std(), 8000, 44100)[:-3] for a in speech[:2]]
    )
    mixture = sources.sum(axis=0) + np.random.default_rng(0).normal(0, 0.01, sources.shape[1])
    (tmp_path / "in/day").mkdir(parents=True)
    soundfile.write(tmp_path / "in/day/x.y.wav", np.c_[mixture, mixture], 44100, "FLOAT")
    assert (
        run_command("separate", "in", *format_model_flags(model_paths[:2]), "--out", "out")[0] == 0
    )
    (first, rate), (second, _) = (
        soundfile.read(tmp_path / f"out/s{n}/day/x.y.wav") for n in (1, 2)
    )
    assert rate == 44100
    assert np.abs(first).max() > 1
    np.testing.assert_allclose(first + second, mixture - mixture.mean(), atol=1e-3)
    for indices in np.array_split(np.arange(len(mixture)), 5):
        assert compute_mean_improvement(sources[:, indices], [first[indices], second[indices]]) > 2


@pytest.mark.parametrize("sample_count", [1, 100, 8000, 80001])
def test_estimates_of_any_length_sum_to_the_input(speech, model_paths, sample_count):
    for audio in (speech[0][4000:][:sample_count], np.zeros(sample_count)):
        estimates = vqbench.separate(audio, model_paths[:2], rate=8000)
        np.testing.assert_allclose(estimates.sum(axis=0), audio - audio.mean(), atol=1e-5)


@pytest.mark.parametrize("dc_offset", [0.02, -0.4])
def test_dc_offset_has_no_effect(held_out_sources, model_paths, tmp_path, dc_offset):
    mixture = np.pad(held_out_sources[:2].sum(axis=0), (0, 120000))
    expected = vqbench.separate(mixture, model_paths[:2], rate=8000)
    soundfile.write(tmp_path / "offset.wav", mixture + dc_offset, 8000, "DOUBLE")
    paths = vqbench.separate(tmp_path / "offset.wav", model_paths[:2], tmp_path / "out")
    np.testing.assert_allclose([soundfile.read(path)[0] for path in paths], expected, atol=1e-6)


@pytest.mark.parametrize(("dtype", "scale", "centre"), [(np.int16, 32768, 0), (np.uint8, 128, 128)])
def test_integer_array_is_scaled_like_its_file(held_out_sources, model_paths, dtype, scale, centre):
    steps = np.round(held_out_sources[:2].sum(axis=0) * scale)
    np.testing.assert_allclose(
        vqbench.separate((steps + centre).astype(dtype), model_paths[:2], rate=8000),
        vqbench.separate(steps / scale, model_paths[:2], rate=8000),
    )


def test_opposed_channels_give_their_signal_and_different_ones_need_a_choice(
    held_out_sources, model_paths, run_command, tmp_path
):
    mixture = held_out_sources[:2].sum(axis=0)
    expected = vqbench.separate(mixture, model_paths[:2], rate=8000)
    opposed = vqbench.separate(np.c_[mixture, -mixture], model_paths[:2], rate=8000)
    np.testing.assert_allclose(opposed, expected, atol=1e-6)
    soundfile.write(tmp_path / "stereo.wav", np.c_[held_out_sources[2], mixture], 8000, "DOUBLE")
    arguments = ["separate", "stereo.wav", *format_model_flags(model_paths[:2]), "--out", "out"]
    exit_code, _, stderr = run_command(*arguments)
    assert (exit_code, "--channel" in stderr) == (2, True)
    assert run_command(*arguments, "--channel", 2)[0] == 0
    np.testing.assert_allclose(
        soundfile.read(tmp_path / "out/s1/stereo.wav")[0], expected[0], atol=1e-6
    )


def test_default_method_separates_after_command_line_training(
    speech, held_out_sources, run_command, tmp_path
):
    for name, audio in zip("ab", speech, strict=False):
        vqbench.write_audio(tmp_path / name / "long.wav", audio[:320000], 8000)
        assert run_command("train", name, "--codebook-size", 32, "--out", f"{name}.npz")[0] == 0
    sources = held_out_sources[:2]
    estimates = vqbench.separate(sources.sum(axis=0), ["a.npz", "b.npz"], rate=8000)
    assert compute_mean_improvement(sources, estimates) > 4


def test_three_models_give_three_outputs_and_a_rerun_removes_the_third(
    held_out_sources, model_paths, tmp_path
):
    vqbench.write_audio(tmp_path / "mix.wav", held_out_sources.sum(axis=0), 8000)
    paths = vqbench.separate(tmp_path / "mix.wav", model_paths, tmp_path)
    assert paths == [tmp_path / f"s{number}/mix.wav" for number in (1, 2, 3)]
    assert compute_mean_improvement(held_out_sources, [soundfile.read(p)[0] for p in paths]) > 2
    vqbench.separate(tmp_path / "mix.wav", model_paths[:2], tmp_path)
    assert [path.exists() for path in paths] == [True, True, False]


def test_num_speakers_identifies_and_prints_the_active_models(
    held_out_sources, model_paths, run_command, tmp_path
):
    mixture = held_out_sources[1:].sum(axis=0)
    vqbench.write_audio(tmp_path / "mix.wav", mixture, 8000)
    exit_code, stdout, _ = run_command(
        "separate", "mix.wav", *format_model_flags(model_paths), "--num-speakers", 2, "--out", "out"
    )
    assert exit_code == 0
    assert f"mix.wav: s1 = {model_paths[1]}, s2 = {model_paths[2]}" in stdout
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["s1", "s2"]
    expected = vqbench.separate(mixture, model_paths[1:], rate=8000)[1]
    assert compute_si_sdr(expected, soundfile.read(tmp_path / "out/s2/mix.wav")[0]) > 30


def test_identification_covers_speakers_who_take_turns(speech, model_paths):
    recording = np.concatenate([speech[2][-300000:], np.zeros(400000), speech[0][-100000:]])
    assert vqbench.identify(recording, model_paths, 2, rate=8000) == [0, 2]
    assert vqbench.identify(speech[1][-30000:], model_paths, 1, rate=8000) == [1]


def test_noise_model_is_always_active_and_keeps_its_position(held_out_sources, model_paths):
    rng, method = np.random.default_rng(0), SourceModel.load(model_paths[0]).name
    noise_model = vqbench.train(rng.normal(0, 0.1, 40000), method, noise=True)
    sources = np.stack([rng.normal(0, 0.03, 24000), held_out_sources[1]])
    mixture, models = sources.sum(axis=0), [noise_model, *model_paths]
    assert vqbench.identify(mixture, models, 1, rate=8000) == [0, 2]
    estimates = vqbench.separate(mixture, models, rate=8000, num_speakers=1)
    assert compute_mean_improvement(sources, estimates) > 4


def test_method_is_told_whether_the_model_is_shared(speech, tmp_path):
    class SharedFlag:
        def fit(self, training):
            return {"seed": np.array(training.seed)}

        def separate(self, mixture, models):
            return [mixture.audio * mixture.shared_model] * 2

    audio = speech[0][:16000]
    first = vqbench.train(audio, SharedFlag(), tmp_path / "a.npz")
    second = vqbench.train(audio, SharedFlag(), seed=1)
    copied_path = shutil.copy(tmp_path / "a.npz", tmp_path / "copy.npz")
    assert not vqbench.separate(audio, [first, second], rate=8000).any()
    assert vqbench.separate(
        audio, [tmp_path / "a.npz", copied_path], rate=8000, method=SharedFlag
    ).any()


@pytest.mark.parametrize(
    ("model_indices", "num_speakers", "message"),
    [
        ([0], None, "Two models or more"),
        ([0, 1], 3, "only 2 models are of speakers"),
        ([0, 1], 0, "num_speakers must be at least 1"),
        ([0, 0, 1], None, "given more than once"),
        ([0, 0, 0], 2, "given more than once"),
        ([0] * 9, None, "the maximum is 8"),
    ],
)
def test_invalid_model_count_is_refused(model_paths, model_indices, num_speakers, message):
    models = [model_paths[index] for index in model_indices]
    with pytest.raises(InputError, match=message):
        vqbench.separate(np.ones(800), models, rate=8000, num_speakers=num_speakers)


def test_mismatched_models_are_refused(speech, model_paths):
    audio, model = speech[0][:40000], SourceModel.load(model_paths[0])
    with pytest.raises(InputError, match="rate is 8000 in model 1 and 16000 in model 2"):
        vqbench.separate(
            audio, [model, vqbench.train(audio, model.name, rate=16000, codebook_size=4)], rate=8000
        )
    with pytest.raises(InputError, match=f"method is {model.name} in model 1 and wiener"):
        vqbench.separate(audio, [model, vqbench.train(audio, "wiener", codebook_size=4)], rate=8000)


def test_output_replaces_only_an_earlier_output(speech, model_paths, tmp_path):
    for name in ("s1/a.wav", "x/b.wav", "y/b.wav", "s3/b.wav"):
        vqbench.write_audio(tmp_path / name, speech[0][:800], 8000)
    for names in (["s1"], ["x", "y"]):
        with pytest.raises(InputError, match="would replace"):
            vqbench.separate([tmp_path / name for name in names], model_paths[:2], tmp_path)
    for _ in range(2):
        vqbench.separate(tmp_path / "x", model_paths[:2], tmp_path)
    assert (tmp_path / "s3/b.wav").exists()
    vqbench.write_audio(tmp_path / "s2/b.wav", speech[0][:800], 8000)
    with pytest.raises(InputError, match="not an earlier output"):
        vqbench.separate(tmp_path / "x", model_paths[:2], tmp_path)


@pytest.mark.parametrize("out", ["file", "file/below"])
def test_output_directory_that_is_a_file_is_refused(
    speech, model_paths, run_command, tmp_path, out
):
    (tmp_path / "file").touch()
    vqbench.write_audio(tmp_path / "a.wav", speech[0][:8000], 8000)
    for arguments in [
        ("separate", "a.wav", *format_model_flags(model_paths[:2]), "--out", out),
        ("train", "a.wav", "--out", f"{out}/model.npz"),
        ("export", "--out", out),
        ("reproduce", "fisher-monte-carlo[trials=2]", "--out", out),
    ]:
        exit_code, _, stderr = run_command(*arguments)
        assert exit_code == 2
        assert "file is a file" in stderr
    assert run_command("new-plugin", out)[0] == 2


def test_whole_floats_are_accepted_and_wrong_types_are_named(speech, model_paths, tmp_path):
    audio, models = speech[0][:16000], model_paths[:2]
    np.testing.assert_array_equal(
        vqbench.separate(audio, models, rate=8e3, jobs=1.0),
        vqbench.separate(audio, models, rate=np.int64(8000)),
    )
    vqbench.train(audio, "max-vq", tmp_path / "a.npz", rate=8e3, codebook_size=2.0, seed=1.0)
    assert repr(SourceModel.load(tmp_path / "a.npz").rate) == "8000"
    for message, call in [
        ("rate must be an integer", lambda: vqbench.separate(audio, models, rate=8000.5)),
        ("needs its sample rate", lambda: vqbench.separate(audio, models)),
        ("out= is for files", lambda: vqbench.separate(audio, models, tmp_path, rate=8000)),
        ("one NumPy array", lambda: vqbench.separate(list(audio), models, rate=8000)),
        ("A model must be", lambda: vqbench.separate(audio, [audio, audio], rate=8000)),
        ("path or a NumPy array", lambda: vqbench.train(list(audio))),
        ("takes audio files", lambda: vqbench.score([audio], [audio])),
        ("takes audio files", lambda: vqbench.score("a.wav", "b.wav", mixture=audio)),
    ]:
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.parametrize("command", ["train", "separate", "score", "inspect"])
def test_every_command_reports_a_plugin_fault(
    speech, model_paths, run_command, write_plugin, tmp_path, command
):
    vqbench.write_audio(tmp_path / "a.wav", speech[0][:16000], 8000)
    plugin = write_plugin("class Duplicate: pass", "scores", file="conflict.py", snr="Duplicate")
    arguments = {
        "train": ["a.wav", "--method", "max-vq", "--codebook-size", 2, "--out", "a.npz"],
        "separate": ["a.wav", *format_model_flags(model_paths[:2]), "--out", "out"],
        "score": ["--reference", "a.wav", "--estimate", "a.wav", "--score", "snr"],
        "inspect": [model_paths[0], "--out", "out"],
    }[command]
    assert "conflict.py" in run_command(command, *arguments, "--plugin", plugin)[2]
