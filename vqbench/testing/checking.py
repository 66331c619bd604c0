"""Selecting components, and running the checks of their kind on them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from vqbench.codebooks.combination import build_method
from vqbench.components.parameters import get_parameters
from vqbench.components.registry import Entry, Registry, RegistrySettings
from vqbench.components.spec import Spec, expand_sweep, parse_spec, split_outside_brackets
from vqbench.errors import describe_error, make_unknown_name_error
from vqbench.runner.worker_process import TaskFailed, WorkerProcess
from vqbench.testing import component_checks, feature_checks, slot_checks

TIMEOUT_SECONDS = 300
CHECKED_CODEBOOK_SIZE = 16
CHECKS: Mapping[str, Sequence[Callable[[Any], None]]] = {
    **feature_checks.CHECKS,
    **slot_checks.CHECKS,
    **component_checks.CHECKS,
}

_load_registry = cache(RegistrySettings.load)


def find_violations(kind: str, component: object) -> list[str]:
    """Return one message for each distinct way in which `component` violates its contract."""
    violations = []
    for check in CHECKS[kind]:
        try:
            check(component)
        except Exception as error:
            violations.append(describe_error(error))
    return list(dict.fromkeys(violations))


def find_entry_violations(registry: Registry, kind: str, text: str) -> list[str]:
    """Construct the registered component `NAME[key=value]`, and return its violations."""
    spec = parse_spec(text)
    try:
        if kind != "method":
            return find_violations(kind, registry.build(kind, spec))
        if "codebook_size" in get_parameters(registry.get_entry(kind, spec.name).factory):
            spec = Spec(spec.name, {"codebook_size": str(CHECKED_CODEBOOK_SIZE)} | spec.parameters)
        instance = build_method(registry, spec)
    except Exception as error:
        return [describe_error(error)]
    return instance.unmet_needs or find_violations(kind, instance.method)


def check_components(
    names: Sequence[str], files: Sequence[Path], disabled: Sequence[str] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Yield each component's label and violations. A crash or a timeout is a violation.

    `names` may hold sweeps. If it is empty, the components of the plugin `files` are checked, or
    every installed component if there are no files. The plugins in `disabled` are not loaded.
    """
    registry = Registry(files, disabled=disabled, report=False)
    file_names = {file.name for file in registry.files}
    selection = _select_entries(registry, names, file_names)
    for owner, problem in registry.problems:
        if owner in file_names or not (file_names or names):
            yield f"plugin {owner}", [problem]
    worker, settings = WorkerProcess(), registry.get_settings()
    try:
        for entry, text in selection:
            arguments = settings, entry.kind, text
            try:
                violations = worker.call(TIMEOUT_SECONDS, _check_in_worker, *arguments)
            except TaskFailed as error:
                violations = [str(error)]
            yield f"{entry.kind} {text} ({entry.owner})", violations
    finally:
        worker.close()


def _select_entries(
    registry: Registry, names: Sequence[str], file_names: set[str]
) -> list[tuple[Entry, str]]:
    entries = [entry for kind in registry.entries.values() for entry in kind.values()]
    if not names:
        return [(e, e.name) for e in entries if e.owner in file_names or not file_names]
    selection = []
    for text in split_outside_brackets(",".join(names)):
        for spec in expand_sweep(text):
            spellings = spec.name, spec.name.lower().replace("_", "-")
            matches = [(entry, str(spec)) for entry in entries if entry.name in spellings]
            if not matches:
                raise make_unknown_name_error("component", spec.name, {e.name for e in entries})
            selection += matches
    return selection


def _check_in_worker(settings: RegistrySettings, kind: str, text: str) -> list[str]:
    return find_entry_violations(_load_registry(settings), kind, text)
