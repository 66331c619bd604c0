"""A warm cache and an empty one agree, whichever input of a plugin changes."""

import os
import random
import sys
import types

import numpy as np
import pandas as pd
import pytest
import soundfile

PLUGIN = """
import functools, importlib, os, runpy, subprocess, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
from vqbench import hookimpl
HERE = Path(__file__).parent
{preamble}
class Constant:
    def separate(self, mixture, models):
        with open(HERE.parent / "calls.log", "a") as log:
            print({name!r}, file=log)
        return np.full((2, len(mixture.audio)), float({expression}))

@hookimpl
def vqbench_methods():
    return {{{name!r}: Constant}}
"""
FIRST_SAMPLE_SCORE = """
class FirstSample:
    def __call__(self, references, source, estimate):
        return estimate[0]
"""
MEMOISED_READER = """
import functools, pathlib
@functools.cache
def read_value():
    return pathlib.Path(__file__).with_name("memoised.txt").read_text()
"""
# By name: the plugin's preamble, the expression of its value, and the file that holds the value.
CASES = {
    "package-init": ("import package.module", "package.VALUE", "package/__init__.py"),
    "dynamic-import": ("", "importlib.import_module('dyn' + 'amic').VALUE", "dynamic.py"),
    "script": ("", "runpy.run_path(HERE / 'script.py')['VALUE']", "script.py"),
    "read-at-import": ("VALUE = (HERE / 'import.txt').read_text()", "VALUE", "import.txt"),
    "memoised-first": ("import reader", "reader.read_value()", "memoised.txt"),
    "memoised-second": ("import reader", "reader.read_value()", "memoised.txt"),
    "thread": ("", "ThreadPoolExecutor().submit(np.loadtxt, HERE / 't.txt').result()", "t.txt"),
    "soundfile": ("import soundfile", "soundfile.read(HERE / 'a.wav')[0][0]", "a.wav"),
    "subprocess": ("", "subprocess.check_output([sys.executable, '-S', HERE / 'p.py'])", "p.py"),
    "environment": ("", "os.environ['PLUGIN_VALUE']", None),
    "absent-file": ("", "sum(n for n in range(9) if os.path.exists(HERE / f'{n}.flag'))", None),
    "listing": ("", "sum(int(p.stem) for p in (HERE / 'listed').iterdir())", None),
    "absent-module": (
        "def load():\n    try: import optional_module\n    except ImportError: return 1\n"
        "    return optional_module.VALUE",
        "load()",
        None,
    ),
}


def set_value(directory, name, value, monkeypatch):
    """Make the case return `value`, keeping each file's size and modification time."""
    if name == "environment":
        monkeypatch.setenv("PLUGIN_VALUE", str(value))
    elif name in ("absent-file", "listing"):
        parent = directory / "listed" if name == "listing" else directory
        for path in parent.glob("*.flag"):
            path.unlink()
        (parent / f"{value}.flag").touch()
    elif name == "absent-module":
        if value != 1:
            (directory / "optional_module.py").write_text(f"VALUE = {value}")
    else:
        path = directory / CASES[name][2]
        if path.suffix == ".wav":
            soundfile.write(path, np.full(4, float(value)), 8000, "FLOAT")
        elif name == "subprocess":
            path.write_text(f"print({value})")
        else:
            path.write_text(f"VALUE = {value}" if path.suffix == ".py" else str(value))
        os.utime(path, (1e9, 1e9))


@pytest.fixture
def score_plugin(write_plugin, tmp_path, monkeypatch):
    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path.parent / "bytecode"))
    return write_plugin(FIRST_SAMPLE_SCORE, "scores", "score.py", first="FirstSample")


def get_values(scores):
    return scores.groupby("method")["value"].first().to_dict()


def test_warm_cache_equals_empty_cache_after_random_edits(
    execute, score_plugin, tmp_path, monkeypatch
):
    directory = tmp_path / "plugins"
    for subdirectory in ("package", "listed"):
        (directory / subdirectory).mkdir(parents=True)
    (directory / "package" / "module.py").touch()
    (directory / "reader.py").write_text(MEMOISED_READER)
    files = [score_plugin]
    for index, (name, (preamble, expression, _)) in enumerate(CASES.items()):
        files.append(directory / f"plugin{index}.py")
        files[-1].write_text(PLUGIN.format(name=name, preamble=preamble, expression=expression))

    def run():
        (tmp_path / "calls.log").write_text("")
        scores, rows = execute(plugin=files, method=list(CASES), score="first")
        return scores, rows, set((tmp_path / "calls.log").read_text().split())

    names = random.Random(0).sample(list(CASES), len(CASES))
    expected, previous_rows = {}, None
    for value, edited_names in enumerate([set(names), set(names[:6]), set(names[6:]), set()], 1):
        if edited_names & {"memoised-first", "memoised-second"}:
            edited_names |= {"memoised-first", "memoised-second"}
        for name in edited_names:
            set_value(directory, name, value, monkeypatch)
            expected[name] = value
        scores, rows, computed_names = run()
        assert {name: get_values(scores)[name] for name in CASES} == expected
        assert computed_names == edited_names
        for name in CASES if previous_rows else ():
            before, after = previous_rows[name].dependencies, rows[name].dependencies
            has_changed = any(before[key] != after[key] for key in before.keys() & after.keys())
            assert has_changed == (name in edited_names), name
        previous_rows = rows

    monkeypatch.setenv("VQBENCH_CACHE", str(tmp_path / "empty-cache"))
    pd.testing.assert_frame_equal(run()[0], scores)


def test_result_is_not_reused_if_a_file_changed_while_it_was_computed(
    execute, score_plugin, tmp_path
):
    (tmp_path / "plugins").mkdir()
    preamble = """
def read_during_edit():
    value = (path := HERE / "value.txt").read_text()
    with open(HERE.parent / "calls.log", "a") as log:  # Appending is not a dependency.
        is_first_call = log.tell() < 10
    if is_first_call:
        path.write_text("5")
        value = path.read_text()
        path.write_text("1")
    return value
"""
    plugin = tmp_path / "plugins" / "plugin.py"
    plugin.write_text(
        PLUGIN.format(name="edited", preamble=preamble, expression="read_during_edit()")
    )
    (tmp_path / "plugins" / "value.txt").write_text("1")
    flags = {"plugin": [score_plugin, plugin], "method": "edited", "score": "first"}
    assert [get_values(execute(**flags)[0])["edited"] for _ in range(2)] == [5, 1]


NOTEBOOK = """
import functools
import numpy as np
OFFSET = 0

@functools.cache
def get_offset():
    return OFFSET

def create_method(value):
    class Constant:
        def separate(self, mixture, models):
            return np.full((2, len(mixture.audio)), value + get_offset())
    return Constant
"""


def test_notebook_components_run_and_follow_their_globals_and_closures(
    execute, score_plugin, monkeypatch
):
    notebook = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", notebook)
    exec(NOTEBOOK, vars(notebook))

    def run(value):
        methods = {
            "by-class": notebook.create_method(value),
            "by-instance": notebook.create_method(5)(),
        }
        values = get_values(execute(plugin=score_plugin, method=methods, score="first")[0])
        return values["by-class"], values["by-instance"]

    assert run(1) == (1, 5)
    notebook.OFFSET = 10
    assert run(1) == (11, 15)
    assert run(2) == (12, 15)
