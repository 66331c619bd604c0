import importlib
import inspect
import runpy
import site
import subprocess
import sys
import venv

import pytest

from vqbench import InputError
from vqbench.components.kinds import HOOKS
from vqbench.testing.scaffold import create_plugin_package


@pytest.mark.parametrize("kind", HOOKS)
def test_package_of_each_kind_passes_its_own_tests(kind, tmp_path, monkeypatch):
    directory, module_name = tmp_path / f"new-{kind}", f"vqbench_new_{kind}"
    create_plugin_package(directory, kind)
    monkeypatch.syspath_prepend(directory / "src")
    assert list(getattr(importlib.import_module(module_name), HOOKS[kind])()) == [f"new-{kind}"]
    namespace = runpy.run_path(directory / "tests" / f"test_{module_name}.py")
    tests = [function for name, function in namespace.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test(**dict.fromkeys(inspect.signature(test).parameters, directory))


@pytest.mark.parametrize(
    ("name", "kind", "message"),
    [
        ("idea", "mixer", "mixer"),
        ("plugins", "score", "no usable plugin name"),
        ("lbg", "trainer", "already registered"),
    ],
)
def test_invalid_request_writes_nothing(name, kind, message, tmp_path):
    with pytest.raises(InputError, match=message):
        create_plugin_package(tmp_path / name, kind)
    assert not list(tmp_path.iterdir())


def test_installed_package_reaches_the_leaderboard(run_command, tmp_path):
    assert run_command("new-plugin", "My Idea")[0] == 0
    assert run_command("new-plugin", "My Idea")[0] == 2
    # The new environment imports this one's packages, so that nothing is downloaded.
    venv.create(tmp_path / "env", symlinks=True)
    (site_packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (site_packages / "parent.pth").write_text("".join(lines))

    def run_module(*arguments):
        command = [tmp_path / "env" / "bin" / "python", "-m", *arguments]
        process = subprocess.run(command, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr

    run_module("pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "./My Idea")
    run_module("pytest", "My Idea")
    run_module(
        *("vqbench", "run", "--mixing", "my-idea", "--trainer", "lbg", "--feature", "log-spectrum"),
        *("--distance", "ls", "--mixtures", "1", "--codebook-size", "8", "--score", "snr"),
        *("--train-minutes", "0.2", "--out", "out"),
    )
    assert "my-idea" in (tmp_path / "out" / "leaderboard.csv").read_text()
    assert "vqbench-my-idea" in (tmp_path / "out" / "manifest.json").read_text()
    assert "my-idea" not in subprocess.getoutput(f"{sys.executable} -m vqbench list mixing")
