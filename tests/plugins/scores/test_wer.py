from types import SimpleNamespace

import numpy as np
import pytest

import vqbench
from vqbench import InputError, References, Unscorable, WeightedValue
from vqbench_plugins.scores import wer
from vqbench_plugins.scores.wer import Wer

pytestmark = pytest.mark.skipif(bool(Wer().unavailable()), reason="needs the wer extra")


@pytest.fixture
def transcribed_audio(monkeypatch):
    """Replace the recogniser with one that reads the first sample as an index into fixed texts."""
    texts = [
        "",
        "one two three four",
        "one too three",
        "one two three four five six seven eight nine",
    ]
    first_samples = []

    def transcribe_audio(audio, rate):
        first_samples.append(audio[0])
        return texts[int(audio[0])]

    recogniser = SimpleNamespace(transcribe_audio=transcribe_audio, normalise_text=str.lower)
    monkeypatch.setattr(wer, "load_recogniser", lambda *_: recogniser)
    return first_samples


def test_wer_counts_errors_over_words_and_transcribes_the_source_once(transcribed_audio):
    references = References(np.ones((1, 8)), np.ones(8), 8000, ("ONE TWO THREE FOUR",))
    for text_index, expected in {0: 1, 2: 0.5, 3: 1.25}.items():
        values = Wer()(references, 0, np.full(8, text_index))
        assert values == [WeightedValue(expected, 4), WeightedValue(0, 4)]
    assert transcribed_audio == [1, 0, 2, 3]


@pytest.mark.parametrize("transcripts", [(), (None,), (" ",)])
def test_wer_needs_a_transcript(transcribed_audio, transcripts):
    with pytest.raises(Unscorable, match="transcript"):
        Wer()(References(np.ones((1, 8)), np.ones(8), 8000, transcripts), 0, np.ones(8))


def test_directory_without_a_model_is_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match=r"neither a directory with a config\.json"):
        Wer(str(tmp_path)).check_setup()


def test_whisper_transcribes_real_speech_at_any_level(shared_directory):
    score = Wer("openai/whisper-tiny")
    try:
        score.check_setup()
    except InputError as error:
        pytest.skip(str(error))
    transcript_path = min((shared_directory / "librimix").rglob("460-*.trans.txt"))
    texts = dict(line.split(" ", 1) for line in transcript_path.read_text().splitlines())
    path = min(transcript_path.parent.glob("*.flac"), key=lambda path: path.stat().st_size)
    audio, rate = vqbench.read_audio(path, 8000)
    references = References(1e-4 * audio[None], audio, rate, (texts[path.stem],))
    silent_rate, clean_rate = score(references, 0, np.zeros(len(audio)))
    assert silent_rate.value == 1
    assert clean_rate.value < 0.3
    normalise_text = wer.load_recogniser(score.model, "en").normalise_text
    assert normalise_text("Mr. Smith's colour, isn't it 21?") == normalise_text(
        "MISTER SMITH'S COLOR IS NOT IT TWENTY ONE"
    )
