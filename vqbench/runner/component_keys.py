"""The fingerprints of the methods, training delegates and scores of one plan."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from vqbench.codebooks.combination import MethodInstance
from vqbench.components.cache_keys import Fingerprint, Fingerprinter, is_user_module
from vqbench.components.dependencies import compute_source_digest
from vqbench.components.registry import BUILT_IN_OWNER, OBJECT_OWNER, Entry, Registry
from vqbench.components.spec import Spec
from vqbench.files import compute_digest


class ComponentKeys:
    """Adds to a value's fingerprint the registrations that the value came from.

    A plugin's factory may do more than its result shows, so its module is a dependency too.
    `salt` is added to the key of everything that a plugin provides, which bypasses the cache.
    """

    def __init__(self, registry: Registry, salt: str = "") -> None:
        self.registry, self.salt = registry, salt
        self.fingerprinter = Fingerprinter()
        self._owner_digests = {item.path.name: item.digest for item in registry.snapshots}

    def compute_method_fingerprint(self, spec: Spec, instance: MethodInstance) -> Fingerprint:
        return self._compute_fingerprint(instance.method, self._list_plugin_entries(spec, instance))

    def compute_score_fingerprint(self, spec: Spec, score: Any) -> Fingerprint:
        entry = self.registry.get_entry("score", spec.name)
        return self._compute_fingerprint(
            score, [] if entry.owner == BUILT_IN_OWNER else [(entry, spec)]
        )

    def compute_part_fingerprint(
        self, part: Any, spec: Spec, instance: MethodInstance
    ) -> Fingerprint:
        """Return the fingerprint of part of a method, which other methods may have in common."""
        entries = self._list_plugin_entries(spec, instance)
        has_objects = any(entry.owner == OBJECT_OWNER for entry, _ in entries)
        fingerprint = self.fingerprinter.compute_fingerprint(part, has_objects)
        if not fingerprint.is_complete:
            return self._compute_fingerprint(part, entries)
        contained_entries = [
            (entry, entry_spec)
            for entry, entry_spec in entries
            if not instance.components
            or any(
                component.spec is entry_spec and id(component.instance) in fingerprint.object_ids
                for component in instance.components
            )
        ]
        # The registered names are left out: the part's state identifies it.
        return self._add_entries(fingerprint, [entry for entry, _ in contained_entries], ())

    def is_built_in(self, instance: MethodInstance, kinds: Iterable[str]) -> bool:
        """Return whether vqbench provides all of the method's components of these kinds."""
        return all(
            self.registry.get_entry(component.kind, component.spec.name).owner == BUILT_IN_OWNER
            for component in instance.components
            if component.kind in kinds
        )

    def _list_plugin_entries(
        self, spec: Spec, instance: MethodInstance
    ) -> list[tuple[Entry, Spec]]:
        specs = [(component.kind, component.spec) for component in instance.components]
        if spec.name:
            specs.append(("method", spec))
        entries = [(self.registry.get_entry(kind, item.name), item) for kind, item in specs]
        return [(entry, item) for entry, item in entries if entry.owner != BUILT_IN_OWNER]

    def _compute_fingerprint(self, value: Any, entries: list[tuple[Entry, Spec]]) -> Fingerprint:
        has_objects = any(entry.owner == OBJECT_OWNER for entry, _ in entries)
        factories = [entry.factory for entry, _ in entries]
        fingerprint = self.fingerprinter.compute_fingerprint((value, factories), has_objects)
        specs = [f"{entry.kind} {spec}" for entry, spec in entries]
        return self._add_entries(fingerprint, [entry for entry, _ in entries], specs)

    def _add_entries(
        self, fingerprint: Fingerprint, entries: list[Entry], specs: Iterable[str]
    ) -> Fingerprint:
        if not entries:
            return fingerprint
        modules = fingerprint.modules | {entry.module for entry in entries if entry.module}
        # A component object has no registering module, so its factory's modules take that role.
        for entry in entries:
            if entry.owner == OBJECT_OWNER:
                factory_fingerprint = self.fingerprinter.compute_fingerprint(entry.factory, True)
                modules |= factory_fingerprint.modules
                specs = [*specs, factory_fingerprint.key]
        digest = compute_digest(
            fingerprint.digest, sorted(set(map(self._get_owner_digest, entries)))
        )
        key = compute_digest(fingerprint.key, digest, sorted(modules), list(specs), self.salt)
        return replace(fingerprint, digest=digest, key=key, modules=modules)

    def _get_owner_digest(self, entry: Entry) -> str:
        """Return a digest of a plugin file with its helpers, or of an installed plugin's source."""
        if entry.owner not in self._owner_digests:
            is_installed = bool(entry.module) and not is_user_module(entry.module)
            package = entry.module.partition(".")[0]
            self._owner_digests[entry.owner] = (
                compute_source_digest(package) if is_installed else ""
            )
        return self._owner_digests[entry.owner]
