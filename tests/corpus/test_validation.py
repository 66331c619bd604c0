import numpy as np
import pytest

from vqbench import Clip, Corpus, InputError
from vqbench.corpus.summary import summarise_corpus
from vqbench.corpus.validation import validate_corpus


@pytest.mark.parametrize(
    "names", [("Anna", "anna"), ("Zo\u00eb", "Zoe\u0308"), ("007", "7"), ("bert", "bert ")]
)
def test_two_spellings_of_one_name_are_refused(tmp_path, names):
    with pytest.raises(InputError, match=f"'{names[0]}'.*'{names[1]}'"):
        validate_corpus(Corpus("c", [Clip(tmp_path / "x.wav", name) for name in names]))


@pytest.mark.parametrize("name", ["", " ", "a\nb"])
def test_empty_or_multiline_name_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="empty or has a control character"):
        validate_corpus(Corpus("c", [Clip(tmp_path / "x.wav", name)]))


def test_loader_values_are_normalised():
    corpus = validate_corpus(Corpus("c", [Clip("x.wav", 7)], {7: "female", 8: "n/a"}), channel=2)
    (clip,) = corpus.clips
    assert (clip.path.is_absolute(), clip.speaker, clip.channel) == (True, "7", 2)
    assert corpus.sexes == {"7": "F", "8": None}


def test_every_unusable_segment_is_reported(write_recording, make_bursts):
    path = write_recording("x.wav", audio=np.pad(make_bursts(2, "x"), (8000, 0)))
    ranges = [(1, 3.4), (1, 3.6), (2, 1), (0, 0.9), (float("nan"), 1)]
    summary = summarise_corpus(Corpus("c", [Clip(path, "a", *r) for r in ranges]))
    assert summary.speakers[0].minutes == pytest.approx(2 / 60)
    assert [problem.split()[1] for problem in summary.problems] == ["has", "has", "is", "has"]


def test_channels_of_one_file_are_separate_speakers(write_recording, make_bursts):
    path = write_recording("call.wav", audio=np.c_[make_bursts(2, "a"), make_bursts(2, "b")])
    summary = summarise_corpus(
        Corpus("c", [Clip(path, "a", channel=1), Clip(path, "b", channel=2)])
    )
    assert [speaker.name for speaker in summary.speakers] == ["a", "b"]
    assert "--channel" in summarise_corpus(Corpus("c", [Clip(path, "a")])).problems[0]
