"""LibriMix metadata files, and the published test sets from a stand-in on a loopback server."""

import csv
import shutil
from pathlib import Path

import pytest

from vqbench import InputError, PublishedSet
from vqbench.corpus.summary import summarise_corpus
from vqbench_datasets.librimix import Libri2Mix, Libri3Mix

METADATA = """\
mixture_ID,source_1_path,source_1_gain,source_2_path,source_2_gain,noise_path,noise_gain
1-1-0000_2-1-0000,test-clean/1/1/1-1-0000.flac,0.5,test-clean/2/1/2-1-0000.flac,0.25,tt/a.wav,2
2-1-0001_3-1-0000,test-clean/2/1/2-1-0001.flac,0.75,test-clean/3/1/3-1-0000.flac,1.5,tt/b.wav,3
"""


@pytest.fixture
def metadata_path(write_recording, tmp_path):
    """A metadata file, beside archive/LibriSpeech with its utterances."""
    for speaker in "123":
        directory = f"archive/LibriSpeech/test-clean/{speaker}/1"
        for index in range(2):
            write_recording(f"{directory}/{speaker}-1-000{index}.flac", 1 + index, rate=16000)
        (tmp_path / directory / f"{speaker}-1.trans.txt").write_text(f"{speaker}-1-0000 HELLO\n")
    (tmp_path / "rows.csv").write_text(METADATA)
    return tmp_path / "rows.csv"


@pytest.fixture
def stand_in(metadata_path, publish_file, tmp_path, monkeypatch):
    """Serve the files of `metadata_path` in place of the published Libri2Mix."""
    archive = Path(shutil.make_archive(tmp_path / "test-clean", "gztar", tmp_path / "archive"))
    monkeypatch.setattr(Libri2Mix, "speech_file", publish_file(archive))
    monkeypatch.setattr(Libri2Mix, "metadata_file", publish_file(metadata_path))


@pytest.mark.parametrize("root", ["", "LibriSpeech", "LibriSpeech/test-clean"])
def test_each_row_becomes_a_mixture(metadata_path, load_corpus, tmp_path, root):
    corpus = load_corpus(tmp_path / "archive" / root, mixture_metadata=metadata_path)
    mixture = corpus.mixtures[1]
    assert (corpus.name, len(corpus.mixtures), len(corpus.clips)) == ("rows", 2, 6)
    assert (mixture.name, mixture.speakers) == ("2-1-0001_3-1-0000", ("2", "3"))
    assert (mixture.gains, mixture.length_mode) == ((0.75, 1.5), "min")
    assert mixture.texts == (None, "HELLO") and all(path.is_file() for path in mixture.sources)
    assert "cosentino" in corpus.citation and "wichern" not in corpus.citation


def test_noise_directory_supplies_each_rows_noise(
    metadata_path, load_corpus, write_recording, tmp_path
):
    options = {"mixture_metadata": metadata_path, "noise": tmp_path / "wham_noise"}
    write_recording("wham_noise/other.wav")
    with pytest.raises(InputError, match=r"none of the files in the column noise_path.*tt/a\.wav"):
        load_corpus(tmp_path / "archive", **options)
    noise_path = write_recording("wham_noise/tt/a.wav")
    corpus = load_corpus(tmp_path / "archive", **options)
    assert (corpus.mixtures[0].noise, corpus.mixtures[0].noise_gain) == (noise_path, 2)
    assert "wichern" in corpus.citation
    assert "b.wav: does not exist" in summarise_corpus(corpus).problems[0]


def test_shortened_copy_of_a_published_file_keeps_the_size_of_the_set(
    metadata_path, load_corpus, write_recording, tmp_path
):
    write_recording("archive/other/audio.wav")
    path = metadata_path.rename(tmp_path / "libri2mix_test-clean.csv")
    corpus = load_corpus(tmp_path / "archive", mixture_metadata=path)
    assert corpus.published == PublishedSet("Libri2Mix test (mix_clean)", 3000)


def test_missing_utterance_is_reported(metadata_path, load_corpus, tmp_path):
    next(tmp_path.rglob("2-1-0001.flac")).unlink()
    corpus = load_corpus(tmp_path / "archive", mixture_metadata=metadata_path)
    assert "2-1-0001.flac: does not exist" in summarise_corpus(corpus).problems[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.25", "loud", "line 2: the source_2_gain 'loud'"),
        ("0.75", "-3", "line 3: the source_1_gain '-3'"),
        ("2-1-0001_3-1-0000,", "1-1-0000_2-1-0000,", "line 3.*listed twice"),
        (",test-clean/3/1/3-1-0000.flac,1.5,tt/b.wav,3", "", "line 3: the source_2_path is empty"),
        ("test-clean", "dev-clean", "none of the files"),
        ("source_1_gain", "length", "generated mixtures"),
    ],
)
def test_invalid_metadata_is_rejected(metadata_path, load_corpus, tmp_path, old, new, message):
    metadata_path.write_text(METADATA.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_corpus(tmp_path / "archive", mixture_metadata=metadata_path)


def test_checksums_match_the_published_metadata(shared_directory):
    for loader in (Libri2Mix, Libri3Mix):
        remote_file = loader.metadata_file
        assert remote_file.matches_checksum(
            shared_directory / "librimix/metadata" / remote_file.name
        )


def test_local_librispeech_replaces_the_download(stand_in, file_server, load_corpus, tmp_path):
    corpus = load_corpus(f"libri2mix:{tmp_path / 'archive'}")
    assert (corpus.name, len(corpus.mixtures), len(file_server.requests)) == ("libri2mix", 2, 1)


def test_run_downloads_and_scores_every_mixture(stand_in, run_command):
    flags = ["--method", "ideal-binary-mask", "--score", "si-sdr", "--jobs", 1, "--out", "out"]
    exit_code, _, stderr = run_command("run", "libri2mix", *flags)
    assert exit_code == 0, stderr
    with Path("out/scores.csv").open() as file:
        names = {row["mixture"] for row in csv.DictReader(file)}
    assert names == {"1-1-0000_2-1-0000", "2-1-0001_3-1-0000"}
