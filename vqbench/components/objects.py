"""Components that the caller passes as Python objects instead of registered names."""

import copy
import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from itertools import count
from typing import Any

from vqbench.components.parameters import (
    construct_component,
    get_parameters,
    serialise_parameters,
    validate_parameters,
)
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec, parse_spec
from vqbench.errors import InputError


def register_component(registry: Registry, kind: str, value: Any, name: str | None = None) -> str:
    """Register `value` as a component of `kind`, and return its spec text. Text passes through.

    `value` is a class, an instance, or a function that is itself the component. `name` defaults to
    the name of the class or function, with hyphens. Raises InputError for a parameter that is out
    of range, or if `name` is already registered.
    """
    if isinstance(value, str):
        return value
    parameters: dict[str, str] = {}
    if inspect.isclass(value):
        factory: Callable[..., Any] = value
    elif is_dataclass(value):
        validate_parameters(value)
        component_class: Any = type(value)
        spec_parameters = None if name else _find_spec_parameters(value)
        if spec_parameters is None:
            arguments = {
                item.name: getattr(value, item.name) for item in fields(value) if item.init
            }
            factory = partial(component_class, **arguments)
        else:
            factory, parameters = component_class, spec_parameters
    else:
        factory = partial(_copy_component, value)

    entries = registry.entries[kind]
    if name in entries:
        raise InputError(f"The {kind} name '{name}' is already registered. Choose another name.")
    registered_names = (key for key, entry in entries.items() if entry.factory is factory)
    if name or not (name := next(registered_names, None)):
        name = name or _choose_name(value, set(entries))
        registry.add(kind, name, factory)
    return str(Spec(name, parameters))


def _copy_component(component: Any) -> Any:
    return copy.deepcopy(component)


def _find_spec_parameters(component: Any) -> dict[str, str] | None:
    """Return the non-default parameters as text, or None if text cannot reproduce `component`."""
    signature = get_parameters(type(component))
    parameters = {
        name: text
        for name, text in serialise_parameters(component).items()
        if getattr(component, name) != signature[name].default
    }
    # InputError is a ValueError, which the comparison of array fields also raises.
    with suppress(ValueError):
        spec = parse_spec(str(Spec("component", parameters)))
        if construct_component(type(component), spec) == component:
            return parameters
    return None


def _choose_name(value: Any, used_names: set[str]) -> str:
    identifier = getattr(value, "__name__", type(value).__name__)
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+", identifier)
    base_name = "-".join(words).lower() or "component"
    candidates = (base_name if number == 1 else f"{base_name}-{number}" for number in count(1))
    return next(name for name in candidates if name not in used_names)
