"""The entry points of a worker process. They import no library before the recorder is installed."""

import pickle
from functools import cache
from typing import Any

from vqbench.runner.task_monitor import TaskMonitor

_state: dict[str, Any] = {}


def start_worker(pickled_settings: bytes) -> None:
    """Install the recorder, and load the plugins of a pickled `RunSettings`."""
    monitor = _install_monitor()
    from vqbench.components.plugin_loader import get_plugin_module_name
    from vqbench.runner.task_runner import TaskRunner

    settings = pickle.loads(pickled_settings)
    for snapshot in settings.registry.plugins:
        path = snapshot.materialise()
        monitor.plugin_directories[str(path.parent)] = str(snapshot.path.parent)
        monitor.recorder.record_plugin_file(get_plugin_module_name(snapshot.path), path)
    _state["runner"] = TaskRunner(settings, settings.registry.load(), monitor)


def run_task(name: str, *arguments: Any) -> Any:
    """Call a method of this process's `TaskRunner`."""
    return getattr(_state["runner"], name)(*arguments)


@cache
def _install_monitor() -> TaskMonitor:
    monitor = TaskMonitor()
    monitor.install()
    return monitor
