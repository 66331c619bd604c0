"""The part of a cache key that a component's in-memory state decides.

That is its parameters, its captured values and, for code without a source file of its own, its
bytecode. What a worker process reads when it imports and runs the component is recorded separately:
see `vqbench.components.dependencies`.
"""

import dis
import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

from vqbench.components.dependencies import (
    OWN_PACKAGES,
    compute_package_digest,
    compute_path_digest,
    is_installed_file,
)
from vqbench.files import compute_digest

# Class attributes that Python and dataclasses derive from the others, or that hold no behaviour.
_DERIVED_CLASS_ATTRIBUTES = frozenset(
    {"__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__"}
    | {"__dataclass_fields__", "__dataclass_params__", "__annotations__", "__repr__", "_abc_impl"}
)


@dataclass(frozen=True)
class Fingerprint:
    """The identity of a component."""

    digest: str
    """Of its state and of the files that define it. It is equal on every machine."""
    key: str
    """Of `digest` and of the locations of those files, for the cache."""
    modules: frozenset[str]
    """The modules whose recorded dependencies are also the component's."""
    is_complete: bool
    """False if it holds a value whose content cannot be read."""
    object_ids: frozenset[int]
    """The `id` of each object that it holds."""


def is_user_module(name: str) -> bool:
    """Return whether the module is loaded, and is neither installed, standard nor vqbench's."""
    package = name.partition(".")[0]
    if name not in sys.modules or package in OWN_PACKAGES or package in sys.stdlib_module_names:
        return name == "__main__"
    return not is_installed_file(getattr(sys.modules[name], "__file__", None) or "")


class ValueDescriber:
    """Converts values to text that is equal in every process, and collects what they refer to.

    With `follows_globals`, the functions and classes of user modules are described by their code
    and by the global values that it reads. Otherwise only their names and closures are.
    """

    def __init__(self, follows_globals: bool) -> None:
        self.follows_globals = follows_globals
        self.defining_modules: set[str] = set()
        self.referenced_modules: set[str] = set()
        self.paths: set[Path] = set()
        self.is_complete = True
        self.objects: dict[int, Any] = {}  # By id. The references keep each id unique.
        self._ancestors: list[int] = []
        self._definitions: dict[int, str] = {}

    def describe(self, value: Any) -> str:
        if isinstance(value, Enum):
            return f"{type(value).__qualname__}.{value.name}={self.describe(value.value)}"
        if isinstance(value, str) and "." in value and os.path.isfile(value):  # noqa: PTH113
            self.paths.add(Path(value))
        if isinstance(value, bytes):
            return _hash_bytes(value)
        if isinstance(value, float) and value.is_integer():
            return repr(int(value))  # A default of 32 and the text "32" give the same component.
        if value is None or isinstance(value, str | int | float | complex | np.generic):
            return repr(value)
        if isinstance(value, Path):
            self.paths.add(value)
            return repr(value.name)
        if inspect.ismodule(value):
            self.referenced_modules.add(value.__name__)
            return f"module {value.__name__}"
        self.objects[id(value)] = value
        if id(value) in self._ancestors:
            return f"cycle {self._ancestors[::-1].index(id(value))}"
        if id(value) in self._definitions:
            return self._definitions[id(value)]
        self._ancestors.append(id(value))
        description = compute_digest([self.describe(part) for part in self._list_parts(value)])
        self._ancestors.pop()
        if inspect.isclass(value) or inspect.isfunction(value):
            self._definitions[id(value)] = description
        return description

    def _list_parts(self, value: Any) -> Iterator[Any]:
        if inspect.isclass(value):
            yield from self._list_class_parts(value)
            return
        yield type(value)
        if isinstance(value, FunctionType):
            yield from self._list_function_parts(value)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names, value.co_varnames, value.co_consts)
        elif isinstance(value, np.ndarray):
            yield str(value.dtype), value.shape
            yield value.tolist() if value.dtype.hasobject else _hash_bytes(value.tobytes())
        elif isinstance(value, Mapping):
            yield from value.items()
        elif isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.describe, value))
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, MethodType):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, property):
            yield value.fget
        elif isinstance(value, cached_property):
            yield value.func
        elif hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
            # A staticmethod, a function under functools.cache, or a numba kernel.
            yield from (value.__wrapped__, getattr(value, "targetoptions", None))
        else:
            yield from self._list_instance_parts(value)

    def _list_class_parts(self, value: type) -> Iterator[Any]:
        self.defining_modules.add(value.__module__)
        yield value.__qualname__
        yield from value.__bases__
        is_global = getattr(sys.modules.get(value.__module__), value.__qualname__, None) is value
        if is_user_module(value.__module__) and (self.follows_globals or not is_global):
            members = sorted(vars(value).items())
            yield from (item for item in members if item[0] not in _DERIVED_CLASS_ATTRIBUTES)

    def _list_function_parts(self, function: FunctionType) -> Iterator[Any]:
        module_name = str(function.__globals__.get("__name__"))
        self.defining_modules.add(module_name)
        yield from (function.__qualname__, function.__defaults__, function.__kwdefaults__)
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The cell is empty.
                yield cell.cell_contents
        is_user_code = is_user_module(module_name) or module_name not in sys.modules
        if is_user_code:
            yield from (function.__code__, vars(function))
        if is_user_code and self.follows_globals:
            names = sorted(set(_list_global_names(function.__code__)) & function.__globals__.keys())
            yield from ((name, function.__globals__[name]) for name in names if name != "__file__")

    def _list_instance_parts(self, value: Any) -> Iterator[Any]:
        module_name = type(value).__module__
        if is_user_module(module_name) or module_name.partition(".")[0] in OWN_PACKAGES:
            state = object.__getstate__(value)  # The attributes; with __slots__, two dicts.
            for attributes in state if isinstance(state, tuple) else (state,):
                for name, attribute in sorted(dict(attributes or {}).items()):
                    if not isinstance(getattr(type(value), name, None), cached_property):
                        yield name, attribute
            return
        try:
            # The reduction exposes the state of a library object, and user functions inside it.
            reduced = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        except Exception:
            self.is_complete = False
            return
        for part in (reduced,) if isinstance(reduced, str) else reduced:
            yield list(part) if isinstance(part, Iterator) else part


