"""Compiling numba kernels, with a disk cache that follows everything a kernel refers to.

numba compiles the functions and constants that a kernel uses into its machine code, but checks only
the kernel's own file before it reuses that code. Here the cache key also holds a digest of every
function and constant that the kernel reaches, in any file.
"""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from types import CodeType, ModuleType
from typing import Any, TypeVar, overload

import numba
import numpy as np
from numba.core import caching
from numba.core.typing.templates import builtin_registry

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Calls into these packages are compiled from numba's own implementations.
_NATIVE_PACKAGES = frozenset({"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names})


@overload
def compile_kernel(function: Kernel, /, **options: Any) -> Kernel: ...
@overload
def compile_kernel(**options: Any) -> Callable[[Kernel], Kernel]: ...
def compile_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Decorate a function as `numba.njit(nogil=True, cache=True, **options)` does.

    Use it as `@compile_kernel` or `@compile_kernel(fastmath=True)`. The kernel is compiled again
    after an edit to any function or constant that it uses. If no directory is writable, it is
    compiled once in each process.
    """
    if function is None:
        return partial(compile_kernel, **options)
    track_kernel_dependencies()
    njit: Any = numba.njit
    try:
        return njit(**({"nogil": True, "cache": True} | options))(function)
    except RuntimeError:  # numba found no writable cache directory.
        return njit(**({"nogil": True} | options | {"cache": False}))(function)


@cache
def track_kernel_dependencies() -> None:
    """Extend the key of every numba disk cache in this process, `njit(cache=True)` included."""
    cache_class: Any = caching.Cache
    get_numba_key, save_overload = cache_class._index_key, cache_class.save_overload

    def get_index_key(self: Any, signature: Any, codegen: Any) -> Any:
        return *get_numba_key(self, signature, codegen), compute_kernel_digest(self._py_func)

    def save_if_possible(self: Any, signature: Any, data: Any) -> None:
        with suppress(OSError):  # The compiled kernel is usable even if the disk is full.
            save_overload(self, signature, data)

    def load_if_possible(load: Callable[..., Any], default: Callable[[], Any]) -> Any:
        def load_or_default(*arguments: Any) -> Any:
            # A file may be damaged, or may hold a pickle of a class that has since been renamed.
            with suppress(Exception):
                return load(*arguments)
            return default()

        return load_or_default

    cache_class._index_key, cache_class.save_overload = get_index_key, save_if_possible
    file_class: Any = caching.IndexDataCacheFile
    file_class._load_index = load_if_possible(file_class._load_index, dict)
    file_class._load_data = load_if_possible(file_class._load_data, lambda: None)


def compute_kernel_digest(function: Callable[..., Any]) -> str:
    """Return a digest of the bytecode and the constants that `function` reaches."""
    return hashlib.sha256(repr(list(_describe_value(function, (), set()))).encode()).hexdigest()


def _describe_value(value: Any, names: tuple[str, ...], visited: set[Any]) -> Iterator[object]:
    """Yield the parts of `value`. `names` are the attributes that the calling code can access."""
    if isinstance(value, np.ndarray):
        yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, tuple | list | dict):
        yield len(value)
        for item in value.items() if isinstance(value, dict) else value:
            yield from _describe_value(item, names, visited)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names
        yield from _describe_value(value.co_consts, names, visited)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if not _is_native(value.__name__) and (value, names) not in visited:
            visited.add((value, names))
            yield from _describe_members(vars(value), names, visited)
    elif isinstance(value, numba.types.Type | np.dtype):
        yield str(value)
    elif id(value) not in visited:
        visited.add(id(value))
        yield from _describe_callable(value, names, visited)


def _describe_callable(value: Any, names: tuple[str, ...], visited: set[Any]) -> Iterator[object]:
    yield getattr(value, "__name__", type(value).__name__)
    if inspect.isfunction(value):
        if _is_native(value.__module__):
            return
        names = tuple(dict.fromkeys(_list_names(value.__code__)))
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        parts = (value.__code__, value.__defaults__, cells, _find_overloads(value))
        yield from _describe_value(parts, names, visited)
        yield from _describe_members(value.__globals__, names, visited)
    elif inspect.isclass(value):
        if not _is_native(value.__module__):
            members = dict(vars(value))
            if class_type := members.get("class_type"):  # A jitclass.
                members = class_type.jit_methods
            yield from _describe_members(members, (*names, "__init__", "_fields"), visited)
    else:
        # The Python function behind a kernel, a ufunc or an intrinsic; the value of an Enum member.
        wrapper = getattr(value, "_dispatcher", value)
        attributes = ("py_func", "targetoptions", "_defn", "_value_")
        for attribute in attributes:
            yield from _describe_value(getattr(wrapper, attribute, None), names, visited)


def _describe_members(
    namespace: dict[str, Any], names: tuple[str, ...], visited: set[Any]
) -> Iterator[object]:
    for name in names:
        if name in namespace and name not in ("__file__", "__path__"):
            yield from _describe_value(namespace[name], names, visited)


def _list_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _list_names(constant)


def _find_overloads(function: Callable[..., Any]) -> list[Any]:
    """Return the implementations that `numba.extending.overload` registered for `function`."""
    return [
        getattr(template, "_overload_func", None)
        for value, numba_type in builtin_registry.globals
        if value is function
        for template in getattr(numba_type, "templates", ())
    ]


def _is_native(module_name: str | None) -> bool:
    return (module_name or "").partition(".")[0] in _NATIVE_PACKAGES
