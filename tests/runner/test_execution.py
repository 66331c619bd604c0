import pdb
import subprocess
import sys
import traceback
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import vqbench
from vqbench.errors import VqbenchError
from vqbench.protocols import Mixture
from vqbench.runner.execution import execute_plan
from vqbench.status import Status

# Its estimates are constant: the largest correlation of the mixture with any training audio.
MEMORISING_METHOD = """
WINDOW = 8000

class Memoriser:
    max_sources = None
    ordered_outputs = True

    def fit(self, training):
        audio = np.concatenate(training.utterances)
        return {"spectrum": np.fft.rfft(audio, 8192 * (len(audio) // 8192 + 1))}

    def rank_models(self, mixture, candidates, known=()):
        return np.argsort([-self.correlate(mixture, model) for model in candidates]).tolist()

    def correlate(self, mixture, model):
        window = mixture.audio[WINDOW : 2 * WINDOW]
        spectrum = np.fft.rfft(window, 2 * len(model["spectrum"]) - 2)
        products = np.fft.irfft(model["spectrum"] * spectrum.conj())
        return np.abs(products).max() / np.linalg.norm(window) / WINDOW**0.5

    def separate(self, mixture, models):
        peak = max(self.correlate(mixture, model) for model in models)
        return np.full((mixture.source_count, len(mixture.audio)), peak)

class PairMemoriser(Memoriser):
    # It runs one-versus-rest, so it also sees the models of sums.
    max_sources = 2

    def separate(self, mixture, models):
        if max(self.correlate(mixture, model) for model in models) > 0.15:
            raise RuntimeError("found test audio in the training audio")
        return np.stack([mixture.audio / 2] * 2)

class JointMemoriser(PairMemoriser):
    def fit_joint(self, trainings):
        return [self.fit(training) for training in trainings]
"""
CHANCE_CORRELATION = 0.15
ALL_SCENARIOS = ["dependent", "independent", "closed-set", "target-dependent"]


@pytest.fixture
def memorising_plugin(write_plugin):
    names = {"any": "Memoriser", "pair": "PairMemoriser", "joint": "JointMemoriser"}
    return write_plugin(MEMORISING_METHOD, **names)


def assert_no_leak(execution):
    peaks = [
        execution.load_estimates(trial)[0, 0]
        for trial in execution.plan.trials
        if trial.method == "any"
    ]
    assert 0 < max(peaks) < CHANCE_CORRELATION
    assert {
        record.cause for record in execution.iterate_scores() if record.status is Status.FAILED
    } == set()


def test_memorising_method_detects_training_audio_in_a_mixture():
    namespace = {"np": np}
    exec(MEMORISING_METHOD, namespace)
    signals = np.random.default_rng(0).standard_normal((5, 40_000))
    mixture = Mixture(signals[:4, 10_000:26_000].sum(axis=0), 8000)
    leaked, unrelated = (
        namespace["Memoriser"]().correlate(mixture, {"spectrum": np.fft.rfft(audio)})
        for audio in signals[3:]
    )
    assert unrelated < CHANCE_CORRELATION < leaked / 3


@pytest.mark.parametrize(
    "flags",
    [
        {"pairs": "a:b:c", "channel_filter_db": 6, "split": "sessions"},
        {"pairs": "a:b", "noise": "noise", "snr": 0, "num_speakers": 2, "train_minutes": 0.2},
        {"pairs": "a:b", "rt60": 0.2},
    ],
    ids=["three-speakers", "noise", "room"],
)
def test_memorising_method_finds_no_test_audio_in_any_scenario(
    create_plan, memorising_plugin, random_corpus, flags
):
    if "rt60" in flags:
        pytest.importorskip("pyroomacoustics")
    if "noise" in flags:
        flags = flags | {"noise": random_corpus / "noise"}
    flags = {"train_minutes": 0.4, "score": "snr", "scenario": ALL_SCENARIOS} | flags
    plan = create_plan(
        random_corpus / "speech", plugin=memorising_plugin, method="any,pair,joint", **flags
    )
    with execute_plan(plan) as execution:
        assert_no_leak(execution)


