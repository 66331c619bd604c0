"""Running jobs on any machine: look in the cache, call a worker process, store the result."""

import bdb
import pickle
import threading
import traceback
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from vqbench.arrays import Array, Model
from vqbench.components.plugin_loader import get_module_search_path
from vqbench.components.registry import Registry
from vqbench.errors import InputError, VqbenchError, describe_error, is_disk_full_error
from vqbench.runner import worker_main
from vqbench.runner.cache import Cache
from vqbench.runner.jobs import Measurements, ScoreJob, TrainingJob, Trial, TrialRecord
from vqbench.runner.result_store import ResultStore, StoredArrays
from vqbench.runner.task_monitor import TaskMonitor
from vqbench.runner.task_runner import RunSettings, TaskRunner, unpack_models
from vqbench.runner.worker_process import TaskFailed, WorkerProcess
from vqbench.scoring import ScoreOutcome
from vqbench.status import Status

MIN_START_TIMEOUT_SECONDS = 600
MAX_RESIDENT_MODEL_BYTES = 1 << 27  # Of models that a worker holds beyond those of its trial.


@dataclass(frozen=True)
class Batch:
    """Trials for one worker, each with the scores that it lacks, and the jobs of their models."""

    items: Sequence[tuple[Trial, Sequence[ScoreJob]]]
    training_jobs: Mapping[str, TrainingJob]


class _Worker:
    """A worker process, and a record of the models that it holds."""

    def __init__(self, settings: RunSettings, timeout: float) -> None:
        self.settings, self.timeout = settings, timeout
        self.process = WorkerProcess(get_module_search_path())
        self.resident_models: OrderedDict[str, tuple[int, StoredArrays]] = OrderedDict()
        """By job key, least recently used first: the size in bytes and the entry's metadata."""

    def start(self) -> None:
        if not self.process.is_running:
            self.resident_models.clear()
            timeout = max(self.timeout, MIN_START_TIMEOUT_SECONDS)
            try:
                self.process.call(timeout, worker_main.start_worker, pickle.dumps(self.settings))
            except TaskFailed as error:
                raise VqbenchError(f"A worker process could not start: {error}.") from None

    def call(self, task_name: str, *arguments: Any) -> Any:
        self.start()
        return self.process.call(self.timeout, worker_main.run_task, task_name, *arguments)


class _DebuggingWorker(_Worker):
    """Runs tasks in this process. An exception opens the debugger, and then ends the run."""

    def __init__(self, settings: RunSettings, registry: Registry) -> None:
        super().__init__(settings, timeout=0)
        self.task_runner = TaskRunner(settings, registry, TaskMonitor())

    def start(self) -> None:
        pass

    def call(self, task_name: str, *arguments: Any) -> Any:
        import pdb

        from threadpoolctl import threadpool_limits

        try:
            with threadpool_limits(1):
                return getattr(self.task_runner, task_name)(*arguments)
        except bdb.BdbQuit:
            raise VqbenchError("The run was stopped in the debugger.") from None
        except Exception as error:
            if isinstance(error, InputError) or is_disk_full_error(error):
                raise
            traceback.print_exception(error)
            pdb.post_mortem((error.__cause__ or error).__traceback__)
            raise VqbenchError(f"--pdb stopped the run at {describe_error(error)}") from error


@dataclass
class _RunState:
    """What one run holds on one machine."""

    store: ResultStore
    workers: dict[int, _Worker] = field(default_factory=dict)  # By thread.


_run_states: dict[str, _RunState | None] = {}
"""By run ID. None marks a run that has ended, so that its remaining jobs start no process."""
_run_states_lock = threading.Lock()


def close_run(run_id: str) -> None:
    """End the run's worker processes on this machine."""
    with _run_states_lock:
        state, _run_states[run_id] = _run_states.get(run_id), None
    for worker in state.workers.values() if state else ():
        worker.process.close()


