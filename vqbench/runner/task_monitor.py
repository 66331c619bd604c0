"""Observing a task: its duration without warm-up, its warnings and its dependencies."""

import logging
import platform
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from vqbench.components.dependencies import (
    CHANGED,
    DIRECTORY,
    MISSING,
    SIGNATURE_PREFIX,
    Dependencies,
    DependencyKind,
)
from vqbench.runner.dependency_recorder import DependencyRecorder
from vqbench.runner.worker_process import get_core_count

MAX_WARNINGS, MAX_WARNING_LENGTH = 10, 300
BASE_PACKAGES = ("vqbench", "numpy", "scipy", "numba")


@dataclass
class TaskReport:
    seconds: float = 0
    """The duration, without `warm_up_seconds`."""
    warm_up_seconds: float = 0
    warnings: list[str] = field(default_factory=list)


class WarmUpClock:
    """Accumulates the time that the main thread spends in imports and in numba's compiler.

    Whichever task comes first in a process incurs that time, so no task's duration includes it.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth, self._start_time = 0, 0.0

    def start(self, *_: object) -> None:
        if threading.current_thread() is threading.main_thread():
            self._depth += 1
            if self._depth == 1:
                self._start_time = time.perf_counter()

    def stop(self, *_: object) -> None:
        if threading.current_thread() is threading.main_thread() and self._depth:
            self._depth -= 1
            if self._depth == 0:
                self.seconds += time.perf_counter() - self._start_time


class TaskMonitor:
    """Without `install`, as under --pdb, it records warnings and durations only."""

    def __init__(self) -> None:
        self.clock = WarmUpClock()
        self.recorder = DependencyRecorder(self._observe_import)
        self.plugin_directories: dict[str, str] = {}
        """For each directory that a plugin file was loaded from, that of the original file."""
        self._is_installed = self._is_numba_timed = False

    def install(self) -> None:
        self.recorder.install()
        self._is_installed = True

    @contextmanager
    def observe(self, modules: Iterable[str]) -> Iterator[TaskReport]:
        """Observe a block that runs components of `modules`. The report is filled on exit."""
        report, handler = TaskReport(), _WarningHandler()
        with ExitStack() as stack:
            stack.enter_context(self.recorder.attribute_to(modules))
            caught_warnings = stack.enter_context(warnings.catch_warnings(record=True))
            logging.getLogger().addHandler(handler)
            stack.callback(logging.getLogger().removeHandler, handler)
            start_time, previous_warm_up_seconds = time.perf_counter(), self.clock.seconds
            yield report
            report.warm_up_seconds = self.clock.seconds - previous_warm_up_seconds
            report.seconds = time.perf_counter() - start_time - report.warm_up_seconds
        messages = [f"{item.category.__name__}: {item.message}" for item in caught_warnings]
        lines = (
            " ".join(text.split())[:MAX_WARNING_LENGTH] for text in messages + handler.messages
        )
        report.warnings = list(dict.fromkeys(lines))[:MAX_WARNINGS]

    def collect(self, modules: Iterable[str]) -> tuple[Dependencies, Dependencies, dict[str, str]]:
        """Return the dependencies, the plugin digests and the package versions of `modules`."""
        dependencies, plugin_dependencies, packages = self.recorder.collect(modules)
        dependencies = {
            self._restore_paths(name): self._restore_paths(digest)
            for name, digest in dependencies.items()
        }
        if not self._is_installed:  # The dependencies are unknown, so no later run may reuse this.
            dependencies["unrecorded"] = CHANGED
        plugin_digests = {}
        for dependency in sorted(map(self._restore_paths, plugin_dependencies)):
            kind, _, name = dependency.partition(":")
            digest = dependencies[dependency]
            if kind == DependencyKind.ENVIRONMENT:
                plugin_digests[f"${name}"] = digest
            elif kind == DependencyKind.MODULE:
                plugin_digests[f"import {name}"] = MISSING if digest == MISSING else "present"
            elif kind in (DependencyKind.PATH, DependencyKind.LISTING) and not digest.startswith(
                (DIRECTORY, SIGNATURE_PREFIX)
            ):
                plugin_digests[self._format_portable_path(Path(name))] = digest
        versions = dict(filter(None, map(_find_version, sorted({*BASE_PACKAGES, *packages}))))
        return dependencies, plugin_digests, versions | {"python": platform.python_version()}

    def _restore_paths(self, text: str) -> str:
        """A result from a copy of a plugin depends on the original files."""
        for directory, original_directory in self.plugin_directories.items():
            text = text.replace(directory, original_directory)
        return text

    def _format_portable_path(self, path: Path) -> str:
        for directory in self.plugin_directories.values():
            if path.is_relative_to(directory):
                return path.relative_to(directory).as_posix()
        return "/".join(path.parts[-2:]) if path.is_absolute() else path.as_posix()

    @contextmanager
    def _observe_import(self, importer: str, package: str) -> Iterator[None]:
        self.clock.start()
        try:
            yield
            if package == "numba" and importer not in ("numba", "llvmlite"):
                self._observe_numba(importer)
        finally:
            self.clock.stop()

    def _observe_numba(self, importer: str) -> None:
        if not hasattr(sys.modules.get("numba"), "njit"):
            return  # numba is still being imported.
        if not self._is_numba_timed:
            self._is_numba_timed = True
            from numba.core import event

            listener: Any = event.TimingListener()  # type: ignore[no-untyped-call,unused-ignore]
            listener.on_start, listener.on_end = self.clock.start, self.clock.stop
            event.register("numba:compiler_lock", listener)  # type: ignore[no-untyped-call,unused-ignore]
        if importer != "vqbench":
            from vqbench.jit import track_kernel_dependencies

            track_kernel_dependencies()


class _WarningHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@cache
def describe_hardware() -> dict[str, str | int]:
    """Return this machine's processor, core count and operating system."""
    processor = platform.machine()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0]
    return {
        "processor": processor.strip("\t :"),
        "cores": get_core_count(),
        "system": platform.system(),
    }


@cache
def _find_version(package: str) -> tuple[str, str] | None:
    """Return the name and the version of the distribution that provides a top-level package."""
    with suppress(metadata.PackageNotFoundError):
        return package, metadata.version(package)
    for distribution in _map_packages_to_distributions().get(package, ()):
        return distribution, metadata.version(distribution)
    return None


_map_packages_to_distributions = cache(metadata.packages_distributions)
