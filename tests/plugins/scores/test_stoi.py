import numpy as np
import pystoi
import pytest

import vqbench
from vqbench import References, Unscorable
from vqbench_plugins.scores import stoi
from vqbench_plugins.scores.stoi import Estoi, Stoi


def test_stoi_matches_published_value(shared_directory):
    directory = shared_directory / "reference" / "pesq-stoi"
    result = vqbench.score(directory / "speech.wav", directory / "speech_bab_0dB.wav", "stoi")
    assert result["stoi"] == pytest.approx([0.6739], abs=1e-4)


@pytest.mark.parametrize(("score", "extended"), [(Stoi(), False), (Estoi(), True)])
@pytest.mark.parametrize(("rate", "length"), [(8000, 24000), (10000, 12800), (44100, 99999)])
def test_stoi_agrees_with_pystoi(references, monkeypatch, score, extended, rate, length):
    monkeypatch.setattr(stoi, "_SEGMENTS_PER_BLOCK", 40)
    sources = np.stack([vqbench.resample(s, 8000, rate)[:length] for s in references.sources])
    resampled = References(sources, sources.sum(axis=0), rate)
    for source, leakage in [(0, 0.1), (1, 0.1), (0, 3)]:
        estimate = sources[source] + leakage * sources[1 - source]
        expected = pystoi.stoi(sources[source], estimate, rate, extended)
        assert score(resampled, source, estimate) == pytest.approx(expected, abs=1e-10)


def test_stoi_analyses_a_reference_once(references, monkeypatch):
    analysed_sources = []
    analyse_reference = stoi._analyse_reference

    def record_call(references, source):
        analysed_sources.append(source)
        return analyse_reference(references, source)

    monkeypatch.setattr(stoi, "_analyse_reference", record_call)
    for source in (0, 1, 0, 1):
        Stoi()(references, source, references.mixture)
    assert analysed_sources == [0, 1]


@pytest.mark.parametrize("score", [Stoi(), Estoi()])
@pytest.mark.parametrize("padding", [0, 8000])
def test_stoi_refuses_too_little_speech(references, make_single_reference, score, padding):
    speech = np.pad(references.sources[0, 3000:4500], padding)
    with pytest.raises(Unscorable, match="at least"):
        score(make_single_reference(speech), 0, speech)


@pytest.mark.parametrize("score", [Stoi(), Estoi()])
def test_silent_estimate_has_zero_intelligibility(references, score):
    assert score(references, 0, np.zeros(24000)) == 0
