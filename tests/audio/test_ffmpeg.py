"""Containers, and streams that libsndfile does not read to the end."""

import numpy as np
import pytest
import soundfile

from tests.audio.signals import RATE, compute_snr_db, encode_audio, find_aligned_snr_db, make_chirp
from vqbench import InputError, resample
from vqbench.audio import ffmpeg, read_audio, read_audio_info, read_blocks, read_spans

ENCODINGS = {
    "m4a": ("ipod", "aac", {}),
    "alac": ("ipod", "alac", {}),
    "adts": ("adts", "aac", {}),
    "webm": ("webm", "libopus", {}),
    "live-webm": ("webm", "libopus", {"live": "1"}),
    "wma": ("asf", "wmav2", {}),
    "wavpack": ("wv", "wavpack", {}),
    "ogg-flac": ("ogg", "flac", {}),
    "piped-flac": ("flac", "flac", {"pipe": True}),
    "headerless-mp3": ("mp3", "libmp3lame", {"write_xing": "0"}),
}


def write_encoding(path, name, audio):
    container_format, codec, options = ENCODINGS[name]
    path.write_bytes(encode_audio(audio, container_format, codec, **options))
    return path


def encode_with_libsndfile(directory, name, audio, rate=RATE):
    options = {"format": "OGG", "subtype": "OPUS"} if name.endswith(".opus") else {}
    soundfile.write(directory / name, audio, rate, **options)
    return (directory / name).read_bytes()


@pytest.mark.parametrize("name", ENCODINGS)
def test_container_under_another_suffix_is_read(tmp_path, name, monkeypatch):
    monkeypatch.setattr(ffmpeg, "PREROLL_SECONDS", 1)
    path = write_encoding(tmp_path / "a.wav", name, make_chirp())
    audio, rate = read_audio(path)
    assert read_audio_info(path) == (len(audio), rate)
    assert len(audio) / rate == pytest.approx(4, abs=0.15)
    assert find_aligned_snr_db(make_chirp()[2048:], resample(audio, rate, RATE)) > 15
    np.testing.assert_array_equal(np.concatenate(list(read_blocks(path, 1000))), audio)
    spans = [(round(a * rate), round(b * rate)) for a, b in [(0.3, 0.4), (0.4, 0.5), (2.7, 3.5)]]
    for (start, stop), span_audio in zip(spans, read_spans(path, spans), strict=True):
        assert compute_snr_db(audio[start:stop], span_audio) > 50  # WMA synthesises noise.


@pytest.mark.parametrize("name", ["m4a", "webm", "wavpack", "piped-flac"])
def test_truncated_container_is_rejected(tmp_path, name):
    path = write_encoding(tmp_path / "a.m4a", name, make_chirp())
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="is truncated"):
        read_audio(path)


@pytest.mark.parametrize("quiet_half", [slice(0, 2 * RATE), slice(2 * RATE, None)])
def test_variable_bitrate_mp3_without_a_length_frame_is_read_to_the_end(tmp_path, quiet_half):
    """The first frames' bit rate overestimates or underestimates the length."""
    noise = np.random.default_rng(0).uniform(-0.3, 0.3, 4 * RATE)
    noise[quiet_half] = 0
    content = encode_with_libsndfile(tmp_path, "a.mp3", noise)
    (tmp_path / "a.mp3").write_bytes(content[content.index(content[:2], 100) :])
    assert len(read_audio(tmp_path / "a.mp3")[0]) / RATE == pytest.approx(4.1, abs=0.1)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.opus"])
@pytest.mark.parametrize("first_seconds", [1, 6])
def test_joined_streams_are_read_to_the_end(tmp_path, name, first_seconds):
    first = encode_with_libsndfile(tmp_path, name, 0.1 * np.sin(np.arange(first_seconds * RATE)))
    (tmp_path / name).write_bytes(first + encode_with_libsndfile(tmp_path, name, make_chirp()))
    audio = read_audio(tmp_path / name, RATE)[0]
    assert len(audio) / RATE == pytest.approx(first_seconds + 4, abs=0.25)
    assert find_aligned_snr_db(make_chirp(), audio) > 15


@pytest.mark.parametrize(("rate", "channel_count"), [(RATE, 1), (RATE, 2), (24000, 1)])
def test_joined_mp3s_may_differ_in_format_and_have_tags(tmp_path, rate, channel_count):
    first = encode_audio(0.1 * np.sin(np.arange(RATE)), "mp3", "libmp3lame")
    second = encode_audio(
        np.tile(make_chirp(rate), (channel_count, 1)).T, "mp3", "libmp3lame", rate
    )
    cover_art = np.random.default_rng(0).bytes(1 << 14)
    tags = b"TAG" + bytes(125) + b"ID3\3\0\0\0\1\0\0" + cover_art
    (tmp_path / "a.mp3").write_bytes(first + tags + second)
    audio = read_audio(tmp_path / "a.mp3")[0]
    assert len(audio) / RATE == pytest.approx(5, abs=0.3)
    assert find_aligned_snr_db(make_chirp(), audio) > 15


@pytest.mark.parametrize("second_name", ["b.ogg", "b.opus"])
def test_chained_ogg_streams_may_differ_in_codec_rate_and_channels(tmp_path, second_name):
    first = encode_with_libsndfile(tmp_path, "a.ogg", 0.1 * np.sin(np.arange(RATE)))
    stereo = np.tile(make_chirp(24000), (2, 1)).T
    second = encode_with_libsndfile(tmp_path, second_name, stereo, 24000)
    (tmp_path / "a.ogg").write_bytes(first + second)
    audio, rate = read_audio(tmp_path / "a.ogg")
    assert (len(audio), rate) == (pytest.approx(5 * RATE, abs=512), RATE)
    assert find_aligned_snr_db(make_chirp(), audio) > 15


def test_playlist_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "other.wav", make_chirp(), RATE)
    (tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio(tmp_path / "a.mp3")


def test_rewritten_file_is_indexed_again(tmp_path):
    path = write_encoding(tmp_path / "a.m4a", "alac", make_chirp())
    assert read_audio_info(path) == (4 * RATE, RATE)
    assert read_audio_info(write_encoding(path, "alac", make_chirp(seconds=1))) == (RATE, RATE)


def test_tag_that_is_not_utf8_is_ignored(tmp_path):
    id3v1_tag = (b"TAG" + "Zoë".encode("latin-1")).ljust(128, b"\0")
    content = encode_with_libsndfile(tmp_path, "a.mp3", make_chirp())
    (tmp_path / "a.mp3").write_bytes(content + id3v1_tag)
    assert read_audio_info(tmp_path / "a.mp3") == (4 * RATE, RATE)