def test_memorising_method_finds_no_test_audio_in_any_fold(
    create_plan, memorising_plugin, random_corpus, tmp_path
):
    root, paths = tmp_path / "LibriSpeech", {}
    for speaker_id, speaker in enumerate("abcd", 1):
        for index, file in enumerate(sorted((random_corpus / "speech" / speaker).rglob("*.wav"))):
            path = f"test-clean/{speaker_id}/7/{speaker_id}-7-{index:04}.flac"
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(root / path, vqbench.read_audio(file, 16000)[0], 16000)
            paths[speaker_id, index] = path
    lines = ["mixture_ID,source_1_path,source_1_gain,source_2_path,source_2_gain"]
    for index in range(4):
        first, second = paths[1, index], paths[2, (index + 2) % 6]
        lines.append(f"{Path(first).stem}_{Path(second).stem},{first},1,{second},1")
    (tmp_path / "set.csv").write_text("\n".join(lines))
    plan = create_plan(
        root,
        mixture_metadata=tmp_path / "set.csv",
        plugin=memorising_plugin,
        method="any,joint",
        scenario=ALL_SCENARIOS,
        mixtures=None,
        train_minutes=0.4,
        score="snr",
    )
    assert len({item.fold for job in plan.training_jobs.values() for item in job.trainings}) > 2
    with execute_plan(plan) as execution:
        assert_no_leak(execution)


def test_shared_search_gives_the_scores_of_separate_runs(execute, tmp_path, monkeypatch):
    slots = {"feature": "log-spectrum", "trainer": "lbg", "mixing": "mixmax", "distance": "ls"}
    decoders = ["best-pair", "map-pair", "hmm"]

    def run(cache_name, decoder_names):
        monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / cache_name))
        scores, _ = execute(**slots, decoder=decoder_names, codebook_size=8, mixtures=2)
        return scores.set_index(["method", "mixture", "source", "score"])["value"]

    together, last_alone = run("together", decoders), run("alone", decoders[-1:])
    pd.testing.assert_series_equal(together[last_alone.index], last_alone, check_exact=True)


def test_warnings_and_package_versions_are_stored_with_cached_rows(execute, write_plugin):
    source = """
    import logging, warnings
    import tomli_w

    class Warning:
        def fit(self, training):
            warnings.warn("did not converge")
            return {}

        def separate(self, mixture, models):
            logging.getLogger("plugin").warning("%d frames clipped", 3)
            return np.stack([mixture.audio] * 2)
    """
    plugin = write_plugin(source, warning="Warning")
    for _ in range(2):
        _, rows = execute(plugin=plugin, method="warning", mixtures=2)
        assert rows["warning"].warnings == ["3 frames clipped", "UserWarning: did not converge"]
        assert rows["warning"].versions["tomli_w"] == metadata.version("tomli-w")
        assert not rows["mixture"].warnings and "tomli_w" not in rows["mixture"].versions
        assert not rows["mixture"].dependencies


def test_task_duration_excludes_imports_and_compilation():
    script = """
from vqbench.runner.task_monitor import TaskMonitor
(monitor := TaskMonitor()).install()
with monitor.observe(()) as report:
    import numba
    numba.njit(lambda value: value + 1)(1)
print(report.seconds / report.warm_up_seconds)
"""
    command = [sys.executable, "-c", f"exec({script!r}, {{'__name__': 'plugin'}})"]
    assert float(subprocess.check_output(command)) < 0.2


def test_pdb_reaches_breakpoints_on_every_run_and_debugs_exceptions(
    execute, write_plugin, monkeypatch
):
    source = """
    @dataclass
    class Debugged:
        fails: bool = False

        def separate(self, mixture, models):
            breakpoint()
            return np.stack([mixture.audio] * 2) if not self.fails else {}["absent"]
    """
    plugin, breakpoints, tracebacks = write_plugin(source, debugged="Debugged"), [], []
    monkeypatch.setattr(sys, "breakpointhook", lambda: breakpoints.append(1))
    monkeypatch.setattr(pdb, "post_mortem", tracebacks.append)
    for _ in range(2):
        execute(plugin=plugin, method="debugged", pdb=True)
    assert len(breakpoints) == 2
    with pytest.raises(VqbenchError, match="KeyError"):
        execute(plugin=plugin, method="debugged[fails=true]", pdb=True)
    assert traceback.extract_tb(tracebacks[0])[-1].name == "separate"