class Fingerprinter:
    """Computes fingerprints. It reads each file once, so each run needs a new one."""

    def __init__(self) -> None:
        self._file_digests: dict[Path, str] = {}
        self._package_digests: dict[str, str] = {}

    def compute_fingerprint(self, value: object, follows_globals: bool = False) -> Fingerprint:
        describer = ValueDescriber(follows_globals)
        try:
            description = describer.describe(value)
        except RecursionError:
            description, describer.is_complete = "", False
        modules = describer.defining_modules | describer.referenced_modules | {"vqbench"}
        packages = sorted({name.partition(".")[0] for name in modules} & OWN_PACKAGES)
        files = [
            file for path in describer.paths for file in (path, *path.rglob("*")) if file.is_file()
        ]
        if not follows_globals:
            sources = (getattr(sys.modules.get(name), "__file__", None) for name in modules)
            files += [
                Path(source)
                for name, source in zip(modules, sources, strict=True)
                if source and is_user_module(name)
            ]
        digest = compute_digest(
            description,
            [self.get_package_digest(package) for package in packages],
            sorted(map(self.get_file_digest, files)),
        )
        key = compute_digest(digest, sorted(modules), sorted(map(str, describer.paths)))
        return Fingerprint(
            digest, key, frozenset(modules), describer.is_complete, frozenset(describer.objects)
        )

    def get_file_digest(self, path: Path) -> str:
        if path not in self._file_digests:
            self._file_digests[path] = compute_path_digest(path)
        return self._file_digests[path]

    def get_package_digest(self, name: str) -> str:
        if name not in self._package_digests:
            self._package_digests[name] = compute_package_digest(name)
        return self._package_digests[name]


def _list_global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_global_names(constant)


def _hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
