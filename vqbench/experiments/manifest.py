"""The manifest of a run: its protocol, methods, scores and package versions."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from vqbench import tags
from vqbench.codebooks.combination import MethodInstance
from vqbench.components.kinds import SLOTS
from vqbench.components.parameters import get_parameters
from vqbench.components.spec import CHAIN_SEPARATOR, Spec
from vqbench.corpus.acoustics import ROOM_SIMULATOR_CITATION
from vqbench.defaults import get_fallback
from vqbench.results.manifest import Manifest
from vqbench.results.row_key import format_condition
from vqbench.runner.method_grid import MethodEntry
from vqbench.runner.plan import Plan
from vqbench.runner.records import SPEAKER_ID_COLUMN
from vqbench.runner.task_monitor import describe_hardware
from vqbench.scoring import Scorer

LIBRARIES = ("numpy", "scipy", "numba", "soundfile", "soxr", "av", "pesq", "pystoi", "mir_eval")


def build_manifest(plan: Plan, notes: list[str]) -> Manifest:
    """Return all of the manifest that is known before the run. `notes` are shown in its reports."""
    experiment, design = plan.experiment, plan.design
    scores = {
        column: _describe_score(scorer) for scorer in plan.scorers for column in scorer.columns
    }
    rank_by = get_ranking_column(plan.scorers)
    if "closed-set" in experiment.scenario:
        scores[SPEAKER_ID_COLUMN] = {
            "score": "speaker-id",
            "settings": {},
            "higher_is_better": True,
            "citations": [],
        }
    methods = {name: _describe_method(plan, entry) for name, entry in plan.grid.entries.items()}
    methods |= {system.name: _describe_system(plan, system.name) for system in plan.systems}
    skipped = plan.grid.skipped | plan.skipped
    manifest: Manifest = {
        "protocol": design.protocol,
        **design.record(),
        "methods": methods,
        "scores": scores,
        "rank_by": rank_by,
        "skipped": [{"method": name, "reason": reason} for name, reason in skipped.items()],
        "notes": notes,
        "versions": _get_versions(plan),
        "hardware": describe_hardware(),
    }
    if any(experiment.rt60):
        citations = [*manifest["facts"].get("citations", []), ROOM_SIMULATOR_CITATION]
        manifest["facts"] = manifest["facts"] | {"citations": citations}
    if experiment.title:
        manifest["title"] = experiment.title
    return manifest


def get_ranking_column(scorers: list[Scorer]) -> str:
    """Return the default ranking column if it is computed, and otherwise the first column."""
    columns = [column for scorer in scorers for column in scorer.columns]
    default_column: str = get_fallback("rank_by")
    return default_column if default_column in columns else columns[0]


def _get_versions(plan: Plan) -> dict[str, str]:
    versions = dict(plan.registry.versions)
    for library in LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions | {"python": platform.python_version()}


def _describe_score(scorer: Scorer) -> dict[str, Any]:
    return {
        "score": scorer.spec.name,
        "settings": _get_settings(scorer.score, scorer.spec),
        "higher_is_better": scorer.higher_is_better,
        "citations": _get_citations(scorer.score),
    }


def _describe_method(plan: Plan, entry: MethodEntry) -> dict[str, Any]:
    instance = entry.instance
    settings = dict(_iterate_method_settings(instance, entry.spec))
    if "codebook_size" in settings and any(mixture.noise for mixture in plan.design.mixtures):
        settings["noise_codebook_size"] = plan.experiment.noise_codebook_size
    components = (component.instance for component in instance.components)
    return {
        "slots": {slot: str(spec) for slot, spec in instance.slots.items()},
        "family": entry.family,
        "swept": {name: _parse_number(text) for name, text in entry.swept.items()},
        "codebook_size": instance.codevector_count,
        "oracle": tags.is_oracle(instance.method),
        "baseline": bool(getattr(instance.method, "baseline", False)),
        "citations": _get_citations(instance.declaration, *components),
        "settings": settings,
        "key": plan.method_digests[entry.name],
    }


def _describe_system(plan: Plan, name: str) -> dict[str, Any]:
    digests = plan.get_system_digests(name)
    return {
        "slots": {},
        "family": name,
        "swept": {},
        "codebook_size": None,
        "oracle": False,
        "baseline": False,
        "citations": [],
        "settings": {},
        "files": {format_condition(*key): digest for key, digest in digests.items()},
    }


def _iterate_method_settings(instance: MethodInstance, spec: Spec) -> Iterator[tuple[str, Any]]:
    """Yield the method's own parameters, each slot's registered name, and `slot.parameter`."""
    for name, value in _get_settings(instance.declaration, spec).items():
        if not (instance.components and name in SLOTS):
            yield name, value
    for slot in instance.slots:
        links = [component for component in instance.components if component.kind == slot]
        yield slot, CHAIN_SEPARATOR.join(link.spec.name for link in links)
        for link in links:
            prefix = slot if len(links) == 1 else f"{slot}.{link.spec.name}"
            for name, value in _get_settings(link.instance, link.spec).items():
                yield f"{prefix}.{name}", value


def _get_settings(component: Any, spec: Spec) -> dict[str, Any]:
    """Return the parameters of `component` that have a JSON value, with their defaults."""
    settings = {}
    for name in get_parameters(type(component)):
        value = getattr(component, name, spec.parameters.get(name, NotImplemented))
        items = value if isinstance(value, tuple) else (value,)
        if all(isinstance(item, str | int | float | Path | None) for item in items):
            # The cache key covers a file's content. Its directory differs between machines.
            values = [item.name if isinstance(item, Path) else item for item in items]
            settings[name] = values if isinstance(value, tuple) else values[0]
    return settings


def _parse_number(text: str) -> float | str:
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return text


def _get_citations(*components: object) -> list[str]:
    return sorted({text for part in components if (text := getattr(part, "citation", None))})
