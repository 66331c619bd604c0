"""Where jobs run. Each thread, local or on a Dask worker, drives one worker process."""

import logging
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from vqbench.errors import InputError, VqbenchError, describe_error
from vqbench.runner.job_runner import close_run
from vqbench.runner.worker_process import get_core_count

logger = logging.getLogger(__name__)

Job = TypeVar("Job")
Result = TypeVar("Result")

SCHEDULER_TIMEOUT_SECONDS = 30
CONNECTION_TIMEOUT_SECONDS = 10
WORKER_REPLACEMENT_SECONDS = 30
POLL_SECONDS = 1.0


class Executor(Protocol):
    worker_count: int

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        """Start the jobs in order, and yield each with its result as it completes."""

    def close(self) -> None:
        """Cancel the remaining jobs, and end the worker processes."""


class SerialExecutor:
    """Runs jobs in the calling thread, where a debugger can use the terminal."""

    worker_count = 1

    def __init__(self, run_id: str) -> None:
        self._run_id = run_id

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        return ((job, function(job)) for job in jobs)

    def close(self) -> None:
        close_run(self._run_id)


class LocalExecutor:
    def __init__(self, run_id: str, worker_count: int | None) -> None:
        self._run_id, self.worker_count = run_id, worker_count or get_core_count()
        self._pool = ThreadPoolExecutor(self.worker_count)

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        futures = {self._pool.submit(function, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        close_run(self._run_id)


class DaskExecutor:
    """Runs jobs on a Dask cluster, and raises VqbenchError if the cluster is lost.

    A cluster may take `start_timeout` seconds to get its first worker, as in a batch queue.
    """

    def __init__(self, run_id: str, address: str, start_timeout: float) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs the extra `dask`: pip install distributed"
            ) from None
        self._run_id, self._address = run_id, address
        try:
            self._client: Any = Client(
                address, timeout=CONNECTION_TIMEOUT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {address}: {describe_error(error)}"
            ) from None
        self._worker_deadline = time.monotonic() + start_timeout
        self._is_lost = False
        self.worker_count = 1
        if not self._check_cluster():
            logger.warning("The Dask cluster has no workers yet. Waiting for up to --timeout.")

    def map_unordered(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[Job, Result]]:
        from distributed import KilledWorker

        self._check_cluster()
        completed: queue.SimpleQueue[Any] = queue.SimpleQueue()
        pending = {}
        for index, job in enumerate(jobs):
            future = self._client.submit(function, job, pure=False, priority=-index)
            pending[future.key] = future, job
            future.add_done_callback(completed.put)
        while pending:
            try:
                future = completed.get(timeout=POLL_SECONDS)
                result = future.result(timeout=POLL_SECONDS)
            except queue.Empty:
                self._check_cluster()
            except TimeoutError:  # The worker that held the result has died, or is slow to reply.
                self._check_cluster()
                completed.put(future)
            except KilledWorker:
                raise self._make_loss_error("one job was interrupted on several workers") from None
            except CancelledError:
                raise self._make_loss_error("its scheduler cancelled the jobs") from None
            else:
                self._worker_deadline = time.monotonic() + WORKER_REPLACEMENT_SECONDS
                yield pending.pop(future.key)[1], result

    def close(self) -> None:
        with suppress(Exception):  # The cluster may have gone, in any state.
            if not self._is_lost:
                self._client.run(
                    *(close_run, self._run_id),
                    on_error="ignore",
                    callback_timeout=CONNECTION_TIMEOUT_SECONDS,
                )
        with suppress(Exception):
            self._client.close(timeout=CONNECTION_TIMEOUT_SECONDS)
        close_run(self._run_id)

    def _check_cluster(self) -> bool:
        """Return whether the cluster has a worker now."""
        try:
            if self._client.status != "running":
                raise ConnectionError
            thread_counts = self._client.nthreads(callback_timeout=SCHEDULER_TIMEOUT_SECONDS)
        except (OSError, CancelledError, RuntimeError, AttributeError):
            raise self._make_loss_error("its scheduler does not respond") from None
        if thread_counts:
            self.worker_count = sum(thread_counts.values())
            self._worker_deadline = time.monotonic() + WORKER_REPLACEMENT_SECONDS
        elif time.monotonic() > self._worker_deadline:
            raise self._make_loss_error("it has no workers")
        return bool(thread_counts)

    def _make_loss_error(self, reason: str) -> VqbenchError:
        self._is_lost = True
        return VqbenchError(
            f"Lost the Dask cluster at {self._address}: {reason}. Finished work is in the cache, "
            "so the same command resumes on a working cluster."
        )
