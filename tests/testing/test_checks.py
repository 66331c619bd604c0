from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

from vqbench import Codebook, Decoding, SpectralFeature, testing
from vqbench_plugins.distances.itakura_saito import ItakuraSaito
from vqbench_plugins.distances.likelihood import Likelihood
from vqbench_plugins.features.mlt import Mlt
from vqbench_plugins.features.spectra import LogSpectrum
from vqbench_plugins.reconstructions.masks import WienerMask


def create_component(function=None, base=object, **attributes):
    """Return a component that calls `function`, or a `base` with some attributes replaced."""
    call = {"__call__": staticmethod(function)} if function else {}
    return type("Faulty", (base,), call | attributes)()


def draw_unseeded_noise(shape):
    return np.random.default_rng().normal(size=shape)


@dataclass(frozen=True)
class DelayedMlt(Mlt):
    def synthesise(self, vectors, mixture):
        return np.roll(super().synthesise(vectors, mixture), 1)


@dataclass(frozen=True)
class DelayedFrames(SpectralFeature):
    provides: ClassVar = {"magnitude"}

    def encode(self, audio, rate):
        return np.roll(super().encode(audio, rate), 1, axis=0)


@dataclass(frozen=True)
class Cepstrum(LogSpectrum):
    def encode(self, audio, rate):
        return np.fft.irfft(super().encode(audio, rate))[:, :20]


def train_without_variances(data, size, rng):
    return Codebook(data.vectors[:size], priors=np.ones(size) / size)


def decode_first_pair(search, models):
    indices = np.zeros((len(search.frames), 1), int)
    return Decoding(indices, indices, indices + 1.0)


def fit_joint_randomly(self, trainings, *_):
    return [{"weights": draw_unseeded_noise(3)}] * len(trainings)


def read_undeclared_sources(mixture, _):
    return np.stack([mixture.sources[0]] * 2)


FAULTY_COMPONENTS = [
    ("feature", DelayedMlt(), "delayed by 1 samples"),
    ("feature", DelayedFrames(), "1 late"),
    ("feature", LogSpectrum(floor_db=-np.inf), "silence, is not finite"),
    ("feature", create_component(base=LogSpectrum, provides={"linear"}), "do not add"),
    ("feature", create_component(base=LogSpectrum, provides={"positive"}), "not every value"),
    ("feature", create_component(base=Mlt, provides={"log-magnitude"}), "no natural logarithm"),
    ("feature", create_component(base=Mlt, exponent=2), "`exponent`"),
    ("trainer", create_component(lambda data, size, rng: data.vectors[: size + 1]), "shape"),
    (
        "trainer",
        create_component(lambda data, size, rng: draw_unseeded_noise((size, 12))),
        "not deterministic",
    ),
    ("mixing", create_component(lambda a, b: (a + b).sum(axis=-1)), "shape"),
    ("mixing", create_component(lambda a, b: a + b + np.nan), "not finite"),
    ("mixing", create_component(lambda a, b: np.multiply(a, 2, out=a) + b), "alters"),
    ("mixing", create_component(lambda a, b: a + b - (a + b).mean()), "broadcast"),
    ("mixing", create_component(np.maximum, structure="additive"), "declares"),
    ("mixing", create_component(np.logaddexp, structure="maximum"), "declares"),
    (
        "distance",
        create_component(lambda x, m: np.abs(x - m).sum(axis=-1), quadratic=True),
        "declares",
    ),
    (
        "distance",
        create_component(lambda x, m: (x / m).sum(axis=-1), base=ItakuraSaito),
        "declares factors",
    ),
    (
        "decoder",
        create_component(lambda s, _: Decoding(*s.best()[:2], s.best().costs * 0)),
        "sum to 1",
    ),
    ("reconstruction", create_component(lambda a, b: np.stack([a, b]) / (a + b)), "not finite"),
    (
        "method",
        create_component(separate=lambda _, m, __: np.roll([m.audio] * 2, -1, axis=1)),
        "by -1",
    ),
    ("method", create_component(separate=lambda _, m, __: [m.audio[1:]] * 2), "wrong length"),
    ("method", create_component(separate=staticmethod(read_undeclared_sources)), "NoneType"),
    (
        "score",
        create_component(lambda r, s, e: np.abs(r.sources[s] - e).mean()),
        "higher_is_better",
    ),
    ("score", create_component(lambda r, s, e: (1.0, 2.0)), "2 values"),
    ("feature", Cepstrum(), "not near the sources' maximum"),
    ("trainer", create_component(train_without_variances, provides={"variances"}), "returns none"),
    (
        "trainer",
        create_component(lambda d, k, _: Codebook(d.vectors[:k], priors=np.ones(k))),
        "sum",
    ),
    ("distance", create_component(lambda x, m, v: (x / v).sum(-1), base=Likelihood), "factors"),
    ("decoder", create_component(decode_first_pair), "uses_search = False"),
    ("reconstruction", create_component(base=WienerMask, fit_joint=fit_joint_randomly), "determin"),
    ("reconstruction", create_component(base=WienerMask, fit_joint=lambda *_: [{}]), "1 models"),
    ("method", create_component(fit_joint=fit_joint_randomly), "fit_joint is not deterministic"),
    ("method", create_component(separate=lambda _, m, __: [m.audio] * 2, max_sources=3), "length"),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("kind", "component", "message"), FAULTY_COMPONENTS)
def test_check_component_reports_violation(kind, component, message):
    with pytest.raises(AssertionError, match=message):
        testing.check_component(kind, component)


def test_check_passes_every_builtin(run_command):
    exit_code, output, _ = run_command("check")
    assert exit_code == 0, output
    assert output.count("ok  ") > 50


def test_check_reports_crash_and_continues(run_command, write_plugin):
    source = "class Good:\n    def __call__(self, a, b): return a + b\n"
    source += "class Fatal:\n    def __call__(self, a, b): os.abort()"
    exit_code, output, _ = run_command(
        "check", "--plugin", write_plugin(source, "mixing_models", fatal="Fatal", good="Good")
    )
    assert exit_code == 1
    assert "crashed" in output
    assert "1 passed, 1 failed" in output


def test_check_expands_sweeps(run_command):
    exit_code, output, _ = run_command("check", "wiener-mask[power=1|2|-1]")
    assert exit_code == 1
    assert "ok    reconstruction wiener-mask[power=2]" in output
    assert "2 passed, 1 failed" in output
