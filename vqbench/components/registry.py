"""The components that installed packages, plugin files and the caller provide."""

import inspect
import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import pluggy

from vqbench import hookspecs
from vqbench.components.dependencies import import_from_source
from vqbench.components.kinds import HOOKS
from vqbench.components.parameters import construct_component
from vqbench.components.plugin_loader import (
    PluginSnapshot,
    import_plugin_file,
    pickle_factory,
    unload_plugin_files,
)
from vqbench.components.spec import Spec, parse_spec
from vqbench.errors import InputError, describe_error, make_unknown_name_error

logger = logging.getLogger(__name__)

BUILT_IN_OWNER = "vqbench"
OBJECT_OWNER = "Python object"
RESERVED_CHARACTERS = frozenset("[]|,")


@dataclass(frozen=True)
class Entry:
    """A registered component."""

    kind: str
    name: str
    factory: Callable[..., Any]
    owner: str
    """The distribution or the plugin file that registered it, or `OBJECT_OWNER`."""
    module: str = ""
    """The name of the module whose hook registered it."""


@dataclass(frozen=True)
class RegistrySettings:
    """What another process needs to build an equal Registry."""

    plugins: tuple[PluginSnapshot, ...] = ()
    disabled: tuple[str, ...] = ()
    objects: tuple[tuple[str, str, bytes], ...] = ()
    """The kind, the name and the pickled factory of each component from `Registry.add`."""

    def load(self) -> "Registry":
        registry = Registry(disabled=self.disabled, report=False, snapshots=self.plugins)
        for kind, name, pickled_factory in self.objects:
            with registry.record_errors(name, "failed to load in a worker process"):
                registry.add(kind, name, pickle.loads(pickled_factory))
        return registry


class Registry:
    """All components, by kind and name. A faulty plugin does not affect the others.

    Args:
        files: Plugin files to import, after the installed plugins.
        module: An imported plugin module to add.
        disabled: Installed plugins to skip, each by its distribution, entry point or module.
        report: Whether to log each of `problems` as a warning.
        snapshots: Plugin files to import as they were in another process.

    Raises:
        InputError: A file does not exist, or `disabled` names no installed plugin.
    """

    def __init__(
        self,
        files: Iterable[str | Path] = (),
        module: ModuleType | None = None,
        *,
        disabled: Iterable[str] = (),
        report: bool = True,
        snapshots: Iterable[PluginSnapshot] = (),
    ) -> None:
        paths = dict.fromkeys(Path(file).expanduser().resolve() for file in files)
        for path in paths:
            if not path.is_file():
                raise InputError(f"The plugin file {path} does not exist.")
        self.snapshots = (*snapshots, *map(PluginSnapshot.read, paths))
        self.files = tuple(snapshot.path for snapshot in self.snapshots)
        self.disabled = tuple(disabled)
        self.entries: dict[str, dict[str, Entry]] = {kind: {} for kind in HOOKS}
        self.problems: list[tuple[str, str]] = []
        """The owner and the description of each fault in a plugin."""
        self.versions: dict[str, str] = {}
        """The version of each distribution that provides a plugin."""
        self._manager = pluggy.PluginManager("vqbench")
        self._manager.add_hookspecs(hookspecs)
        self._owners: dict[str, str] = {}  # By pluggy's plugin name, in order of loading.

        for owner, point in _select_entry_points(self.disabled):
            if point.dist:
                self.versions.setdefault(owner, point.dist.version)
            if not (module and point.module == module.__name__):
                self._load_plugin(owner, point.load)
        if module:
            self._load_plugin(module.__name__, lambda: module)
        if self.snapshots:
            unload_plugin_files()
        for snapshot in self.snapshots:
            load = partial(import_plugin_file, snapshot.materialise(), snapshot.path)
            self._load_plugin(snapshot.path.name, load)
        for kind in HOOKS:
            self._call_hook(kind)
        if report:
            for owner, problem in self.problems:
                logger.warning("Plugin %s %s", owner, problem)

    @property
    def has_broken_file(self) -> bool:
        """Whether one of `files` has a problem."""
        return any(owner == file.name for owner, _ in self.problems for file in self.files)

    def get_factories(self, kind: str) -> dict[str, Callable[..., Any]]:
        return {name: entry.factory for name, entry in self.entries[kind].items()}

    def get_entry(self, kind: str, name: str) -> Entry:
        """Return the entry, ignoring letter case and `_` for `-`. Raises InputError if unknown."""
        entries = self.entries[kind]
        if entry := entries.get(name) or entries.get(name.lower().replace("_", "-")):
            return entry
        problems = "".join(f" Plugin {owner} {problem}" for owner, problem in self.problems)
        raise InputError(f"{make_unknown_name_error(kind, name, entries)}{problems}")

    def build(self, kind: str, spec: Spec | str) -> Any:
        """Construct a component. Raises InputError for an unknown name or an invalid parameter."""
        spec = parse_spec(spec) if isinstance(spec, str) else spec
        return construct_component(self.get_entry(kind, spec.name).factory, spec)

    def add(self, kind: str, name: str, factory: Callable[..., Any]) -> None:
        """Register a factory that no plugin provides. Raises InputError for an unusable name."""
        if problem := self._find_entry_problem(kind, name, factory):
            raise InputError(f"The component object {problem}")
        self.entries[kind][name] = Entry(kind, name, factory, OBJECT_OWNER)

    def get_settings(self) -> RegistrySettings:
        """Raises InputError if a component from `add` cannot be pickled."""
        objects = tuple(
            (kind, name, pickle_factory(name, entry.factory))
            for kind, entries in self.entries.items()
            for name, entry in entries.items()
            if entry.owner == OBJECT_OWNER
        )
        return RegistrySettings(self.snapshots, self.disabled, objects)

    @contextmanager
    def record_errors(self, owner: str, context: str) -> Iterator[None]:
        """Add an exception in the block to `problems`, and suppress it."""
        try:
            yield
        except (Exception, SystemExit) as error:
            self.problems.append((owner, f"{context}: {describe_error(error)}"))

    def _load_plugin(self, owner: str, load: Callable[[], Any]) -> None:
        plugin_name = str(len(self.problems) + len(self._owners))
        with self.record_errors(owner, "failed to load"), import_from_source():
            plugin = load()
            if self._manager.is_registered(plugin):
                return
            try:
                self._manager.register(plugin, plugin_name)
            except Exception:
                self._manager.unregister(name=plugin_name)
                raise
            self._owners[plugin_name] = owner
            self.problems += [(owner, text) for text in _find_hook_problems(self._manager, plugin)]

    def _call_hook(self, kind: str) -> None:
        hook_name = HOOKS[kind]
        hook = getattr(self._manager.hook, hook_name)
        # By name and factory: the implementation that returned it, before any wrapper.
        origins: dict[tuple[str, int], pluggy.HookImpl] = {}
        wrappers, guarded_functions = [], []

        def call_implementation(implementation: pluggy.HookImpl, function: Any) -> Any:
            owner = self._owners[implementation.plugin_name]
            with self.record_errors(owner, f"failed in {hook_name}"):
                if (factories := function()) is not None:
                    for name, factory in _validate_factories(factories).items():
                        origins.setdefault((name, id(factory)), implementation)
                    return dict(factories)
            return None

        for implementation in hook.get_hookimpls():
            function = implementation.function
            if implementation.wrapper or implementation.hookwrapper:
                wrappers.append(implementation)
            else:
                guarded = partial(call_implementation, implementation, function)
                implementation.function = wraps(function)(guarded)
                guarded_functions.append(guarded)

        results = None
        wrapper_owners = ", ".join(self._owners[wrapper.plugin_name] for wrapper in wrappers)
        with self.record_errors(wrapper_owners, f"failed in {hook_name}"):
            results = [_validate_factories(factories) for factories in hook()]
        if results is None:  # A wrapper failed.
            results = list(filter(None, (function() for function in guarded_functions)))

        def get_priority(item: tuple[str, Any, pluggy.HookImpl]) -> tuple[bool, int, int]:
            """Built-ins come first, so that no plugin takes over one of their names."""
            name = item[2].plugin_name
            is_external = self._owners[name] != BUILT_IN_OWNER
            return is_external, item[2].trylast - item[2].tryfirst, int(name)

        items = [
            (name, factory, origins.get((name, id(factory))) or wrappers[-1])
            for factories in results
            for name, factory in factories.items()
        ]
        for name, factory, implementation in sorted(items, key=get_priority):
            owner = self._owners[implementation.plugin_name]
            if problem := self._find_entry_problem(kind, name, factory):
                self.problems.append((owner, problem))
            else:
                module_name = getattr(implementation.function, "__module__", "")
                self.entries[kind][name] = Entry(kind, name, factory, owner, module_name)

    def _find_entry_problem(self, kind: str, name: str, factory: Any) -> str:
        if existing := self.entries[kind].get(name):
            return (
                f"reuses the {kind} name '{name}', which is already registered by {existing.owner}."
            )
        if not name.strip() or RESERVED_CHARACTERS & set(name):
            return f"names a {kind} '{name}', but a name cannot be empty or contain [ ] | or ,"
        target = factory.func if isinstance(factory, partial) else factory
        if not (inspect.isclass(target) or inspect.isroutine(target)):
            return f"registers an instance as the {kind} '{name}'. Register its class."
        return ""


