import ast
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import vqbench
from vqbench import InputError
from vqbench.codebooks.combination import build_method
from vqbench.components.registry import Registry
from vqbench.components.spec import expand_sweep, parse_spec

ROOT = Path(__file__).parents[2]


def test_expand_sweep_keeps_nested_parameters():
    assert list(map(str, expand_sweep("a[x=1|2, y=b[z=3,w=4]]"))) == [
        "a[x=1,y=b[z=3,w=4]]",
        "a[x=2,y=b[z=3,w=4]]",
    ]
    assert expand_sweep("a[x=1|2,y=3]")[0].family == "a[y=3]"


def test_method_parameter_is_forwarded_to_the_slot_that_has_it():
    method = build_method(
        Registry(), parse_spec("max-vq[window_ms=64,trainer=kmeans[rounds=5]]")
    ).method
    assert (method.feature.window_ms, method.feature.hop_ms, method.trainer.rounds) == (64, 8, 5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max-qv", "Did you mean 'max-vq'"),
        ("max-vq[windows_ms=3]", "Did you mean 'window_ms'"),
        ("max-vq[codebook_size=many]", "an integer"),
        ("max-vq[codebook_size=1000000]", "from 1 to 16384"),
        ("max-vq[gain=best]", "one of estimate, equal, oracle"),
        ("max-vq[gain]", "no value"),
        ("stft-vq[exponent=-1]", "above 0"),
    ],
)
def test_build_method_rejects_invalid_names_and_values(text, message):
    with pytest.raises(InputError, match=message):
        build_method(Registry(), parse_spec(text))


@pytest.mark.parametrize(
    ("source", "hook", "name", "message"),
    [
        ("import no_such_module", "methods", "new", "failed to load: ModuleNotFoundError"),
        ("raise SystemExit", "methods", "new", "failed to load"),
        ("class A: pass", "method", "new", "Did you mean 'vqbench_methods'"),
        ("class A: pass", "methods", "wiener", "'wiener', which is already registered by vqbench"),
        ("A = object()", "methods", "new", "instance"),
        ("class A: pass\ndef vqbench_scores(): pass", "methods", "new", "without the @hookimpl"),
    ],
)
def test_faulty_plugin_is_reported_and_other_plugins_load(
    write_plugin, run_command, source, hook, name, message
):
    exit_code, stdout, stderr = run_command(
        "list", "methods", "--plugin", write_plugin(source, hook, **{name: "A"})
    )
    assert exit_code == 0
    assert "wiener (vqbench)" in stdout
    assert "Plugin plugin.py" in stderr
    assert message in stderr


def list_imports(directory):
    files = list(directory.rglob("*.py"))
    assert files
    for file in files:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield node.module
            elif isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)


def test_core_imports_no_plugin_and_plugins_import_only_public_names():
    assert not [name for name in list_imports(ROOT / "vqbench") if name.startswith("vqbench_")]
    assert not [name for name in list_imports(ROOT / "plugins") if name.startswith("vqbench.")]
    assert all(getattr(vqbench, name) is not None for name in vqbench.__all__)


def test_start_up_imports_no_slow_library():
    report = "print([m for m in ('numba', 'scipy', 'matplotlib', 'pandas') if m in sys.modules])"
    code = (
        f"import sys, vqbench.cli; from vqbench.components.registry import *; Registry(); {report}"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Install a distribution `extra-plugin` whose entry point is the given source."""

    def install_plugin(source):
        metadata_directory = tmp_path / "extra_plugin-1.0.dist-info"
        metadata_directory.mkdir()
        (metadata_directory / "METADATA").write_text("Name: extra-plugin\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text("[vqbench]\nextra = extra_module\n")
        (tmp_path / "extra_module.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)

    return install_plugin


def test_broken_installed_plugin_is_logged_unless_it_is_disabled(install_plugin, caplog):
    install_plugin("raise RuntimeError('broken')")
    assert not Registry(disabled=["Extra_Plugin"]).problems and not caplog.records
    Registry()
    assert caplog.messages == ["Plugin extra-plugin failed to load: RuntimeError: broken"]
    with pytest.raises(InputError, match="Did you mean 'extra-plugin'"):
        Registry(disabled=["extra-plugn"])


def test_registry_settings_rebuild_added_components():
    registry = Registry()
    registry.add("score", "constant", lambda: 42)
    assert registry.get_settings().load().build("score", "constant") == 42
    with pytest.raises(InputError, match="reuses the score name 'snr'"):
        registry.add("score", "snr", lambda: 0)


def test_component_that_cannot_be_pickled_is_refused_by_name():
    registry, lock = Registry(), threading.Lock()
    registry.add("score", "locked", lambda: lock)
    with pytest.raises(InputError, match="'locked' cannot be sent to a worker"):
        registry.get_settings()
