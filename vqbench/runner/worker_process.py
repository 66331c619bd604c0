"""A child process that runs plugin code, so that a hang or a crash fails only one task."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from vqbench.errors import InputError, PluginError, VqbenchError, describe_error, is_disk_full_error

T = TypeVar("T")

MAX_CAUSE_LENGTH = 500
_THREAD_LIMITS = {
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")},
    "VECLIB_MAXIMUM_THREADS": "1",
}
_DEFAULT_ENVIRONMENT = {
    # glibc would return each large temporary array to the system, and fault it in again.
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 27),
    # A plugin that iterates over a set of strings gets the same order in every process.
    "PYTHONHASHSEED": "0",
}
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:];"
    "from vqbench.runner.worker_process import serve_requests; serve_requests()"
)


class TaskFailed(VqbenchError):
    """A task raised, crashed or timed out. The message is the cause that its rows show."""


def get_core_count() -> int:
    """Return the number of cores that this process may use."""
    get_affinity = getattr(os, "sched_getaffinity", None)
    return len(get_affinity(0)) if get_affinity else os.cpu_count() or 1


def get_worker_environment() -> dict[str, str]:
    return _DEFAULT_ENVIRONMENT | dict(os.environ) | _THREAD_LIMITS


class WorkerProcess:
    """Runs one call at a time, on one BLAS thread. A dead process is replaced on the next call.

    `module_path` is the child's `sys.path`. The default is this process's.
    """

    def __init__(self, module_path: list[str] | None = None) -> None:
        self._module_path = module_path
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def call(self, timeout: float, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)`, computed in the child within `timeout` seconds.

        InputError and a full disk propagate. Any other failure raises TaskFailed.
        """
        if self._is_closed:
            raise TaskFailed("the run was stopped")
        request = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        process = self._process = self._process or _start_process(self._module_path or sys.path)
        assert process.stdin and process.stdout
        timed_out = threading.Event()

        def kill_on_timeout() -> None:
            timed_out.set()
            _kill_process_group(process)

        timer = threading.Timer(min(timeout, threading.TIMEOUT_MAX), kill_on_timeout)
        timer.start()
        try:
            _send_message(process.stdin, request)
            error, result = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            exit_code = self._discard_process()
            if timed_out.is_set():
                raise TaskFailed(f"timed out after {timeout:g} s (--timeout)") from None
            reason = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
            raise TaskFailed(f"crashed its process ({reason})") from None
        finally:
            timer.cancel()
        if timed_out.is_set():
            self._discard_process()
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def close(self) -> None:
        """End the child, even during a call in another thread."""
        self._is_closed = True
        self._discard_process()

    def _discard_process(self) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        with suppress(subprocess.TimeoutExpired):
            process.wait(0 if self._is_closed else 1)
        _kill_process_group(process)
        with suppress(OSError), process:  # Leaving the block closes the pipes.
            pass
        return process.wait()


def serve_requests() -> None:
    """Run the child's loop. It ends when the parent does, even during a task."""
    # The pipes move off the standard descriptors. What a plugin prints must not enter a reply, and
    # on Windows a library that inspects descriptor 0 while it loads would wait for the thread that
    # is blocked in reading it.
    request_pipe, reply_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.breakpointhook = _refuse_breakpoint
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def receive_requests() -> None:
        try:
            while True:
                requests.put(pickle.load(request_pipe))
        finally:
            if sys.platform != "win32":
                os.killpg(os.getpid(), signal.SIGKILL)
            os._exit(1)

    threading.Thread(target=receive_requests, daemon=True).start()
    while True:
        reply = _run_request(requests.get())
        with suppress(BrokenPipeError):  # Nothing reads the parent's stderr any more.
            sys.stdout.flush()
        with suppress(BrokenPipeError):  # The parent ended, so `receive_requests` ends the child.
            _send_message(reply_pipe, reply)


def _run_request(request: bytes) -> tuple[Exception | None, Any]:
    try:
        function, arguments = pickle.loads(request)
        return None, function(*arguments)
    except InputError as error:
        return InputError(str(error)), None
    except BaseException as error:
        if isinstance(error, OSError) and is_disk_full_error(error):
            return OSError(error.errno, error.strerror, error.filename), None
        if os.environ.get("VQBENCH_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        return TaskFailed(describe_error(error)[:MAX_CAUSE_LENGTH]), None


def _refuse_breakpoint(*arguments: Any, **keywords: Any) -> None:
    raise PluginError("breakpoint() was called in a worker process. Run with --pdb to debug it")


def _send_message(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _start_process(module_path: list[str]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, module_path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=get_worker_environment(),
        start_new_session=True,  # The parent handles Ctrl-C.
    )


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    """End the process, and any programs that a plugin started."""
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
