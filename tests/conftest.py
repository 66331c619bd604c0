import os
import sys
from itertools import count
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import settings

import vqbench
from vqbench import cli
from vqbench.components.registry import Registry
from vqbench.corpus.resolver import open_corpus

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Use a temporary cache directory instead of the user's."""
    os.environ["VQBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared_directory():
    """Real speech, noise and published scores, in a directory beside the checkout."""
    directory = ROOT.parent / "shared"
    if not (directory / "speech").is_dir():
        pytest.skip("needs real speech and reference scores in a 'shared' sibling directory")
    return directory


@pytest.fixture
def no_figures(monkeypatch):
    """Skip the figures, which take most of a small run's time. The report tests draw them."""
    monkeypatch.setattr("vqbench.reports.outputs.plan_figures", lambda *_: [])


@pytest.fixture
def run_experiment(tmp_path, no_figures):
    """Run a small experiment on the demo corpus, each time in a new output directory."""
    run_numbers = count()

    def run_experiment(corpus=None, **flags):
        default_flags = {"mixtures": 2, "codebook_size": 8, "train_minutes": 0.3, "score": "si-sdr"}
        out = tmp_path / f"out{next(run_numbers)}"
        return vqbench.run(corpus, **default_flags | {"jobs": 1, "out": out} | flags)

    return run_experiment


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys, no_figures):
    """Run the command line in this process, in tmp_path. Returns (exit code, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["vqbench", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code or 0, *capsys.readouterr()

    return run_command


@pytest.fixture
def write_plugin(tmp_path):
    """Write a plugin file that registers the named classes of some source text."""

    def write_plugin(source, hook="methods", file="plugin.py", **classes):
        factory_items = ", ".join(f"{name!r}: {factory}" for name, factory in classes.items())
        path = tmp_path / file
        path.write_text(
            "import os, time\nfrom dataclasses import dataclass\nimport numpy as np\n"
            f"from vqbench import *\n{dedent(source)}\n"
            f"@hookimpl\ndef vqbench_{hook}():\n    return {{{factory_items}}}\n"
        )
        return path

    return write_plugin


@pytest.fixture(scope="session")
def demo_speech():
    """Each demo speaker's utterances, at 8 kHz."""
    clips = open_corpus("demo", Registry().get_factories("corpus")).clips
    utterances_by_speaker = {}
    for clip in clips:
        audio, rate = vqbench.read_audio(clip.path)
        stop = None if clip.end is None else round(clip.end * rate)
        utterances_by_speaker.setdefault(clip.speaker, []).append(
            audio[round(clip.start * rate) : stop]
        )
    return utterances_by_speaker
