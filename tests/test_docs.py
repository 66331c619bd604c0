"""The manual's examples, each page's in order, on a very small corpus."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import vqbench
from vqbench.defaults import load_defaults

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These need a licensed corpus, or the speech behind the published leaderboards.
UNAVAILABLE_DATA = re.compile(r"timit:|asterisk|leaderboard/(?!local)")


@pytest.fixture
def example_directory(tmp_path, demo_speech, monkeypatch):
    """A directory with the input files that the examples name."""
    small_defaults = {
        "mixtures": 2,
        "max_seconds": 1,
        "train_minutes": 0.1,
        "score": ["si-sdr"],
        "codebook_size": 8,
        "jobs": 1,
    }
    monkeypatch.setitem(load_defaults()["corpora"]["demo"], "flags", {})
    for name, value in small_defaults.items():
        monkeypatch.setitem(load_defaults(), name, value)
    utterances_by_speaker = dict(zip(("alice", "bob", "carol"), demo_speech.values(), strict=True))
    for name, utterances in utterances_by_speaker.items():
        for number, audio in enumerate(utterances[:20]):
            vqbench.write_audio(tmp_path / "speech" / name / f"{number}.wav", audio, 8000)
        vqbench.write_audio(tmp_path / "clean" / f"{name}.wav", utterances[-1][:9000], 8000)
    (tmp_path / "my-speech").symlink_to("speech")
    mixture = np.add(
        utterances_by_speaker["alice"][-1][:9000], utterances_by_speaker["bob"][-1][:9000]
    )
    vqbench.write_audio(tmp_path / "meeting.wav", mixture, 8000)
    (tmp_path / "experiment.toml").write_text('method = "max-vq"')
    return tmp_path


@pytest.mark.parametrize(
    "page", [p for p in PAGES if CODE_BLOCK.search(p.read_text())], ids=lambda p: p.name
)
def test_documented_examples_run(page, example_directory, run_command):
    def assert_command_succeeds(*arguments):
        exit_code, stdout, stderr = run_command(*arguments)
        assert exit_code == 0, f"{arguments}\n{stdout}\n{stderr}"

    if page.name == "statistics.md":
        assert_command_succeeds("run", "--method", "max-vq,radfar-log-spectrum")
    for language, text in CODE_BLOCK.findall(page.read_text()):
        if language == "toml":
            (example_directory / "example.toml").write_text(text)
            assert_command_succeeds("run", "example.toml")
        elif "@hookimpl" in text:
            (example_directory / "plugin.py").write_text(text)
            assert_command_succeeds("check", "--plugin", "plugin.py")
        elif language == "python":
            exec(text, {})
        else:
            for line in re.findall(r"^vqbench (.*)", text, re.MULTILINE):
                for source in ("s1", "s2") if "--estimates" in line else ():
                    shutil.copytree(
                        example_directory / "work" / "mix", example_directory / "mine" / source
                    )
                if not UNAVAILABLE_DATA.search(line):
                    assert_command_succeeds(*shlex.split(line, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_api_reference_matches_docstrings():
    generator = runpy.run_path(ROOT / "docs" / "generate_reference.py")
    actual = generator["REFERENCE_PATH"].read_text(encoding="utf-8")
    assert actual == generator["build_reference"](), "Run python docs/generate_reference.py"
