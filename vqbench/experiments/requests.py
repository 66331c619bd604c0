"""From the arguments of a command to validated experiments, each with its component registry."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from vqbench.components.kinds import SLOTS
from vqbench.components.objects import register_component
from vqbench.components.registry import Registry
from vqbench.config import Experiment
from vqbench.config.loading import (
    create_experiment,
    parse_experiment_table,
    read_experiment_file,
    validate_flags,
)
from vqbench.config.paths import COMPONENT_FLAGS
from vqbench.errors import InputError
from vqbench.experiments.requirements import (
    check_requirements,
    infer_requirements,
    parse_requirement,
)
from vqbench.results.storage import has_results, read_manifest

PathLike = str | os.PathLike[str]
METHOD_KINDS = ("method", *SLOTS)
SELECTION_FLAGS = (*METHOD_KINDS, "estimates")
"""The flags that select the rows of a leaderboard."""


@dataclass(frozen=True)
class Request:
    experiment: Experiment
    registry: Registry


def resolve_requests(
    corpus: PathLike | None, source: PathLike | None, flags: Mapping[str, Any]
) -> list[Request]:
    """Return one Request for each run.

    `source` is an experiment file or a results directory, whose settings `corpus` and `flags`
    override. Without `source`, `corpus` may itself be either. Component flags may hold objects.
    """
    object_flags = {name: flags[name] for name in COMPONENT_FLAGS if _has_objects(flags.get(name))}
    overrides = validate_flags({"corpus": corpus, **flags, **dict.fromkeys(object_flags)})
    if source is None and _is_experiment_source(overrides.get("corpus", "")):
        source = overrides.pop("corpus")
    selects_methods = any(name in overrides or name in object_flags for name in SELECTION_FLAGS)

    runs: list[dict[str, Any]] = [{}]
    if source is not None and (path := Path(source).expanduser()).is_dir():
        runs = _read_stored_runs(path)
        if selects_methods:
            runs = _remove_method_selection(runs, overrides)
            overrides.pop("plugin", None)
        overrides.setdefault("out", str(path))
    elif source is not None:
        runs = read_experiment_file(path)
    if selects_methods:
        runs = [run | {"requires": _drop_method_requirements(run)} for run in runs]
    requests = [_create_request(run, overrides, object_flags) for run in runs]
    if source is not None and not selects_methods and len(runs) == 1 and "requires" not in runs[0]:
        _check_unlisted_requirements(path if path.is_dir() else path.parent, runs, requests[0])
    return requests


def _check_unlisted_requirements(
    directory: Path, runs: list[dict[str, Any]], request: Request
) -> None:
    """If `runs` is the stored experiment of `directory`, require the components of its rows."""
    try:
        is_stored_experiment = _read_stored_runs(directory) == runs
    except InputError:
        return
    if is_stored_experiment:
        check_requirements(request.registry, infer_requirements(read_manifest(directory)))


def _create_request(
    run: Mapping[str, Any], overrides: Mapping[str, Any], object_flags: Mapping[str, Any]
) -> Request:
    experiment = create_experiment({**run, **overrides})
    registry = Registry(experiment.plugin, disabled=experiment.disable_plugin)
    specs = validate_flags(
        {kind: _register_objects(registry, kind, value) for kind, value in object_flags.items()}
    )
    experiment = replace(experiment, **specs, explicit_flags=experiment.explicit_flags.union(specs))
    check_requirements(registry, experiment.requires)
    return Request(experiment, registry)


def _has_objects(value: Any) -> bool:
    items = value if isinstance(value, list | tuple | set) else [value]
    return value is not None and not all(isinstance(item, str) for item in items)


def _register_objects(registry: Registry, kind: str, value: Any) -> list[str]:
    """Register an object, a list of objects and names, or a mapping from names to objects."""
    if isinstance(value, Mapping):
        return [register_component(registry, kind, item, name) for name, item in value.items()]
    if isinstance(value, list | tuple | set):
        return [text for item in value for text in _register_objects(registry, kind, item)]
    return [register_component(registry, kind, value)]


def _is_experiment_source(text: str) -> bool:
    """Return whether the CORPUS argument is an experiment file or a results directory."""
    path = Path(text).expanduser()
    if text.lower().endswith(".toml"):
        return True
    if not (text and path.is_dir() and has_results(path)):
        return False
    # A registered name, and a corpus directory that was also its own --out, remain corpora.
    if text in Registry(report=False).entries["corpus"]:
        return False
    return Path(_read_stored_runs(path)[0].get("corpus", "/")).resolve() != path.resolve()


def _read_stored_runs(directory: Path) -> list[dict[str, Any]]:
    """Read the manifest's copy of the experiment, since the user may edit `experiment.toml`."""
    table = read_manifest(directory).get("experiment")
    if not table:
        raise InputError(f"{directory} records no experiment, so rows cannot be added to it.")
    return parse_experiment_table(table, directory)


def _remove_method_selection(
    runs: list[dict[str, Any]], overrides: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return the distinct protocols of `runs`, with the new plugin files and those still used."""
    protocols: list[dict[str, Any]] = []
    plugin_files: dict[str, str] = {}  # By file name; a later run's version wins.
    selection = " ".join(text for kind in METHOD_KINDS for text in overrides.get(kind, ()))
    for run in runs:
        used_plugins = {
            plugin
            for kind, name, plugin in map(parse_requirement, run.get("requires", ()))
            if kind not in METHOD_KINDS or name in selection
        }
        for path in map(Path, run.get("plugin", ())):
            if path.is_file() and ("requires" not in run or path.name in used_plugins):
                plugin_files[path.name] = str(path)
        protocol = {
            name: value
            for name, value in run.items()
            if name not in (*SELECTION_FLAGS, "tune", "plugin", "gain")
        }
        protocol["requires"] = _drop_method_requirements(run)
        if protocol not in protocols:
            protocols.append(protocol)
    new_files = overrides.get("plugin", ())
    new_names = {Path(file).name for file in new_files}
    files = (*(file for name, file in plugin_files.items() if name not in new_names), *new_files)
    return [protocol | {"plugin": files} for protocol in protocols]


def _drop_method_requirements(run: Mapping[str, Any]) -> tuple[str, ...]:
    requires = run.get("requires", ())
    return tuple(text for text in requires if parse_requirement(text).kind not in METHOD_KINDS)
