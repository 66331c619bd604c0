from dataclasses import dataclass

import pytest
import typer
from typer.testing import CliRunner

from vqbench import Clip, Corpus, InputError
from vqbench.cli.corpus import corpus as command
from vqbench.corpus.resolver import open_corpus, resolve_corpus
from vqbench_datasets import vqbench_corpora


@dataclass(frozen=True)
class CatchAllLoader:
    def recognises(self, path):
        return True

    def load(self, path):
        return Corpus("catch-all", [Clip(path, "someone")])


class BrokenLoader:
    def recognises(self, path):
        raise KeyError("oops")

    load = recognises


def run_corpus_command(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_specific_loader_precedes_last_resort_unless_named(write_speakers):
    root, loaders = (
        write_speakers(files=1),
        {**vqbench_corpora(), "catch-all": CatchAllLoader, "broken": BrokenLoader},
    )
    assert open_corpus(str(root), loaders).name == "catch-all"
    assert open_corpus(f"folder:{root}", loaders).name == "speech"
    with pytest.raises(InputError, match=r"several layouts \(catch-all, twin\)"):
        open_corpus(str(root), {**loaders, "twin": CatchAllLoader})
    with pytest.raises(InputError, match=r"'broken' loader.*oops"):
        open_corpus(f"broken:{root}", loaders)


def test_local_directory_with_loader_name_precedes_download(write_recording, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("librispeech", "demo"):
        write_recording(f"{name}/a/1.wav")
    (tmp_path / "librispeech" / "manifest.json").touch()
    write_recording("grid/examples/clean-0123456789ab-s1.wav")
    assert resolve_corpus("librispeech", vqbench_corpora()) == ("folder", tmp_path / "librispeech")
    assert resolve_corpus("demo", vqbench_corpora()) == ("demo", None)
    assert resolve_corpus("grid", vqbench_corpora()) == ("grid", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no/such/directory", "does not exist"),
        ("demmo", "Did you mean 'demo'"),
        ("timmit:.", "Did you mean 'timit'"),
        ("timit:absent", "absent does not exist"),
        ("timit", "timit:PATH"),
        ("timit:.", "no audio in the layout"),
        (".", "Found no audio"),
        ("", "does not exist"),
    ],
)
def test_missing_corpus_is_refused_with_cause(load_corpus, tmp_path, monkeypatch, text, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        load_corpus(text)


def test_corpus_command_shows_speakers_and_every_problem(write_speakers):
    root = write_speakers(["[bold]a", ":smile:"], files=3)
    result = run_corpus_command(root)
    assert result.exit_code == 0
    rows = [line.split() for line in result.stdout.splitlines()]
    assert rows[1:3] == [[name, "?", "3", "0.1", "8000"] for name in (":smile:", "[bold]a")]
    for name in ("x.wav", "y.wav"):
        (root / "[bold]a" / name).touch()
    result = run_corpus_command(root)
    assert result.exit_code == 1
    assert result.output.count("is an empty file") == 2


def test_documented_loader_works_as_plugin_file(write_recording, tmp_path, pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "corpora.md").read_text(encoding="utf-8")
    plugin = tmp_path / "interviews.py"
    plugin.write_text(manual.split("```python")[1].split("```")[0])
    write_recording("talks/anna--work.wav")
    write_recording("talks/bert--work.wav")
    result = run_corpus_command(tmp_path / "talks", "--plugin", plugin)
    assert "interviews (interviews): 2 speakers" in result.stdout


@pytest.mark.parametrize("split", ["TEST", "dev"])
def test_unknown_split_from_plugin_is_refused(tmp_path, split):
    class Loader:
        def load(self, path):
            return Corpus("mine", [Clip(tmp_path / "1.wav", "a", split=split)])

    with pytest.raises(InputError, match=split):
        open_corpus("mine", {"mine": Loader})
