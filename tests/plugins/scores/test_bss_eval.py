import json

import numpy as np
import pytest

import vqbench
from vqbench import References
from vqbench_plugins.scores.bss_eval import BssEval, MirEval
from vqbench_plugins.scores.ratios import SiSdr

requires_mir_eval = pytest.mark.skipif(
    bool(MirEval().unavailable()), reason="needs the mir-eval extra"
)


@pytest.mark.parametrize("case", ["01", "02", "09"])
def test_bss_eval_matches_published_values(shared_directory, case):
    directory = shared_directory / "reference" / "bss-eval"
    expected = json.loads((directory / f"output{case}.json").read_text())["Sources"]
    paths = [sorted((directory / f"{prefix}{case}").iterdir()) for prefix in ("ref", "est")]
    result = vqbench.score(*paths, ["bss-eval"])
    for column, name in {"sdr": "Distortion", "sir": "Interference", "sar": "Artifact"}.items():
        published = np.atleast_1d(expected[f"Source to {name}"]).astype(float)
        # The published SIR of a single source is infinite, and here it has no value.
        published[np.isinf(published)] = np.nan
        np.testing.assert_allclose(np.array(result[column], float), published, atol=1e-6)
    assert result["permutation"] == np.ravel(expected["Source permutation"]).tolist()


@requires_mir_eval
@pytest.mark.parametrize("source", [0, 1])
def test_bss_eval_agrees_with_mir_eval(references, source):
    noise = np.random.default_rng(source).normal(0, 0.01, 24000)
    filtered = np.convolve(references.sources[source], [1, 0.4, -0.2])[:24000]
    estimate = filtered + 0.2 * references.mixture + noise
    sdr, _, sir, sar = BssEval()(references, source, estimate)
    np.testing.assert_allclose([sdr, sir, sar], MirEval()(references, source, estimate), atol=1e-6)


def test_sdri_is_sdr_minus_the_sdr_of_the_mixture(references):
    mixture_sdr, mixture_sdri, _, _ = BssEval()(references, 1, references.mixture)
    sdr, sdri, _, _ = BssEval()(references, 1, references.sources[1] + 0.1 * references.sources[0])
    assert mixture_sdri == 0
    assert sdri == pytest.approx(sdr - mixture_sdr)
    assert sdri == pytest.approx(20, abs=1)


@pytest.mark.parametrize("score", [BssEval(), pytest.param(MirEval(), marks=requires_mir_eval)])
@pytest.mark.parametrize("gains", [[1], [1, 0]])
def test_sir_is_undefined_with_one_active_reference(references, score, gains):
    sources = references.sources[: len(gains)] * np.array(gains)[:, None]
    values = score(References(sources, sources.sum(axis=0), 8000), 0, references.mixture)
    assert values[-2] is None
    assert values[0] == pytest.approx(values[-1])


def test_noise_counts_as_interference(references):
    speech, noise = references.sources
    with_noise = References(speech[None], references.mixture, 8000, noise=noise)
    estimate = speech + 0.1 * noise
    assert BssEval()(with_noise, 0, estimate) == pytest.approx(BssEval()(references, 0, estimate))


def test_low_pass_filter_lowers_si_sdr_but_not_sdr(references):
    filtered = np.convolve(references.sources[0], np.hanning(33))[:24000]
    assert BssEval()(references, 0, filtered)[0] > 20 > 0 > SiSdr()(references, 0, filtered)[0]


def test_mir_eval_names_its_extra_when_absent(monkeypatch):
    monkeypatch.setattr("vqbench_plugins.scores.bss_eval.find_spec", lambda _: None)
    assert "the extra `mir-eval`" in MirEval().unavailable()
