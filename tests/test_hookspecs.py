import inspect

import pytest

from vqbench import hookspecs
from vqbench.components.kinds import HOOKS
from vqbench.components.registry import Registry

HEADER = "from vqbench import hookimpl\nclass New: pass\n"
HOOK_FORMS = {
    "called": "@hookimpl()\ndef vqbench_scores(): return {'new': New}",
    "tryfirst": "@hookimpl(tryfirst=True)\ndef vqbench_scores(): return {'new': New}",
    "trylast": "@hookimpl(trylast=True)\ndef vqbench_scores(): return {'new': New}",
    "specname": "@hookimpl(specname='vqbench_scores')\ndef vqbench_mine(): return {'new': New}",
    "optional": (
        "@hookimpl(optionalhook=True)\ndef vqbench_future(): pass\n"
        "@hookimpl\ndef vqbench_scores(): return {'new': New}\n"
        "@hookimpl\ndef vqbench_methods(): return None"
    ),
    "wrapper": (
        "@hookimpl(wrapper=True)\ndef vqbench_scores():\n"
        "    results = yield\n"
        "    assert any('snr' in factories for factories in results)\n"
        "    return [*results, {'new': New}]"
    ),
    "hookwrapper": (
        "@hookimpl(hookwrapper=True)\ndef vqbench_scores():\n"
        "    outcome = yield\n"
        "    outcome.force_result([*outcome.get_result(), {'new': New}])"
    ),
}


def load_plugins(directory, *sources):
    paths = [directory / f"plugin{index}.py" for index in range(len(sources))]
    for path, source in zip(paths, sources, strict=True):
        path.write_text(HEADER + source)
    return Registry(paths)


def test_each_kind_has_a_documented_hook():
    hooks = dict(inspect.getmembers(hookspecs, inspect.isfunction))
    assert hooks.keys() == set(HOOKS.values())
    assert all(hook.__doc__ for hook in hooks.values())


@pytest.mark.parametrize("form", HOOK_FORMS)
def test_each_form_of_hookimpl_registers_its_component(tmp_path, form):
    registry = load_plugins(tmp_path, HOOK_FORMS[form])
    assert not registry.problems
    assert registry.get_entry("score", "new").owner == "plugin0.py"
    assert registry.get_entry("score", "snr").owner == "vqbench"


def test_tryfirst_wins_a_name_among_plugins(tmp_path):
    registry = load_plugins(tmp_path, HOOK_FORMS["called"], HOOK_FORMS["tryfirst"])
    assert registry.get_entry("score", "new").owner == "plugin1.py"
    assert [owner for owner, _ in registry.problems] == ["plugin0.py"]


@pytest.mark.parametrize(
    "statement", ["raise ValueError; yield", "yield; raise ValueError", "yield"]
)
def test_failing_wrapper_leaves_the_other_plugins_registered(tmp_path, statement):
    registry = load_plugins(tmp_path, f"@hookimpl(wrapper=True)\ndef vqbench_scores(): {statement}")
    assert "snr" in registry.entries["score"]
    assert [owner for owner, _ in registry.problems] == ["plugin0.py"]
