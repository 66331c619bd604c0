import os

import numpy as np
import pytest

from vqbench import audio
from vqbench.corpus.audio_metadata import AudioFile, scan_files


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "surveys"


def scan_file(path):
    (metadata,) = scan_files([AudioFile(path)]).values()
    return metadata


def test_scan_decodes_each_file_once(write_recording, cache_directory, monkeypatch):
    files = [AudioFile(write_recording("a.wav")), AudioFile(write_recording("b.wav"))]
    expected = scan_files(files[:1]) | scan_files(files[1:])
    monkeypatch.delattr(audio, "read_blocks")
    assert scan_files(files) == expected


def test_scan_detects_edit_with_same_size_and_mtime(write_recording, make_bursts, cache_directory):
    path = write_recording("a.wav")
    before, status = scan_file(path), path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        write_recording("a.wav", audio=make_bursts(2, "other"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert scan_file(path).digest != before.digest


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:40], lambda text: text.replace("16000", "16001"), lambda text: "7"],
)
def test_scan_recomputes_damaged_cache_entry(write_recording, cache_directory, damage):
    path = write_recording("a.wav")
    expected = scan_file(path)
    (entry,) = cache_directory.iterdir()
    intact_text = entry.read_text()
    entry.write_text(damage(intact_text))
    assert scan_file(path) == expected
    assert entry.read_text() == intact_text


def test_scan_aligns_frames_to_end_of_padding(write_recording, make_bursts):
    signal = make_bursts(25, "long")
    plain = scan_file(write_recording("plain.wav", audio=signal))
    padded = scan_file(write_recording("padded.wav", audio=np.pad(signal, (1234, 5678))))
    assert (padded.signal_start, padded.signal_stop) == (1234, 1234 + len(signal))
    assert np.array_equal(padded.frame_energy_db, plain.frame_energy_db)
    assert np.array_equal(padded.decode_landmarks(), plain.decode_landmarks())


def test_scan_reports_constant_file_as_silent(write_recording):
    assert "silent" in scan_file(write_recording("a.wav", audio=np.full(8000, 0.25))).error
