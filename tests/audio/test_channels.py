import numpy as np
import pytest
import soundfile

from tests.audio.signals import compute_snr_db, encode_audio, find_aligned_snr_db
from vqbench import InputError, resample
from vqbench.audio import convert_to_mono, read_audio, read_blocks, read_spans, reading

RATE = 8000


@pytest.fixture(scope="module")
def speech(demo_speech):
    """Four seconds of each of two speakers."""
    return [np.concatenate(demo_speech[name])[: 4 * RATE] for name in ("cori", "john")]


def delay_signal(audio, sample_count):
    """Delay by a multiple of a quarter of a sample."""
    upsampled = np.pad(resample(audio, RATE, 4 * RATE), (round(4 * sample_count), 0))
    return resample(upsampled, 4 * RATE, RATE)[: len(audio)]


def make_noise(audio, seed=0):
    return np.random.default_rng(seed).normal(0, 2e-4, len(audio))


ONE_SIGNAL = {
    "equal": lambda x: [x, x],
    "opposed": lambda x: [x, -x],
    "opposed-noisy": lambda x: [x + make_noise(x), -x + make_noise(x, 1)],
    "right-silent": lambda x: [x, 0 * x],
    "left-noise-floor": lambda x: [make_noise(x), x],
    "left-constant": lambda x: [0 * x + 0.3, x],
    "delay-1": lambda x: [x, delay_signal(x, 1)],
    "delay-fractional": lambda x: [x, delay_signal(x, 2.5)],
    "left-late-opposed": lambda x: [-delay_signal(x, 40), x],
    "delay-15ms": lambda x: [x, 0.5 * delay_signal(x, 120)],
    "four-channels": lambda x: [0 * x, x, -x, delay_signal(x, 8)],
}
DIFFERENT_SIGNALS = {
    "one-each": lambda x, y: [x, y],
    "crosstalk": lambda x, y: [x + 0.3 * y, y + 0.3 * x],
    "quiet-speaker": lambda x, y: [x, 0.05 * y],
    "mixture-and-source": lambda x, y: [x, x + y],
    "brief-speaker": lambda x, y: [
        np.tile(x, 10),
        np.r_[np.tile(0 * x, 9), 0 * y[RATE:], y[:RATE]],
    ],
    "brief-difference": lambda x, y: [np.tile(x, 10), np.r_[np.tile(x, 9), y]],
    "third-channel": lambda x, y: [x, x, y],
}


def write_channels(directory, signals):
    soundfile.write(directory / "a.wav", np.column_stack(signals), RATE, "DOUBLE")
    return directory / "a.wav"


@pytest.mark.parametrize("max_buffered_samples", [0, 1 << 22])
@pytest.mark.parametrize("case", ONE_SIGNAL)
def test_channels_with_one_signal_give_that_signal(
    tmp_path, speech, case, max_buffered_samples, monkeypatch
):
    monkeypatch.setattr(reading, "_MAX_BUFFERED_SAMPLES", max_buffered_samples)
    signals = ONE_SIGNAL[case](speech[0])
    path = write_channels(tmp_path, signals)
    audio = read_audio(path)[0]
    assert compute_snr_db(speech[0], audio) > 45
    np.testing.assert_allclose(np.concatenate(list(read_blocks(path, 999))), audio, atol=1e-12)
    np.testing.assert_allclose(next(read_spans(path, [(500, 900)])), audio[500:900], atol=1e-12)
    for array in (np.array(signals), np.column_stack(signals)):
        np.testing.assert_allclose(convert_to_mono(array, RATE), audio, atol=1e-12)


def test_opposed_channels_survive_a_lossy_codec(tmp_path, speech):
    stereo = np.column_stack([speech[0], -delay_signal(speech[0], 3)])
    (tmp_path / "a.m4a").write_bytes(encode_audio(stereo, "ipod", "aac", RATE))
    assert find_aligned_snr_db(speech[0], read_audio(tmp_path / "a.m4a")[0]) > 15


@pytest.mark.parametrize("case", DIFFERENT_SIGNALS)
def test_channels_with_different_signals_require_a_choice(tmp_path, speech, case):
    signals = DIFFERENT_SIGNALS[case](*speech)
    path = write_channels(tmp_path, signals)
    with pytest.raises(InputError, match=r"a\.wav: .*different signals.*--channel"):
        read_audio(path)
    with pytest.raises(InputError, match=r"mixture: .*different signals.*channel=N"):
        convert_to_mono(signals, RATE, name="mixture")
    np.testing.assert_array_equal(read_audio(path, channel=2)[0], signals[1])
    np.testing.assert_array_equal(next(read_spans(path, [(9, 99)], channel=1)), signals[0][9:99])
    np.testing.assert_array_equal(convert_to_mono(signals, RATE, channel=2), signals[1])


@pytest.mark.parametrize(("channel", "cause"), [(0, "counted from 1"), (3, "has 2 channels")])
def test_channel_out_of_range_is_rejected(tmp_path, speech, channel, cause):
    with pytest.raises(InputError, match=cause):
        read_audio(write_channels(tmp_path, speech), channel=channel)


def test_channel_is_ignored_for_mono_audio(tmp_path, speech):
    path = write_channels(tmp_path, speech[:1])
    np.testing.assert_array_equal(read_audio(path, channel=2)[0], speech[0])


@pytest.mark.parametrize(
    "samples",
    [
        np.array([-128, 0, 64], np.int8),
        np.array([0, 128, 192], np.uint8),
        np.array([-32768, 0, 16384], np.int16),
        np.array([0, 32768, 49152], np.uint16),
        np.array([-(2**31), 0, 2**30], np.int32),
        [-1, 0, 0.5],
    ],
)
def test_integers_are_scaled_and_centred(samples):
    assert convert_to_mono(samples, RATE).tolist() == [-1, 0, 0.5]


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([1, 2, 3], "dtype int64"),
        ([1j, 2j], "dtype complex128"),
        ([[0.1], [0.1, 0.2]], "rectangular"),
        (np.ones((2, 2, 9)), "shape"),
        ([], "shape"),
        ([0.1, np.nan], "NaN"),
    ],
)
def test_array_that_is_not_audio_is_rejected(samples, cause):
    with pytest.raises(InputError, match=cause):
        convert_to_mono(samples, RATE)
