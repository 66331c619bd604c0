import numpy as np
import pytest

from vqbench import InputError, read_audio
from vqbench.corpus.generated_files import write_generated_audio
from vqbench.corpus.training_audio import load_training_audio


def load_concatenated(inputs, train_minutes=30, rate=8000):
    return np.concatenate(load_training_audio(inputs, rate=rate, train_minutes=train_minutes))


@pytest.mark.parametrize(("train_minutes", "rate"), [(0.05, 8000), (0.21, 11025)])
def test_duration_stays_within_train_minutes(write_speakers, train_minutes, rate):
    audio = load_concatenated([write_speakers("a", seconds=1.7001)], train_minutes, rate)
    assert 60 * train_minutes - 0.01 < len(audio) / rate <= 60 * train_minutes


def test_generated_files_and_copies_are_excluded(write_speakers, write_recording, make_bursts):
    root = write_speakers("a", files=3) / "a"
    expected = load_concatenated([root])
    write_generated_audio(root / "moved.wav", make_bursts(2, "estimate"), 8000)
    write_recording("speech/a/copy.wav", audio=0.5 * read_audio(root / "0.wav")[0][999:])
    assert np.array_equal(load_concatenated([root]), expected)
    assert np.array_equal(load_concatenated(sorted(root.iterdir())), expected)


def test_array_is_prepared_like_a_file(write_recording, make_bursts):
    audio = make_bursts(3, "array")
    padded = np.pad(audio, 500) + 0.25
    from_array = load_concatenated([padded, 0.5 * audio[800:]])
    assert len(from_array) == len(audio)
    assert abs(from_array.mean()) < 1e-9
    from_file = load_concatenated([write_recording("x.wav", audio=audio)])
    np.testing.assert_allclose(from_array, from_file, atol=1e-12)


def test_unusable_input_is_refused(tmp_path):
    for inputs, message in [
        ([np.zeros(8000)], "no sound"),
        ([tmp_path], "Found no audio"),
        ([tmp_path / "absent.wav"], "absent.wav: does not exist"),
        ([7], "not int"),
    ]:
        with pytest.raises(InputError, match=message):
            load_concatenated(inputs)
