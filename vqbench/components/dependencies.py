"""The inputs of a computation other than its arguments, and their current digests.

A dependency is a string `<kind>:<name>`. A cached result stores the digest that each dependency had
when the result was computed, and is valid while every digest is unchanged.
"""

import hashlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import StrEnum
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any, TypeAlias

Dependencies: TypeAlias = dict[str, str]
"""The digest of each dependency."""

OWN_PACKAGES = frozenset({"vqbench", "vqbench_plugins", "vqbench_datasets"})
MISSING, DIRECTORY = "missing", "directory"
CHANGED = "changed"
"""The digest of a dependency that changed during a computation. It never equals a current one."""
SIGNATURE_PREFIX = "stat-"
"""Starts a digest of sizes and modification times, which is valid on one machine only."""
MAX_HASHED_BYTES = 1 << 26
_IGNORED_DIRECTORIES = ("__pycache__", "tests", "include")


class DependencyKind(StrEnum):
    PATH = "path"
    """The content of a file; or that the path is a directory, or does not exist."""
    LISTING = "listing"
    """The names in a directory."""
    MODULE = "module"
    """The file that a module name resolves to, or that the module does not exist."""
    PACKAGE = "package"
    """All files of an installed top-level package."""
    ENVIRONMENT = "environment"
    """The value of an environment variable."""
    ENVIRONMENT_NAMES = "environment-names"
    WORKING_DIRECTORY = "cwd"


def compute_dependency_digest(dependency: str, environment: Mapping[str, str]) -> str:
    """Return the current digest of `dependency`. `environment` is that of a worker process."""
    kind, _, name = dependency.partition(":")
    match kind:
        case DependencyKind.PATH:
            return compute_path_digest(Path(name))
        case DependencyKind.LISTING:
            with suppress(OSError):
                return _hash_value(
                    sorted({path.name for path in Path(name).iterdir()} - {"__pycache__"})
                )
        case DependencyKind.MODULE:
            return str(find_module_path(name) or MISSING)
        case DependencyKind.PACKAGE:
            return compute_package_digest(name)
        case DependencyKind.ENVIRONMENT:
            return _hash_value(environment.get(name))
        case DependencyKind.ENVIRONMENT_NAMES:
            return _hash_value(sorted(environment))
        case DependencyKind.WORKING_DIRECTORY:
            return str(Path.cwd())
    return MISSING


def merge_dependencies(dependency_sets: Iterable[Dependencies]) -> Dependencies:
    """Return the union. A dependency that has two digests gets the digest `CHANGED`."""
    merged: Dependencies = {}
    for dependencies in dependency_sets:
        for dependency, digest in dependencies.items():
            merged[dependency] = digest if merged.get(dependency, digest) == digest else CHANGED
    return merged


def compute_path_digest(path: Path) -> str:
    """Return a digest of the content. A file over `MAX_HASHED_BYTES` is known by its signature."""
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            return DIRECTORY
        if status.st_size > MAX_HASHED_BYTES or not stat.S_ISREG(status.st_mode):
            return SIGNATURE_PREFIX + _hash_value(get_file_signature(path))
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return MISSING


def get_file_signature(path: str | Path) -> tuple[int, ...] | None:
    """Return values that any write changes; () for a directory; None for an absent path."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def compute_package_digest(name: str) -> str:
    """Return a digest of all files of a top-level package: by content for vqbench's own."""
    if name in OWN_PACKAGES:
        return compute_source_digest(name)
    files = _list_package_files(name)
    # The change time is left out, because a hard link from another environment updates it.
    signatures = [(file, (get_file_signature(file) or ())[:2]) for file in files]
    return SIGNATURE_PREFIX + _hash_value(signatures)


def compute_source_digest(name: str) -> str:
    """Return a digest of the content of a top-level package's Python files."""
    sources = [Path(file) for file in _list_package_files(name) if file.endswith(".py")]
    return _hash_value([compute_path_digest(source) for source in sources])


def find_module_path(name: str) -> Path | None:
    """Return the file that importing `name` would load, or a namespace package's directory.

    It imports nothing and ignores `sys.modules`.
    """
    spec = _find_module_spec(name)
    if spec is None:
        return None
    location = spec.origin if spec.has_location else None
    location = location or next(iter(spec.submodule_search_locations or ()), None)
    return Path(location) if location else None


def is_installed_file(path: str | Path) -> bool:
    """Return whether `path` lies in a directory of installed packages."""
    return any(f"{os.sep}{name}-packages{os.sep}" in str(path) for name in ("site", "dist"))


@contextmanager
def import_from_source() -> Iterator[None]:
    """Ignore the cached bytecode of modules that are not installed.

    Python validates bytecode by the source's size and its time in whole seconds, so bytecode can
    outlive an edit.
    """
    loader_class: Any = SourceFileLoader
    get_cached_code = loader_class.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        package = name.partition(".")[0]
        is_stable = package in OWN_PACKAGES or package in sys.stdlib_module_names
        if is_stable or is_installed_file(loader.path):
            return get_cached_code(loader, name)  # type: ignore[no-any-return]
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    loader_class.get_code = get_code
    try:
        yield
    finally:
        loader_class.get_code = get_cached_code


def _find_module_spec(name: str) -> ModuleSpec | None:
    parent_name, _, child_name = name.rpartition(".")
    if parent_name:
        parent = _find_module_spec(parent_name)
        locations = list(parent.submodule_search_locations or ()) if parent else []
        return PathFinder.find_spec(child_name, locations)
    for finder in sys.meta_path:
        with suppress(ImportError, ValueError, AttributeError):
            if spec := finder.find_spec(name, None):
                return spec
    return None


def _list_package_files(package: str) -> list[str]:
    if (origin := find_module_path(package)) is None:
        return []
    files = []
    for parent, subdirectories, names in os.walk(
        origin.parent if origin.stem == "__init__" else origin
    ):
        subdirectories[:] = [name for name in subdirectories if name not in _IGNORED_DIRECTORIES]
        files += [f"{parent}{os.sep}{name}" for name in names]
    return sorted(files) or [str(origin)]


def _hash_value(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
