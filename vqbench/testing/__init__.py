"""The checks of `vqbench check`, for a plugin's own tests."""

from types import ModuleType

from vqbench.components.kinds import resolve_kind
from vqbench.components.registry import Registry
from vqbench.testing.checking import find_entry_violations, find_violations


def check_component(kind: str, component: object) -> None:
    """Check one instance, such as `SoftMax(sharpness=2)`, against the contract of `kind`.

    Raises:
        AssertionError: With one line per violation.
    """
    if violations := find_violations(resolve_kind(kind), component):
        raise AssertionError("\n".join(violations))


def check_plugin(module: ModuleType) -> None:
    """Check that a module registers without errors, and check each of its components.

    Raises:
        AssertionError: With one line per violation.
    """
    registry, owner = Registry(module=module, report=False), module.__name__
    violations = [f"The plugin {problem}" for name, problem in registry.problems if name == owner]
    for entries in registry.entries.values():
        for entry in entries.values():
            if entry.owner == owner:
                for violation in find_entry_violations(registry, entry.kind, entry.name):
                    violations.append(f"{entry.kind} {entry.name}: {violation}")
    if violations:
        raise AssertionError("\n".join(violations))