@dataclass(frozen=True)
class JobRunner:
    """The jobs of one run. Each computes again whatever has been removed from the cache."""

    run_id: str
    settings: RunSettings
    cache: Cache
    timeout: float
    debug_registry: Registry | None = None
    """If given, tasks run in this process with this registry."""

    def train(self, job: TrainingJob) -> str | None:
        """Make sure that the job's models are cached. Returns the cause if training failed."""
        try:
            self._get_models(job)
        except TaskFailed as error:
            return str(error)
        return None

    def load_models(self, job: TrainingJob) -> list[Model] | None:
        """Return one model for each of the job's trainings, or None if training failed."""
        try:
            return unpack_models(self._get_models(job).arrays)
        except TaskFailed:
            return None

    def evaluate(self, batch: Batch) -> list[list[TrialRecord]]:
        """Return, for each trial, a record of each of its score jobs."""
        results = []
        for trial, score_jobs in batch.items:
            try:
                separation = self._get_estimates(trial, batch.training_jobs)
            except TaskFailed as error:
                results.append([TrialRecord.from_failure(trial, str(error))] * len(score_jobs))
            else:
                results.append([self._score(trial, separation, job) for job in score_jobs])
        return results

    def load_estimates(self, batch: Batch) -> Array | None:
        """Return the estimates of the batch's only trial, or None if it failed."""
        try:
            return self._get_estimates(batch.items[0][0], batch.training_jobs).arrays["estimates"]
        except TaskFailed:
            return None

    def _get_state(self) -> tuple[ResultStore, _Worker]:
        with _run_states_lock:
            if self.run_id not in _run_states:
                _run_states[self.run_id] = _RunState(ResultStore(self.cache, self.run_id))
            if (state := _run_states[self.run_id]) is None:
                raise VqbenchError("The run was stopped.")
            if (thread_id := threading.get_ident()) not in state.workers:
                state.workers[thread_id] = (
                    _DebuggingWorker(self.settings, self.debug_registry)
                    if self.debug_registry
                    else _Worker(self.settings, self.timeout)
                )
            return state.store, state.workers[thread_id]

    def _get_models(self, job: TrainingJob) -> StoredArrays:
        """`train_seconds` of the result is the total for all its models, base jobs included."""
        store, worker = self._get_state()
        if stored := store.load_arrays("models", job.key):
            return stored
        bases = [self._get_models(base_job) for base_job in job.base_jobs]
        try:
            result: StoredArrays = worker.call("train", job, [base.arrays for base in bases])
        except TaskFailed as error:
            raise TaskFailed(f"in training, {error}") from None
        seconds = sum(part.measurements.train_seconds or 0 for part in (result, *bases))
        provenance = result.provenance.merge(*(base.provenance for base in bases))
        stored = StoredArrays(result.arrays, Measurements(seconds), provenance)
        store.store_arrays("models", job.key, stored)
        return stored

    def _send_models(self, jobs: Sequence[TrainingJob]) -> list[StoredArrays]:
        """Make the worker hold the jobs' models. Returns their entries, without the arrays."""
        _, worker = self._get_state()
        worker.start()
        resident = worker.resident_models
        added = {job.key: self._get_models(job) for job in jobs if job.key not in resident}
        keys = {job.key for job in jobs}
        removed_keys = []
        spare_bytes = sum(size for key, (size, _) in resident.items() if key not in keys)
        for key, (size, _) in resident.items():
            if added and spare_bytes > MAX_RESIDENT_MODEL_BYTES and key not in keys:
                removed_keys.append(key)
                spare_bytes -= size
        if added:
            worker.call("update_models", {k: v.arrays for k, v in added.items()}, removed_keys)
        for key in removed_keys:
            del resident[key]
        for key, stored in added.items():
            size = sum(array.nbytes for array in stored.arrays.values())
            resident[key] = size, replace(stored, arrays={})
        for job in jobs:
            resident.move_to_end(job.key)
        return [resident[job.key][1] for job in jobs]

    def _get_estimates(
        self, trial: Trial, training_jobs: Mapping[str, TrainingJob]
    ) -> StoredArrays:
        store, worker = self._get_state()
        if trial.spec is None:
            return worker.call("separate", trial)  # type: ignore[no-any-return]
        if stored := store.load_arrays("estimates", trial.key):
            return stored
        jobs = [training_jobs[key] for key in trial.models.job_keys]
        models = self._send_models(jobs)
        result: StoredArrays = worker.call("separate", trial)
        # The time for one source: a model of the other sources' sum is part of that cost.
        source_count = len(set(trial.models.pairs)) or sum(
            len(job.trainings) for job in jobs if job.key not in trial.models.complements
        )
        total_seconds = sum(model.measurements.train_seconds or 0 for model in models)
        stored = StoredArrays(
            result.arrays,
            replace(result.measurements, train_seconds=total_seconds / max(source_count, 1)),
            result.provenance.merge(*(model.provenance for model in models)),
        )
        store.store_arrays("estimates", trial.key, stored)
        return stored

    def _score(self, trial: Trial, separation: StoredArrays, job: ScoreJob) -> TrialRecord:
        store, worker = self._get_state()
        outcomes, provenance = [], separation.provenance
        for index, estimate in enumerate(separation.arrays["estimates"]):
            try:
                outcome, score_provenance = worker.call(
                    "score", job, trial.mixture, trial.condition, index, estimate
                )
                provenance = provenance.merge(score_provenance)
            except TaskFailed as error:
                outcome = ScoreOutcome(Status.FAILED, f"in {job.spec}, {error}")
            outcomes.append(outcome)
        record = TrialRecord(tuple(outcomes), separation.measurements, provenance)
        if all(outcome.status is not Status.FAILED for outcome in outcomes):
            store.store_record(job.compute_key(trial), record)
        return record
