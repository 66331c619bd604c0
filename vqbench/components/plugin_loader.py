"""Importing plugin files, and sending plugin code to other processes.

Like a script, a plugin file can import the modules in its directory.
"""

import ast
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from vqbench.components.cache_keys import ValueDescriber, is_user_module
from vqbench.components.dependencies import find_module_path, import_from_source
from vqbench.errors import InputError, describe_error
from vqbench.files import compute_digest, get_cache_directory, write_atomically

PLUGIN_MODULE_PREFIX = "vqbench_file_"

_added_directories: list[str] = []
"""The entries that `import_plugin_file` appended to `sys.path`."""
_helper_names: set[str] = set()
"""The top-level modules that plugin files imported from their own directories."""


@dataclass(frozen=True)
class PluginSnapshot:
    """The source of a plugin file and of its helper modules, at the time of planning."""

    path: Path
    sources: tuple[tuple[Path, bytes], ...]
    """Each file's path relative to the plugin's directory, and its content."""

    @classmethod
    def read(cls, path: Path) -> "PluginSnapshot":
        files = {path, *(file for _, file in _find_helpers(path, path.parent, set()))}
        sources = ((file.relative_to(path.parent), file.read_bytes()) for file in sorted(files))
        return cls(path, tuple(sources))

    @property
    def digest(self) -> str:
        return compute_digest([(name.as_posix(), source.hex()) for name, source in self.sources])

    def materialise(self) -> Path:
        """Return the plugin file, or a copy if it is absent on this machine or has been edited."""
        copy_directory = get_cache_directory() / "plugins" / self.digest
        for directory in (self.path.parent, copy_directory):
            files = [(directory / name, source) for name, source in self.sources]
            if all(file.is_file() and file.read_bytes() == source for file, source in files):
                return directory / self.path.name
        for file, source in files:
            with write_atomically(file) as temporary_path:
                temporary_path.write_bytes(source)
        return copy_directory / self.path.name


def unload_plugin_files() -> None:
    """Remove the helpers of earlier plugin files, which may be outdated or another plugin's."""
    while _added_directories:
        with suppress(ValueError):
            sys.path.remove(_added_directories.pop())
    for name in [name for name in sys.modules if name.partition(".")[0] in _helper_names]:
        del sys.modules[name]
    _helper_names.clear()
    invalidate_caches()


def get_module_search_path() -> list[str]:
    """Return `sys.path` without the directories of plugin files."""
    return [directory for directory in sys.path if directory not in _added_directories]


def get_plugin_module_name(path: Path) -> str:
    return PLUGIN_MODULE_PREFIX + compute_digest(str(path))[:8]


def import_plugin_file(path: Path, original_path: Path | None = None) -> ModuleType:
    """Execute the file as a new module. `original_path` is the file of which `path` is a copy.

    Raises ImportError if another module hides one of its helpers, and whatever the file raises.
    """
    directory = path.parent
    if str(directory) not in sys.path:
        _added_directories.append(str(directory))
        sys.path.append(str(directory))
    for name, helper in _find_helpers(path, directory, set()):
        origin = find_module_path(name)
        is_top_level = helper in (directory / f"{name}.py", directory / name / "__init__.py")
        if is_top_level and origin and origin.resolve() != helper.resolve():
            raise ImportError(f"its helper {helper} is hidden by {origin}. Rename one of them")

    module = ModuleType(get_plugin_module_name(original_path or path))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    previous_names = set(sys.modules)
    try:
        with import_from_source():
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    finally:
        _helper_names.update(
            name
            for name in set(sys.modules) - previous_names
            if "." not in name
            and any(map(Path.exists, (directory / f"{name}.py", directory / name)))
        )
    if "numba" in sys.modules:
        from vqbench.jit import track_kernel_dependencies

        track_kernel_dependencies()
    return module


def pickle_factory(name: str, factory: Callable[..., Any]) -> bytes:
    """Pickle `factory`, with the code and the global values of the modules that define it.

    A worker then sees the component as it is in this process, even if its module cannot be imported
    or has been modified in memory. Raises InputError if it holds a value that cannot be pickled.
    """
    import cloudpickle

    memoised_type = type(_create_memoised(len, {}))

    class FactoryPickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            # By default a function under functools.cache is pickled by name, even in `__main__`.
            if isinstance(value, memoised_type) and is_user_module(value.__module__):
                return _create_memoised, (value.__wrapped__, value.cache_parameters())
            return super().reducer_override(value)

    buffer = io.BytesIO()
    describer = ValueDescriber(follows_globals=True)
    describer.describe(factory)
    module_names = describer.defining_modules - cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in module_names if is_user_module(name)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        FactoryPickler(buffer).dump(factory)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"The component '{name}' cannot be sent to a worker process: {describe_error(error)}. "
            "Create that value inside a method, or put the component in a plugin file."
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return buffer.getvalue()


def _create_memoised(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _find_helpers(path: Path, directory: Path, visited: set[Path]) -> Iterator[tuple[str, Path]]:
    """Yield the top-level name and file of each module in `directory` that `path` imports."""
    for level, names in _list_imports(path):
        base = path.parents[min(level, len(path.parents)) - 1] if level else directory
        for length in range(0 if level else 1, len(names) + 1):
            stem = base.joinpath(*names[:length])
            for file in (stem.parent / f"{stem.name}.py", stem / "__init__.py"):
                if file not in visited and file.is_relative_to(directory) and file.is_file():
                    visited.add(file)
                    yield file.relative_to(directory).parts[0].removesuffix(".py"), file
                    yield from _find_helpers(file, directory, visited)


def _list_imports(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of leading dots and the name parts of each import statement in the file."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((0, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                package = node.module.split(".") if node.module else []
                yield from ((node.level, [*package, alias.name]) for alias in node.names)
