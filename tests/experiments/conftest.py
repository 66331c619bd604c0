import pytest

import vqbench
from vqbench.experiments.planning import plan_run
from vqbench.experiments.requests import resolve_requests


@pytest.fixture
def create_plan():
    """Return a function from the keywords of `run` to its Plan."""

    def create_plan(corpus=None, **flags):
        (request,) = resolve_requests(corpus, None, flags)
        return plan_run(request).plan

    return create_plan


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory, demo_speech):
    """A directory with twelve utterances of each of alice, bob and carol."""
    directory = tmp_path_factory.mktemp("corpus") / "speech"
    for speaker, utterances in zip(("alice", "bob", "carol"), demo_speech.values(), strict=True):
        for index, audio in enumerate(utterances[:12]):
            vqbench.write_audio(directory / speaker / f"{index}.wav", audio, 8000)
    return directory


@pytest.fixture
def run_small(small_corpus, run_experiment):
    """Return `run_experiment` for `small_corpus`, with one-second mixtures."""
    return lambda **flags: run_experiment(small_corpus, **{"max_seconds": 1} | flags)
