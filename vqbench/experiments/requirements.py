"""The plugin components that an experiment used, which its stored file lists under `requires`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from vqbench.codebooks.names import parse_combination_name
from vqbench.components.kinds import HOOKS
from vqbench.components.registry import BUILT_IN_OWNER, Registry
from vqbench.components.spec import CHAIN_SEPARATOR
from vqbench.errors import InputError
from vqbench.experiments.manifest import LIBRARIES
from vqbench.results.manifest import Manifest


class Requirement(NamedTuple):
    kind: str
    name: str
    plugin: str
    """The name of a distribution or of a plugin file."""

    def __str__(self) -> str:
        return f"{self.kind} {self.name} from {self.plugin}"


def parse_requirement(text: str) -> Requirement:
    match = re.fullmatch(rf"({'|'.join(HOOKS)}) (.+?) from (.+)", text.strip())
    if not match:
        raise InputError(f"requires has the item '{text}'. Write 'KIND NAME from PLUGIN'.")
    return Requirement(*match.groups())


def list_requirements(registry: Registry, components: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """Return the `requires` items for the (kind, name) `components` that are not built in."""
    entries = (registry.get_entry(kind, name) for kind, name in set(components))
    return tuple(
        sorted(
            str(Requirement(entry.kind, entry.name, entry.owner))
            for entry in entries
            if entry.owner != BUILT_IN_OWNER
        )
    )


def infer_requirements(manifest: Manifest) -> tuple[str, ...]:
    """Return `requires` for a manifest of format 1, which lists plugins only under `versions`."""
    non_plugins = {BUILT_IN_OWNER, "python", *LIBRARIES}
    if not (plugins := " or ".join(sorted(manifest.get("versions", {}).keys() - non_plugins))):
        return ()
    components = set()
    for name, method in manifest["methods"].items():
        specs = dict(method["slots"])
        if "files" not in method and not parse_combination_name(name):
            specs["method"] = name
        components |= {
            (kind, text.partition("[")[0])
            for kind, text in specs.items()
            if CHAIN_SEPARATOR not in text  # Format 1 has no chains.
        }
    return tuple(str(Requirement(*component, plugins)) for component in sorted(components))


def check_requirements(registry: Registry, requires: Iterable[str]) -> None:
    """Raise InputError, which names the plugin, if `registry` lacks a required component."""
    missing = [
        f"the {kind} '{name}' from {plugin}"
        for kind, name, plugin in map(parse_requirement, requires)
        if name not in registry.entries[kind]
    ]
    if missing:
        raise InputError(
            f"The experiment requires {', '.join(missing)}, which is not loaded. Install the "
            "plugin, or give its file with --plugin. To run without it, select methods with "
            "--method, or delete it from `requires` in the experiment file."
        )
