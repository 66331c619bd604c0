import numpy as np
import pytest

from vqbench import References, Unscorable
from vqbench_plugins.scores.bss_eval import BssEval, MirEval
from vqbench_plugins.scores.pesq import Pesq
from vqbench_plugins.scores.ratios import SiSdr, Snr


def test_ratios_follow_their_definitions(references):
    clean, error = references.sources
    error = error - clean * (clean @ error) / (clean @ clean)
    error *= np.linalg.norm(clean) / np.linalg.norm(error) / 10
    assert Snr()(references, 0, clean + error) == pytest.approx(20)
    assert SiSdr()(references, 0, -3 * (clean + error))[0] == pytest.approx(20)
    assert SiSdr()(references, 0, references.mixture)[1] == 0


def test_ratios_are_capped_at_100_db(references):
    assert BssEval()(references, 0, references.mixture)[3] == 100
    assert Snr()(references, 0, references.sources[0]) == 100


def test_zero_mean_si_sdr_ignores_dc_offsets(references):
    estimate = references.sources[0] + 0.1 * references.sources[1]
    sources = references.sources - references.sources.mean(axis=1, keepdims=True)
    centred = References(sources, sources.sum(axis=0), 8000)
    offset = References(sources + 0.2, centred.mixture - 0.1, 8000)
    expected = SiSdr()(centred, 0, estimate - estimate.mean())
    assert SiSdr(zero_mean=True)(offset, 0, estimate + 0.5) == pytest.approx(expected)
    assert SiSdr()(centred, 0, estimate + 0.5)[0] < expected[0] - 20


def test_zero_mean_si_sdr_treats_a_constant_as_silence(references):
    with pytest.raises(Unscorable, match="estimate is silent"):
        SiSdr(zero_mean=True)(references, 0, np.full(24000, 0.1))


@pytest.mark.parametrize("score", [SiSdr(), BssEval()])
def test_improvement_is_undefined_for_a_silent_mixture(references, score):
    silent_mixture = References(references.sources, np.zeros(24000), 8000)
    assert score(silent_mixture, 0, references.mixture)[1] is None


@pytest.mark.parametrize("score", [SiSdr(), BssEval(), MirEval(), Pesq()])
def test_silent_signal_affects_only_its_own_score(references, score):
    if instructions := getattr(score, "unavailable", lambda: None)():
        pytest.skip(instructions)
    with pytest.raises(Unscorable, match="estimate is silent"):
        score(references, 0, np.zeros(24000))
    first_silent = References(references.sources * [[0], [1]], references.sources[1], 8000)
    with pytest.raises(Unscorable, match="reference is silent"):
        score(first_silent, 0, references.mixture)
    assert np.isfinite(score(first_silent, 1, references.mixture)[0])
