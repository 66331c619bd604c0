"""Downloads, from a server on the loopback interface."""

import shutil
import socket
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from vqbench import InputError
from vqbench_datasets import download
from vqbench_datasets.download import fetch_corpus
from vqbench_datasets.grid import Grid


@pytest.fixture
def corpora_directory(tmp_path):
    return tmp_path / "cache" / "corpora"


@pytest.fixture
def make_archive(write_recording, tmp_path):
    write_recording("tree/audio_25k/s1/bbaf2n.wav", 20)
    write_recording("tree/audio_25k/s4/bbaf3s.wav")
    return lambda kind="tar": Path(shutil.make_archive(tmp_path / "grid", kind, tmp_path / "tree"))


def count_recordings(directory):
    return len(list(directory.rglob("*.wav")))


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar"])
def test_named_corpus_is_downloaded_once_with_a_progress_bar(
    file_server, publish_file, make_archive, load_corpus, monkeypatch, capsys, kind
):
    monkeypatch.setattr(Grid, "remote_files", [publish_file(make_archive(kind))])
    corpus = load_corpus("grid")
    assert corpus.sexes == {"s1": "M", "s4": "F"}
    assert "100%" in capsys.readouterr().err
    assert load_corpus("grid") == corpus
    (request,) = file_server.requests
    assert request["User-Agent"].startswith("vqbench")


def test_wrong_checksum_leaves_no_file(publish_file, make_archive, corpora_directory):
    with pytest.raises(InputError, match="checksum"):
        fetch_corpus("grid", [replace(publish_file(make_archive()), checksum="md5:" + "0" * 32)])
    assert not list(corpora_directory.glob("*/*"))


@pytest.mark.parametrize(("status", "request_count"), [(403, 1), (404, 1), (503, 2)])
def test_failure_reports_the_http_status(
    file_server, publish_file, make_archive, status, request_count
):
    file_server.faults = [status] * 5
    with pytest.raises(InputError, match=f"HTTP {status}"):
        fetch_corpus("grid", [publish_file(make_archive())])
    assert len(file_server.requests) == request_count


@pytest.mark.parametrize("faults", [[503], ["disconnect"] * 2, ["stall"], [429, "disconnect"]])
def test_transient_failure_is_retried_and_resumed(
    file_server, publish_file, make_archive, monkeypatch, faults
):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 1)
    file_server.faults = list(faults)
    assert count_recordings(fetch_corpus("grid", [publish_file(make_archive())])) == 2
    assert ("Range" in file_server.requests[-1]) == (faults != [503])


def test_transfer_restarts_if_the_server_ignores_ranges(file_server, publish_file, make_archive):
    file_server.faults, file_server.supports_ranges = ["disconnect"], False
    assert count_recordings(fetch_corpus("grid", [publish_file(make_archive())])) == 2


def test_stalled_transfer_times_out_and_the_next_run_resumes(
    file_server, publish_file, make_archive, monkeypatch
):
    remote_file = publish_file(make_archive())
    with monkeypatch.context() as patch:
        patch.setattr(download, "TIMEOUT_SECONDS", 0.5)
        patch.setattr(download, "RETRY_DELAYS_SECONDS", [])
        file_server.faults = ["stall"]
        with pytest.raises(InputError, match="timed out"):
            fetch_corpus("grid", [remote_file])
    assert count_recordings(fetch_corpus("grid", [remote_file])) == 2
    assert "Range" in file_server.requests[-1]


@pytest.mark.parametrize("size", [100, 1 << 20])
def test_corrupt_partial_file_is_downloaded_again(
    publish_file, make_archive, corpora_directory, size
):
    (corpora_directory / "grid-archives").mkdir(parents=True)
    (corpora_directory / "grid-archives" / "grid.tar.part").write_bytes(b"x" * size)
    assert count_recordings(fetch_corpus("grid", [publish_file(make_archive())])) == 2


def test_offline_error_gives_working_instructions(publish_file, make_archive, corpora_directory):
    path, download_directory = make_archive("zip"), corpora_directory / "grid-archives"
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}/{path.name}"
        remote_file = replace(publish_file(path), url=url)
        with pytest.raises(InputError) as caught:
            fetch_corpus("grid", [remote_file])
        assert url in str(caught.value) and str(download_directory) in str(caught.value)
        (download_directory / path.name).write_text("incomplete")
        with pytest.raises(InputError, match="does not have the checksum"):
            fetch_corpus("grid", [remote_file])
        shutil.copy(path, download_directory)
        assert count_recordings(fetch_corpus("grid", [remote_file])) == 2
    assert (download_directory / path.name).exists()


@pytest.mark.parametrize("member_name", ["../../escaped.wav", "link.wav"])
def test_archive_that_points_outside_its_directory_is_rejected(
    publish_file, write_recording, tmp_path, corpora_directory, member_name
):
    audio_path, archive_path = write_recording("sound.wav"), tmp_path / "unsafe.tar"
    (tmp_path / "link.wav").symlink_to(audio_path)
    with tarfile.open(archive_path, "w") as archive:
        archive.add(tmp_path / "link.wav" if member_name == "link.wav" else audio_path, member_name)
    with pytest.raises(InputError, match="cannot be extracted"):
        fetch_corpus("unsafe", [publish_file(archive_path)])
    assert count_recordings(corpora_directory) == 0
