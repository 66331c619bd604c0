from importlib.metadata import version

import pytest
import typer

from vqbench import cli

COMMANDS = typer.main.get_command(cli.create_app()).commands


def test_version_prints_package_version(run_command):
    assert run_command("--version")[:2] == (0, f"vqbench {version('vqbench')}\n")


@pytest.mark.parametrize(
    "arguments",
    [
        "run --seed 1 --seed 2",
        "plan --rate=8000 --rate=16000",
        "export --out a --out b",
        "reproduce name --mixtures 1 --mixtures=1",
        "train audio --method a --method b",
        "separate audio --out a --out b",
        "score --reference a b --mixture c --mixture d",
        "report results --rank-by a --rank-by b",
        "compare results a b --score a --score b",
        "new-plugin directory --kind feature --kind score",
    ],
)
def test_repeated_single_valued_option_is_refused(run_command, arguments):
    exit_code, _, stderr = run_command(*arguments.split())
    assert exit_code == 2
    assert "takes one value, but is given 2 times" in stderr


def test_every_command_refuses_repeated_options():
    assert all(isinstance(command, cli.StrictCommand) for command in COMMANDS.values())


@pytest.mark.parametrize(
    "arguments", ["list scores", "plan --method mixture", "corpus demo", "reproduce absent"]
)
def test_plugin_fault_is_reported_once(run_command, write_plugin, arguments):
    plugin = write_plugin("class A: pass", "scores", snr="A")
    _, _, stderr = run_command(*arguments.split(), "--plugin", plugin)
    assert sum(line.startswith("Plugin plugin.py") for line in stderr.splitlines()) == 1


def test_list_shows_parameter_ranges(run_command):
    assert "codebook_size=1024 (from 1 to 16384)" in run_command("list", "methods")[1]


@pytest.mark.parametrize("command", ["list", "check", "plan"])
def test_disable_plugin_refuses_unknown_name(run_command, command):
    exit_code, _, stderr = run_command(command, "--disable-plugin", "absent-plugin")
    assert (exit_code, "'absent-plugin'" in stderr) == (2, True)
