"""Recording what the code in a worker process imports and reads.

The record is a graph. Its nodes are top-level modules, called units here. Each unit has edges to
the units that it imports, and holds the dependencies that were read while one of its frames was on
the call stack. A task depends on everything that its components' units reach. The graph lasts as
long as the process, so a value read at import, or memoised in an earlier task, still counts.

`install` patches the interpreter for good, so only a worker process calls it, before any import of
a library.
"""

import builtins
import importlib.util
import os
import shutil
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import wraps
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType
from typing import Any

from vqbench.components.dependencies import (
    CHANGED,
    OWN_PACKAGES,
    Dependencies,
    DependencyKind,
    compute_dependency_digest,
    get_file_signature,
    import_from_source,
    is_installed_file,
)

# These keep no data between calls, so a read through them belongs only to their caller.
_STATELESS_UNITS = frozenset({"vqbench", "numpy", "scipy", "pandas", "soundfile", "av", "pluggy"})
# What these read cannot affect a result, or is recorded in another way.
_IGNORED_READERS = (
    *(
        "numba",
        "llvmlite",
        "threadpoolctl",
        "coverage",
        "importlib._bootstrap",
        "_frozen_importlib",
    ),
    *("importlib.metadata", "inspect", "linecache", "tempfile", "traceback", "warnings"),
)
_VIRTUAL_DIRECTORIES = ("/proc/", "/sys/", "/dev/null", "/dev/urandom", "/dev/random")
# Callables that open a file in compiled code, which raises no audit event.
_NATIVE_OPENERS = {"soundfile": "SoundFile.__init__", "h5py": "File.__init__", "av": "open"}


@dataclass
class _Unit:
    imports: set[str] = field(default_factory=set)
    dependencies: Dependencies = field(default_factory=dict)


