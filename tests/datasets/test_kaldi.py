import numpy as np
import pytest

from vqbench import Clip, InputError
from vqbench.corpus.summary import summarise_corpus


@pytest.fixture
def load_kaldi(tmp_path, load_corpus):
    """Write index files, given as keywords, to data/test and load that directory."""

    def load_kaldi(wav_scp, **contents):
        directory = tmp_path / "data" / "test"
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in {"wav.scp": wav_scp, **contents}.items():
            (directory / name).write_text(content)
        return load_corpus(directory)

    return load_kaldi


def test_segments_transcripts_and_sexes_are_read(write_recording, load_kaldi):
    path = write_recording("audio/one two.wav", 6)
    corpus = load_kaldi(
        "r1 audio/one two.wav\n",
        segments="u1 r1 0 2.5\nu2 r1 2.5 -1\n",
        utt2spk="u1 a\nu2 b\n",
        spk2gender="a f\nb m\n",
        text="u1 HELLO THERE\nu2\n",
    )
    assert corpus.clips == [
        Clip(path, "a", 0, 2.5, session="r1", text="HELLO THERE"),
        Clip(path, "b", 2.5, session="r1"),
    ]
    assert corpus.sexes == {"a": "F", "b": "M"} and not corpus.problems and not corpus.notes


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("touch {}/executed |", "a shell command"),
        ("flac -cds a.flac | sox - -t wav - speed 0.9 |", "a shell command"),
        ("-", "standard input"),
        ("audio.ark:1045", "a byte offset"),
        ("audio.ark:1045[0:9]", "a range"),
        ("ark,t:audio.ark", "a table specifier"),
    ],
)
def test_unsupported_source_is_reported_by_name(load_kaldi, tmp_path, source, cause):
    (problem,) = load_kaldi(f"r1 {source.format(tmp_path)}", utt2spk="r1 a").problems
    assert f"'r1' is {cause}" in problem and not (tmp_path / "executed").exists()


@pytest.mark.parametrize(
    ("command", "channel"),
    [("flac -c -d -s", None), ("cat", None), ("/opt/sph2pipe -f wav -p -c 2", 2)],
)
def test_file_of_a_decoding_command_is_read_directly(write_recording, load_kaldi, command, channel):
    path = write_recording("a.flac")
    corpus = load_kaldi(f"r1 {command} {path} |", utt2spk="r1 a")
    assert corpus.clips == [Clip(path, "a", channel=channel)]


def test_segments_may_select_a_channel_and_pass_the_end(write_recording, load_kaldi):
    write_recording("call.wav", audio=np.random.default_rng(0).uniform(-0.3, 0.3, (16000, 2)))
    corpus = load_kaldi(
        "r1 call.wav", segments="u1 r1 0 2.45 0\nu2 r1 0.5 2 1", utt2spk="u1 a\nu2 b"
    )
    assert [clip.channel for clip in corpus.clips] == [1, 2]
    summary = summarise_corpus(corpus)
    assert not summary.problems
    assert [60 * speaker.minutes for speaker in summary.speakers] == pytest.approx([2, 1.5])


@pytest.mark.parametrize("segment", ["r1 0", "r1 0 nan", "r1 0 1 A", "r1 0 1 -1", "r1 0 1 0 0"])
def test_malformed_segment_is_rejected(load_kaldi, segment):
    with pytest.raises(InputError, match="segments: 'u1' has the value"):
        load_kaldi("r1 a.wav", segments=f"u1 {segment}", utt2spk="u1 a")


def test_every_disagreement_between_index_files_is_reported(load_kaldi):
    corpus = load_kaldi(
        "r1 1.wav\nunused 2.wav",
        segments="u1 r1 0 1\nno-speaker r1 1 2\nu3 no-file 0 1",
        utt2spk="u1 a\nu3 a\nno-segment b",
        spk2utt="a u1 u3\nc only-in-spk2utt",
        text="only-in-text HELLO",
    )
    report = " ".join([*corpus.problems, *corpus.notes])
    assert len(corpus.clips) == 1
    for name in (
        "unused",
        "no-speaker",
        "no-file",
        "no-segment",
        "only-in-spk2utt",
        "only-in-text",
    ):
        assert name in report


@pytest.mark.parametrize(
    ("utterances", "expected"),
    [
        (["19-198-0001", "19-227-0001"], [("19", "198"), ("19", "227")]),
        (["lbi-19-198-0001", "lbi-19-227-0001"], [("lbi-19", "198"), ("lbi-19", "227")]),
        (["2020-1-intro", "2020-2-intro"], [("2020-1", None), ("2020-2", None)]),
    ],
)
def test_librispeech_chapters_are_merged_into_readers(load_kaldi, utterances, expected):
    speakers = [utterance.rpartition("-")[0] for utterance in utterances]
    corpus = load_kaldi(
        "\n".join(f"{utterance} {utterance}.flac" for utterance in utterances),
        utt2spk="\n".join(map("{} {}".format, utterances, speakers)),
        spk2gender="\n".join(f"{speaker} f" for speaker in speakers),
    )
    assert [(clip.speaker, clip.session) for clip in corpus.clips] == expected
    assert corpus.sexes == {speaker: "F" for speaker, _ in expected}
