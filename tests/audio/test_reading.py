import struct

import numpy as np
import pytest
import soundfile

from tests.audio.signals import RATE, compute_snr_db, make_chirp
from vqbench import InputError
from vqbench.audio import (
    read_audio,
    read_audio_info,
    read_blocks,
    read_spans,
    resample,
    sndfile,
    write_audio,
)
from vqbench.audio.decoder import MAX_HOURS

FORMATS = {
    "upper.WAV": {},
    "sphere.WAV": {"format": "NIST"},
    "mu-law.sph": {"format": "NIST", "subtype": "ULAW"},
    "24-bit.wav": {"subtype": "PCM_24"},
    "float.wav": {"subtype": "FLOAT"},
    "big-endian.wav": {"endian": "BIG"},
    "rf64.wav": {"format": "RF64"},
    "gsm.wav": {"subtype": "GSM610"},
    "g721.wav": {"subtype": "G721_32"},
    "g723.au": {"subtype": "G723_24"},
    "ima.wav": {"subtype": "IMA_ADPCM"},
    "ms.wav": {"subtype": "MS_ADPCM"},
    "nms.wav": {"subtype": "NMS_ADPCM_32"},
    "dwvw.aiff": {"subtype": "DWVW_16"},
    "alac.caf": {"subtype": "ALAC_16"},
    "a.aiff": {},
    "a.au": {},
    "a.caf": {},
    "a.w64": {},
    "a.flac": {},
    "a.mp3": {},
    "a.ogg": {},
    "a.opus": {"format": "OGG", "subtype": "OPUS"},
}


def write_format(directory, name, audio=None):
    audio = make_chirp() if audio is None else audio
    soundfile.write(directory / name, audio, RATE, **FORMATS[name])
    return directory / name


def overwrite_wav_sizes(path, riff_size, data_size):
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = struct.pack("<I", riff_size), struct.pack("<I", data_size)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_every_reader_returns_the_samples_of_libsndfile(tmp_path, name, monkeypatch):
    monkeypatch.setattr(sndfile, "PREROLL_SECONDS", 1)
    path = write_format(tmp_path, name)
    with sndfile.SequentialSoundFile(path) as file:
        expected = file.read(file.frames)
    audio, rate = read_audio(path)
    np.testing.assert_array_equal(audio, expected)
    assert read_audio_info(path) == (len(expected), RATE) == (len(audio), rate)
    assert compute_snr_db(make_chirp(), audio[: 4 * RATE]) > 10
    assert compute_snr_db(audio, np.concatenate(list(read_blocks(path, 1000)))) > 100
    spans = [(5000, 9000), (9000, 9500), (40_000, 60_000)]
    for (start, stop), span_audio in zip(spans, read_spans(path, spans), strict=True):
        assert compute_snr_db(audio[start:stop], span_audio) > 100


@pytest.mark.parametrize("rate", [11025, 25000, 44100])
def test_stereo_at_any_rate_is_resampled_without_delay(tmp_path, rate):
    soundfile.write(tmp_path / "a.wav", np.outer(make_chirp(rate), [1.5, 0.5]), rate)
    assert compute_snr_db(make_chirp(8000), read_audio(tmp_path / "a.wav", 8000)[0]) > 60


def test_upsampling_adds_no_delay():
    assert compute_snr_db(make_chirp(16000), resample(make_chirp(8000), 8000, 16000)) > 60


@pytest.mark.parametrize("name", FORMATS)
def test_truncated_file_is_rejected(tmp_path, name):
    path = write_format(tmp_path, name, np.random.default_rng(0).uniform(-0.3, 0.3, 4 * RATE))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    for read in (read_audio, lambda path: list(read_blocks(path, 4096))):
        with pytest.raises(InputError, match=f"{name}: .*is truncated"):
            read(path)


def test_truncation_is_detected_after_many_metadata_chunks(tmp_path):
    path = write_format(tmp_path, "upper.WAV")
    content = path.read_bytes()
    content = content[:36] + 200 * (b"note" + struct.pack("<I", 3) + b"abc\0") + content[36:]
    path.write_bytes(content)
    assert read_audio_info(path) == (4 * RATE, RATE)
    path.write_bytes(content[:-1000])
    with pytest.raises(InputError, match="is truncated"):
        read_audio_info(path)


@pytest.mark.parametrize("sizes", [(36, 0), (0xFFFFFFFF, 0xFFFFFFFF), (0x7FFFF024, 0x7FFFF000)])
def test_wav_written_to_a_pipe_is_read_completely(tmp_path, sizes):
    path = write_format(tmp_path, "upper.WAV")
    expected = read_audio(path)[0]
    np.testing.assert_array_equal(read_audio(overwrite_wav_sizes(path, *sizes))[0], expected)


def test_shorten_compressed_sphere_error_names_the_converter(tmp_path):
    path = write_format(tmp_path, "sphere.WAV")
    content = path.read_bytes()
    header = content[:1024].replace(b"-s3 pcm", b"-s26 pcm,embedded-shorten-v2.00")[:1024]
    path.write_bytes(header + content[1024:])
    with pytest.raises(InputError, match=r"shorten.*sph2pipe"):
        read_audio(path)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([0.1, np.nan], "NaN"),
        ([0.1, np.inf], "infinite"),
        ([[0.1, 0.1], [0.2, np.inf]], "infinite"),
        ([0.0, 0.0], "all zeros"),
        ([[0.0, 0.0]] * 3, "all zeros"),
        ([], "no samples"),
    ],
)
def test_unusable_samples_are_rejected(tmp_path, samples, cause):
    with pytest.raises(InputError, match=f"float.wav: .*{cause}"):
        read_audio(write_format(tmp_path, "float.wav", np.array(samples)))


def test_allow_silence_accepts_zeros(tmp_path):
    path = write_format(tmp_path, "float.wav", np.zeros(9))
    assert read_audio(path, allow_silence=True)[0].tolist() == [0] * 9


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.wav", b"", "empty"),
        ("a.wav", b"some words", "not audio"),
        ("a.raw", b"some words", "not audio"),
        ("a.m4a", b"\0\0\0 ftypM4A ", "not audio"),
        ("a.mp3", np.random.default_rng(0).bytes(50_000), "not audio"),
        ("a.wav", None, "does not exist"),
    ],
    ids=["empty", "text", "raw", "header-only", "random", "missing"],
)
def test_file_without_audio_is_rejected(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_audio(tmp_path / name)


def test_file_above_the_duration_limit_is_rejected_from_its_header(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.full(MAX_HOURS * 3600 + 1, 0.1), 1)
    with pytest.raises(InputError, match="limit of 12 hours"):
        read_audio_info(tmp_path / "a.wav")


def test_read_spans_rejects_a_span_past_the_end(tmp_path):
    with pytest.raises(InputError, match="has become shorter"):
        list(read_spans(write_format(tmp_path, "a.flac"), [(5 * RATE, 6 * RATE)]))


def test_write_audio_does_not_clip(tmp_path):
    path = tmp_path / "new" / "a.wav"
    write_audio(path, 10 * make_chirp(), RATE)
    np.testing.assert_allclose(read_audio(path)[0], 10 * make_chirp(), atol=1e-6)
    assert list(path.parent.iterdir()) == [path]
