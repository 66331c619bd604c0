import json
from pathlib import Path

import numpy as np
import pytest

import vqbench
from vqbench import InputError

TONES_HZ = ((300, 900), (1800, 3000))
RELEASED_MODELS = Path(__file__).parents[1] / "formats" / "models-1"


def make_tone_sequence(frequencies_hz, seconds=(3, 1)):
    """The first tone, and then the second."""
    times = [np.arange(round(duration * 8000)) / 8000 for duration in seconds]
    return 0.1 * np.sin(2 * np.pi * np.concatenate(list(map(np.multiply, frequencies_hz, times))))


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    paths = [directory / "low.npz", directory / "high.npz"]
    for frequencies_hz, path in zip(TONES_HZ, paths, strict=True):
        vqbench.train(make_tone_sequence(frequencies_hz), "max-vq", path, codebook_size=2)
    return paths


def get_peak_frequencies(codebook):
    return codebook.spectra_db.argmax(axis=1) * 4000 / (codebook.spectra_db.shape[1] - 1)


def test_codebook_arrays_describe_the_training_audio(model_paths):
    (codebook,) = vqbench.inspect(model_paths[0]).codebooks
    order = np.argsort(get_peak_frequencies(codebook))
    assert get_peak_frequencies(codebook)[order] == pytest.approx(TONES_HZ[0], abs=16)
    assert codebook.usage[order] == pytest.approx([0.75, 0.25], abs=0.02)
    assert codebook.compute_statistics()["perplexity"] == pytest.approx(1.755, abs=0.04)


def test_audio_measures_usage_distortion_and_transitions(model_paths):
    stored = vqbench.inspect(model_paths[0]).codebooks[0]
    measured = vqbench.inspect(model_paths[0], audio=make_tone_sequence(TONES_HZ[0])).codebooks[0]
    np.testing.assert_allclose(measured.usage, stored.usage)
    np.testing.assert_allclose(measured.distortions, stored.distortions, rtol=1e-3)
    assert np.diag(measured.transitions) == pytest.approx([1, 1], abs=0.02)
    other_audio = make_tone_sequence(TONES_HZ[0], seconds=(1, 4))
    other_usage = vqbench.inspect(model_paths[0], audio=other_audio).codebooks[0].usage
    assert other_usage[stored.usage.argmax()] == pytest.approx(0.2, abs=0.02)


def test_decoding_follows_the_tones_of_the_selected_interval(model_paths):
    sources = [make_tone_sequence(TONES_HZ[0], (1, 2)), make_tone_sequence(TONES_HZ[1], (2, 1))]
    inspection = vqbench.inspect(model_paths, mixture=sum(sources), rate=8000, start=0.5, seconds=2)
    decoding = inspection.decoding
    assert decoding.frame_times[[0, -1]] == pytest.approx([0.5, 2.5], abs=0.02)
    for time, expected_hz in {0.75: (300, 1800), 1.5: (900, 1800), 2.25: (900, 3000)}.items():
        frame = np.searchsorted(decoding.frame_times, time)
        cells = zip(inspection.codebooks, decoding.path[frame], strict=True)
        decoded_hz = [get_peak_frequencies(codebook)[cell] for codebook, cell in cells]
        assert decoded_hz == pytest.approx(expected_hz, abs=16)
        bins = np.round(np.array(expected_hz) / 4000 * (decoding.masks.shape[2] - 1)).astype(int)
        np.testing.assert_allclose(decoding.masks[:, frame, bins], np.eye(2))


@pytest.mark.parametrize("method", ["factorial-hmm", "radfar-mlt", "sinusoidal-fisher"])
def test_figures_are_drawn_for_other_codebook_methods(method, demo_speech):
    paths = [RELEASED_MODELS / f"{method}.{speaker}.npz" for speaker in ("cori", "john")]
    utterances = [demo_speech[speaker][0][:8000] for speaker in ("cori", "john")]
    inspection = vqbench.inspect(paths, mixture=sum(utterances), rate=8000, audio=utterances)
    assert len(inspection.figure_names) == 9
    image = inspection.plot(f"{method}.cori-codevectors").axes[0].images[0]
    assert image.get_array().shape[1] == 8
    assert len(inspection.plot("decoding").axes[3].lines) == 2


def test_command_writes_figures_arrays_and_statistics(model_paths, run_command, tmp_path):
    vqbench.write_audio(tmp_path / "mix.wav", sum(map(make_tone_sequence, TONES_HZ)), 8000)
    exit_code, stdout, _ = run_command(
        "inspect", *model_paths, "--mixture", "mix.wav", "--out", "out"
    )
    assert (exit_code, "low: size 2" in stdout) == (0, True)
    assert json.loads((tmp_path / "out/high-statistics.json").read_text())["used_cells"] == 2
    assert np.load(tmp_path / "out/decoding-arrays.npz")["path"].shape[1] == 2
    assert {"decoding", "low-codevectors"} < {path.stem for path in tmp_path.glob("out/*.png")}


def test_saving_removes_stale_figures_and_keeps_a_users_file(model_paths, monkeypatch, tmp_path):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path, **__: path.touch())
    vqbench.inspect(model_paths[0], tmp_path, audio=make_tone_sequence(TONES_HZ[0]))
    assert (tmp_path / "low-transitions.pdf").exists()
    (tmp_path / "low-usage.pdf").write_text("edited")
    vqbench.inspect(model_paths[0], tmp_path)
    assert not (tmp_path / "low-transitions.pdf").exists()
    assert (tmp_path / "previous/1/low-usage.pdf").read_text() == "edited"


def test_invalid_request_is_refused(model_paths):
    audio = make_tone_sequence(TONES_HZ[0])
    for models, options, message in [
        (RELEASED_MODELS / "nmf.cori.npz", {}, "nmf, which has no codebook"),
        (model_paths[0], {"mixture": audio}, "needs two models, not 1"),
        (model_paths, {"audio": audio}, "once for each of the 2 models"),
        (model_paths, {"mixture": audio, "start": 9}, "lasts only 4.00 s"),
        (model_paths, {"mixture": 0 * audio}, "is silent"),
        (model_paths, {"mixture": audio, "seconds": 999}, "seconds must be from 0.1 to 120"),
    ]:
        with pytest.raises(InputError, match=message):
            vqbench.inspect(models, rate=8000, **options)