def _select_entry_points(disabled: tuple[str, ...]) -> list[tuple[str, EntryPoint]]:
    """Return the owner and the entry point of each enabled plugin, the built-in ones first."""
    selected, valid_names = [], set()
    disabled_names = {_normalise_name(name): name for name in disabled}
    for point in entry_points(group="vqbench"):
        owner = point.dist.name if point.dist else point.value
        names = {_normalise_name(name) for name in (owner, point.name, point.module)}
        if owner == BUILT_IN_OWNER:
            names = set()
        valid_names |= names
        if not names & disabled_names.keys():
            selected.append((owner, point))
    for normalised_name, name in disabled_names.items():
        if normalised_name not in valid_names:
            raise make_unknown_name_error("installed plugin", name, valid_names)
    return sorted(selected, key=lambda item: (item[0] != BUILT_IN_OWNER, item[0], item[1].name))


def _normalise_name(name: str) -> str:
    return name.lower().replace("_", "-")


def _validate_factories(factories: Any) -> Mapping[str, Any]:
    if not isinstance(factories, Mapping) or not all(isinstance(name, str) for name in factories):
        raise TypeError("a hook must return {name: factory}")
    return factories


def _find_hook_problems(manager: pluggy.PluginManager, plugin: object) -> list[str]:
    implementations = [
        (caller.name, implementation)
        for caller in manager.get_hookcallers(plugin) or ()
        for implementation in caller.get_hookimpls()
        if implementation.plugin is plugin
    ]
    problems = [
        f"misspells a hook. {make_unknown_name_error('hook', name, HOOKS.values())}"
        for name, implementation in implementations
        if name not in HOOKS.values() and not implementation.optionalhook
    ]
    problems += [
        f"defines {name} without the @hookimpl decorator."
        for name, _ in inspect.getmembers(plugin, inspect.isroutine)
        if name.startswith("vqbench_") and manager.parse_hookimpl_opts(plugin, name) is None
    ]
    return problems if problems or implementations else ["implements no hook."]
