from itertools import product

import numpy as np
import pandas as pd
import pytest

import vqbench
from vqbench.experiments.planning import plan_run
from vqbench.experiments.requests import resolve_requests
from vqbench.runner.execution import execute_plan

SMALL_EXPERIMENT = {"mixtures": 1, "train_minutes": 0.1, "score": "si-sdr", "jobs": 1}


@pytest.fixture
def write_plugin(write_plugin):
    """Plugins here import few names, because each worker process imports them again."""

    def write_small_plugin(*arguments, **keywords):
        path = write_plugin(*arguments, **keywords)
        path.write_text(path.read_text().replace("import *", "import InputError, hookimpl"))
        return path

    return write_small_plugin


@pytest.fixture
def create_plan():
    def create_plan(corpus=None, **flags):
        flags = {
            name: value for name, value in (SMALL_EXPERIMENT | flags).items() if value is not None
        }
        return plan_run(resolve_requests(corpus, None, flags)[0]).plan

    return create_plan


@pytest.fixture
def execute(create_plan):
    """Run an experiment without writing results. Returns its scores and its rows by method."""

    def execute(corpus=None, **flags):
        with execute_plan(create_plan(corpus, **flags)) as execution:
            rows = {row.method: row for row in execution.summarise_rows()}
            return pd.DataFrame(execution.iterate_scores()), rows

    return execute


def write_random_signal(path, seed, seconds=3):
    """White noise with a syllabic envelope: it correlates with nothing but its own copies."""
    times = np.arange(seconds * 8000) / 8000
    envelope = 0.55 + 0.45 * np.sin(2 * np.pi * (3 + seed % 7 / 5) * times + seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    signal = 0.1 * envelope * np.random.default_rng(seed).standard_normal(len(times))
    vqbench.write_audio(path, signal, 8000)


@pytest.fixture(scope="session")
def random_corpus(tmp_path_factory):
    """`speech/` has the speakers a to e, each with three sessions. `noise/` has one noise."""
    root = tmp_path_factory.mktemp("random-corpus")
    for seed, (speaker, session, index) in enumerate(product("abcde", range(3), range(2))):
        write_random_signal(root / "speech" / speaker / f"day{session}" / f"{index}.wav", seed)
    write_random_signal(root / "noise" / "hiss.wav", 100, seconds=30)
    return root