class DependencyRecorder:
    """The dependency graph of this process.

    `observe_import(importer, unit)` gives a context that surrounds each import statement.
    """

    def __init__(self, observe_import: Callable[[str, str], AbstractContextManager[None]]) -> None:
        self._observe_import = observe_import
        self._units: dict[str, _Unit] = defaultdict(_Unit)
        self._signatures: dict[str, tuple[int, ...] | None] = {}  # Of each path, when first read.
        self._digests: Dependencies = {}
        self._created_paths: set[str] = set()
        self._task_units: set[str] = set()
        self._installed_units: set[str] = set()
        self._environment_iteration: tuple[int, int] | None = None
        self._native_openers = dict(_NATIVE_OPENERS)
        self._import_depth = 0
        self._thread_state = threading.local()
        self._patches = ExitStack()
        self._initial_environment = dict(os.environ)

    def install(self) -> None:
        self._patches.enter_context(import_from_source())
        sys.addaudithook(self._handle_audit_event)
        environment_class, bootstrap = type(os.environ), sys.modules["importlib._bootstrap"]
        for name in ("get_code", "exec_module"):
            self._observe(SourceFileLoader, name, self._record_source)
        self._observe(environment_class, "__getitem__", self._record_variable)
        self._observe(environment_class, "__iter__", self._record_environment_iteration)
        self._observe(os, "getcwd", self._record_working_directory)
        for name in ("stat", "lstat", "access"):
            original = getattr(os, name)
            self._observe(os, name, self._record_status)
            for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                if original in functions:
                    functions.add(getattr(os, name))
        import_statement, import_by_name = builtins.__import__, bootstrap._gcd_import

        def run_statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            importer = str((globals or {}).get("__name__")).partition(".")[0]
            unit = importer if level else name.partition(".")[0]
            is_internal = unit == importer and unit in self._installed_units
            if self._import_depth and (is_internal or _is_standard(unit)):
                return import_statement(name, globals, locals, fromlist, level)
            package = (globals or {}).get("__package__") if level else None
            with self._record_import(name, package, level, fromlist or ()):
                return import_statement(name, globals, locals, fromlist, level)

        def run_by_name(name: str, package: str | None = None, level: int = 0) -> Any:
            with self._record_import(name, package, level, ()):
                return import_by_name(name, package, level)

        builtins.__import__ = run_statement
        setattr(bootstrap, "_gcd_import", run_by_name)  # noqa: B010

    @contextmanager
    def attribute_to(self, modules: Iterable[str]) -> Iterator[None]:
        """In the block, attribute to `modules` the reads of threads that have no unit's frame."""
        units = {name.partition(".")[0] for name in modules} - _STATELESS_UNITS
        self._task_units = {unit for unit in units - OWN_PACKAGES if not _is_standard(unit)}
        try:
            yield
        finally:
            self._task_units = set()

    def collect(self, modules: Iterable[str]) -> tuple[Dependencies, set[str], set[str]]:
        """Return all dependencies of `modules`, those of plugin code, and its installed imports."""
        pending = {name.partition(".")[0] for name in modules} | {"vqbench"}
        packages = pending & self._installed_units
        plugin_units = pending - _STATELESS_UNITS - OWN_PACKAGES
        visited: set[str] = set()
        dependencies: Dependencies = {}
        plugin_dependencies: set[str] = set()
        with self._suspend():
            while pending:
                visited.add(name := pending.pop())
                unit = self._units[name]
                dependencies |= unit.dependencies
                pending |= unit.imports - visited
                if name in plugin_units or name not in self._installed_units | OWN_PACKAGES:
                    plugin_dependencies |= unit.dependencies.keys()
                    packages |= unit.imports & self._installed_units
            for dependency in dependencies.keys() & self._signatures.keys():
                if get_file_signature(dependency.partition(":")[2]) != self._signatures[dependency]:
                    dependencies[dependency] = CHANGED
        return dependencies, plugin_dependencies, packages

    @contextmanager
    def _suspend(self) -> Iterator[None]:
        """Ignore the recorder's own reads."""
        self._thread_state.is_suspended = True
        try:
            yield
        finally:
            self._thread_state.is_suspended = False

    def _notify(self, handler: Callable[..., None], *arguments: Any, **keywords: Any) -> None:
        if not getattr(self._thread_state, "is_suspended", False):
            with self._suspend():
                handler(*arguments, **keywords)

    def _observe(self, owner: object, name: str, handler: Callable[..., None]) -> None:
        """Call `handler` with the arguments of every call of the attribute `name` of `owner`."""
        original = getattr(owner, name)

        @wraps(original)
        def call_observed(*arguments: Any, **keywords: Any) -> Any:
            self._notify(handler, *arguments, **keywords)
            return original(*arguments, **keywords)

        setattr(owner, name, call_observed)

    def _add(self, units: Iterable[str], kind: DependencyKind, name: str) -> None:
        dependency = f"{kind}:{name}"
        for unit in units:
            if dependency not in self._digests:
                if kind is DependencyKind.PATH:
                    self._signatures[dependency] = get_file_signature(name)
                digest = compute_dependency_digest(dependency, self._initial_environment)
                self._digests[dependency] = digest
            self._units[unit].dependencies[dependency] = self._digests[dependency]

    def _find_readers(self) -> set[str]:
        """Return the units on the call stack, up to the module that is being imported."""
        readers: set[str] = set()
        for module_name, _ in _iterate_frames():
            unit = module_name.partition(".")[0]
            if module_name.startswith(_IGNORED_READERS):
                return readers
            # A built-in that only called a plugin does not depend on what the plugin reads.
            is_caller = unit in OWN_PACKAGES and bool(readers)
            if not (_is_standard(unit) or unit in _STATELESS_UNITS or is_caller):
                readers.add(unit)
        return readers or self._task_units

    def _find_caller(self) -> tuple[str, FrameType] | None:
        """Return the innermost unit that is not in the standard library, and its frame."""
        frames = ((name.partition(".")[0], frame) for name, frame in _iterate_frames())
        return next((item for item in frames if not _is_standard(item[0])), None)

    def _record_path(self, path: object, kind: DependencyKind = DependencyKind.PATH) -> None:
        if not isinstance(path, str | bytes | os.PathLike) or not (readers := self._find_readers()):
            return
        name = os.fsdecode(path)
        absolute_path = Path(name).absolute()
        is_created = any(
            str(p) in self._created_paths for p in (absolute_path, *absolute_path.parents)
        )
        if not is_created and not name.startswith(_VIRTUAL_DIRECTORIES):
            self._add(readers, kind, name)

    def _record_status(self, path: object = None, *_: Any, dir_fd: Any = None, **__: Any) -> None:
        if dir_fd is None:
            self._record_path(path)

    def _record_native_open(self, *arguments: Any, **keywords: Any) -> None:
        values = [
            value for value in (*arguments, *keywords.values()) if isinstance(value, str | Path)
        ]
        if values and any(str(mode) in ("w", "w+", "x") for mode in values[1:]):
            self._created_paths.add(str(Path(values[0]).absolute()))
        elif values:
            self._record_path(values[0])

    def _record_variable(self, _: object, name: str | bytes) -> None:
        caller = self._find_caller()
        if caller and (id(caller[1]), caller[1].f_lasti) != self._environment_iteration:
            self._add(self._find_readers(), DependencyKind.ENVIRONMENT, os.fsdecode(name))

    def _record_environment_iteration(self, _: object) -> None:
        """A library that copies the whole environment does not depend on every variable."""
        caller = self._find_caller()
        if caller and caller[0] in self._installed_units:
            self._environment_iteration = id(caller[1]), caller[1].f_lasti
        else:
            self._add(self._find_readers(), DependencyKind.ENVIRONMENT_NAMES, "")

    def _record_working_directory(self) -> None:
        caller = self._find_caller()
        if caller and caller[0] not in self._installed_units:
            self._add(self._find_readers(), DependencyKind.WORKING_DIRECTORY, "")

    def _handle_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _FILE_EVENTS:
            self._notify(self._record_file_event, event, arguments)

    def _record_file_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        path = arguments[0]
        if event == "import":  # It names a file only when it loads an extension module.
            if arguments[1]:
                self._record_module_file(path, arguments[1])
        elif event in ("os.listdir", "os.scandir"):
            self._record_path(path or ".", DependencyKind.LISTING)
        elif event == "subprocess.Popen":
            command = arguments[1] if isinstance(arguments[1], list | tuple) else [arguments[1]]
            words = [word for part in command for word in (os.fsdecode(part), *str(part).split())]
            for word in (shutil.which(os.fsdecode(path or words[0])), *words):
                if word and os.path.isfile(word):  # noqa: PTH113
                    self._record_path(word)
        elif event == "tempfile.mkdtemp" or (event == "open" and arguments[2] & _CREATION_FLAGS):
            if not isinstance(path, int):
                self._created_paths.add(str(Path(os.fsdecode(path)).absolute()))
        elif event != "open" or not arguments[2] & os.O_WRONLY:
            self._record_path(path)

    def _record_source(self, loader: SourceFileLoader, _: object) -> None:
        self._record_module_file(loader.name, loader.path)

    def _record_module_file(self, module_name: str, path: str) -> None:
        unit = module_name.partition(".")[0]
        if _is_standard(unit):
            return
        if caller := self._find_caller():
            self._link(caller[0], unit)
        if unit in OWN_PACKAGES or is_installed_file(path):
            self._add([unit], DependencyKind.PACKAGE, unit)
            if unit not in OWN_PACKAGES:
                self._installed_units.add(unit)
        else:
            self._add([unit], DependencyKind.PATH, path)
            self._add([unit], DependencyKind.MODULE, module_name)

    def record_plugin_file(self, module_name: str, path: Path) -> None:
        """Record a file that is executed as the module `module_name` without an import."""
        self._notify(self._add, [module_name], DependencyKind.PATH, str(path))

    def _link(self, importer: str, unit: str) -> None:
        # vqbench imports every plugin, and depends on none.
        if importer != "vqbench" or unit in _STATELESS_UNITS | {"numba", "soxr", "pyroomacoustics"}:
            self._units[importer].imports.add(unit)

    @contextmanager
    def _record_import(
        self, name: str, package: str | None, level: int, members: Iterable[str]
    ) -> Iterator[None]:
        if level and package:
            name = importlib.util.resolve_name("." * level + name, package)
        unit = name.partition(".")[0]
        caller = None if _is_standard(unit) else self._find_caller()
        self._import_depth += 1
        try:
            with self._observe_import(caller[0] if caller else "", unit):
                yield
        finally:
            self._import_depth -= 1
            if caller:
                self._notify(self._record_import_result, caller[0], name, members)

    def _record_import_result(self, importer: str, name: str, members: Iterable[str]) -> None:
        unit, module = name.partition(".")[0], sys.modules.get(name)
        self._link(importer, unit)
        if module is not None and name in self._native_openers:
            class_name, _, attribute = self._native_openers[name].rpartition(".")
            owner = getattr(module, class_name, None) if class_name else module
            if owner is not None and hasattr(owner, attribute):
                del self._native_openers[name]
                self._observe(owner, attribute, self._record_native_open)
        if importer in _STATELESS_UNITS or unit in self._installed_units or unit in OWN_PACKAGES:
            return
        # An import that failed may succeed once its module exists.
        absent_names = [name] if module is None else []
        if module is not None and "__path__" in getattr(module, "__dict__", ()):
            absent_names = [f"{name}.{member}" for member in members if member not in vars(module)]
        for absent_name in absent_names:
            self._add([importer], DependencyKind.MODULE, absent_name)


_CREATION_FLAGS = os.O_TRUNC | os.O_EXCL
_FILE_EVENTS = frozenset(
    {"open", "import", "os.listdir", "os.scandir", "subprocess.Popen", "tempfile.mkdtemp"}
    | {"sqlite3.connect", "ctypes.dlopen"}
)


def _is_standard(unit: str) -> bool:
    return unit in sys.stdlib_module_names or unit.startswith("_sysconfigdata")


def _iterate_frames() -> Iterator[tuple[str, FrameType]]:
    """Yield each frame with its module's name, innermost first, without the recorder's own."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_back:  # The outermost frame only starts the process or the thread.
        module_name = str(frame.f_globals.get("__name__", ""))
        if module_name not in (__name__, "", import_from_source.__module__):
            yield module_name, frame
        frame = frame.f_back
