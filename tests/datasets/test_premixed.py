"""Generated LibriMix, WHAM! and wsj0-2mix trees."""

import pytest

from vqbench import InputError, PublishedSet
from vqbench.corpus.summary import summarise_corpus

LIBRIMIX_NAME = "{0}-1-000{index}_{1}-2-000{index}"
WSJ_NAME = "{0}a010{index}_1.5_{1}o030{index}_-1.5"
LIBRI3MIX_NAME = LIBRIMIX_NAME + "_{2}-3-000{index}"
WSJ3_NAME = WSJ_NAME + "_{2}c020{index}_0"


@pytest.fixture
def write_split(write_recording):
    def write_split(split, directories, name_format=LIBRIMIX_NAME, speakers=(201, 202, 203)):
        for directory in directories.split():
            for index in range(2):
                name = name_format.format(*speakers, index=index)
                write_recording(f"{split}/{directory}/{name}.wav", 0.5)

    return write_split


@pytest.mark.parametrize(
    ("split", "directories", "name_format", "expected_name", "source_count", "citations"),
    [
        ("test", "s1 s2 noise mix_clean", LIBRIMIX_NAME, "Libri2Mix test (mix_clean)", 2, ["cos"]),
        (
            "test",
            "s1 s2 noise mix_both",
            LIBRIMIX_NAME,
            "Libri2Mix test (mix_both)",
            2,
            ["cos", "wic"],
        ),
        (
            "test",
            "s1 s2 noise mix_single",
            LIBRIMIX_NAME,
            "Libri2Mix test (mix_single)",
            1,
            ["cos", "wic"],
        ),
        ("test", "s1 s2 s3 mix_clean", LIBRI3MIX_NAME, "Libri3Mix test (mix_clean)", 3, ["cos"]),
        ("tt", "s1 s2 noise mix_clean mix_both", WSJ_NAME, "WHAM! tt (mix_clean)", 2, ["wic"]),
        ("tt", "s1 s2 noise mix_both", WSJ_NAME, "WHAM! tt (mix_both)", 2, ["wic"]),
        ("tt", "s1 s2 mix", WSJ_NAME, "wsj0-2mix tt", 2, ["her"]),
        ("tt", "s1 s2 s3 mix", WSJ3_NAME, "wsj0-3mix tt", 3, ["her"]),
    ],
)
def test_tree_is_named_and_cited_by_its_file_names(
    write_split,
    load_corpus,
    tmp_path,
    split,
    directories,
    name_format,
    expected_name,
    source_count,
    citations,
):
    write_split(f"wav8k/min/{split}", directories, name_format)
    for text in (tmp_path, tmp_path / "wav8k/min" / split, f"librimix:{tmp_path}"):
        corpus = load_corpus(text)
        assert corpus.published == PublishedSet(expected_name, 3000)
        assert [
            entry.partition("{")[2][:3] for entry in corpus.citation.split("@")[1:]
        ] == citations
        assert [m.speakers for m in corpus.mixtures] == 2 * [("201", "202", "203")[:source_count]]
    is_noisy = expected_name.endswith(("both)", "single)"))
    assert (corpus.mixtures[0].noise is not None) == is_noisy
    assert not summarise_corpus(corpus).problems


def test_tree_with_unknown_names_cites_nothing(write_split, load_corpus, tmp_path):
    write_split("study", "s1 s2 mix_clean", "item{index}")
    corpus = load_corpus(tmp_path)
    assert (corpus.name, corpus.citation, len(corpus.mixtures)) == ("study", "", 2)


@pytest.mark.parametrize(
    ("training_split", "test_split", "name_format"),
    [("train-100", "test", LIBRIMIX_NAME), ("tr", "tt", WSJ_NAME)],
)
def test_clips_are_the_sources_of_the_training_split(
    write_split, load_corpus, tmp_path, training_split, test_split, name_format
):
    write_split(training_split, "s1 s2 mix_both", name_format, (101, 102))
    write_split(test_split, "s1 s2 mix_clean mix_both", name_format)
    for path in (tmp_path, tmp_path / test_split / "mix_both"):
        corpus = load_corpus(path)
        assert sorted(clip.speaker for clip in corpus.clips) == ["101", "101", "102", "102"]
    assert corpus.mixtures[0].mixture.parent == path


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, "wav8k/min"), ({"rate": 16000}, "wav16k/min"), ({"length_mode": "max"}, "wav8k/max")],
)
def test_rate_and_length_mode_select_the_version(
    write_split, load_corpus, tmp_path, options, expected
):
    for version in ("wav8k/min", "wav8k/max", "wav16k/min"):
        write_split(f"{version}/test", "s1 s2 mix_clean")
    corpus = load_corpus(tmp_path, **options)
    assert corpus.mixtures[0].mixture.is_relative_to(tmp_path / expected)
    assert corpus.notes[-1].startswith("Not used")


def test_length_mode_that_was_not_generated_is_rejected(write_split, load_corpus, tmp_path):
    write_split("wav8k/min/test", "s1 s2 mix_clean")
    with pytest.raises(InputError, match="--length-mode max"):
        load_corpus(tmp_path, length_mode="max")


@pytest.mark.parametrize("directory", ["mix_clean", "s2"])
def test_missing_file_is_reported(write_split, load_corpus, tmp_path, directory):
    write_split("test", "s1 s2 mix_clean")
    (path := min((tmp_path / "test" / directory).iterdir())).unlink()
    (problem,) = summarise_corpus(load_corpus(tmp_path)).problems
    assert f"{directory}/{path.name}: does not exist" in problem
