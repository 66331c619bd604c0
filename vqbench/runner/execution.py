"""Executing a plan: first all training, then all separation and scoring."""

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from vqbench.arrays import Array, Model
from vqbench.components.dependencies import DependencyKind, is_installed_file
from vqbench.components.spec import Spec
from vqbench.conditions import Condition
from vqbench.runner.cache import Cache
from vqbench.runner.executors import DaskExecutor, Executor, LocalExecutor, SerialExecutor
from vqbench.runner.job_runner import Batch, JobRunner
from vqbench.runner.jobs import ScoreJob, Trial, TrialRecord
from vqbench.runner.plan import Plan
from vqbench.runner.records import RowSummary, ScoreRecord, iterate_score_records, summarise_row
from vqbench.runner.result_store import ResultStore
from vqbench.runner.runtime_estimates import estimate_scoring_seconds
from vqbench.runner.task_runner import RunSettings
from vqbench.status import Status

ProgressCallback: TypeAlias = Callable[[str, int, int], None]
"""Receives the name of a stage, the number of its completed jobs and the number of all."""

MAX_BATCH_SECONDS = 5
BATCHES_PER_WORKER = 3  # Of the remaining work. Batches shrink, so that workers finish together.
TRIM_INTERVAL_BATCHES = 100
MAX_PLUGIN_DATA_BYTES = 1 << 24


class TrainedModel(NamedTuple):
    """The model of one speaker or noise, with the method as it was trained."""

    method: str
    source: str
    spec: Spec
    arrays: Model
    rate: int
    seconds: float
    """The duration of the training audio."""
    noise: bool
    train_seed: int
    train_minutes: float | None
    fold: int | None
    joint: tuple[str, int, int] | None
    """After `fit_joint`: an identifier of that call, this model's index and the model count."""


@contextmanager
def execute_plan(plan: Plan, on_progress: ProgressCallback | None = None) -> Iterator["Execution"]:
    """Compute every score that is not cached. The workers stay available inside the block.

    Raises:
        InputError: Audio cannot be read, or the Dask scheduler cannot be reached.
        VqbenchError: The cache cannot be written, or the Dask cluster was lost.
    """
    experiment, run_id = plan.experiment, uuid.uuid4().hex
    settings = RunSettings(plan.registry_settings, experiment.seed, plan.start_time_ns)
    debug_registry = plan.registry if experiment.pdb else None
    runner = JobRunner(run_id, settings, Cache.open_default(), experiment.timeout, debug_registry)
    executor: Executor
    if experiment.pdb:
        executor = SerialExecutor(run_id)
    elif experiment.scheduler:
        executor = DaskExecutor(run_id, experiment.scheduler, experiment.timeout)
    else:
        executor = LocalExecutor(run_id, experiment.jobs)
    with closing(executor):
        execution = Execution(plan, runner, executor, on_progress or (lambda *_: None))
        has_new_results = execution.compute_records()
        yield execution
    if has_new_results:
        runner.cache.trim()


class Execution:
    """The results of a plan."""

    def __init__(
        self, plan: Plan, runner: JobRunner, executor: Executor, on_progress: ProgressCallback
    ) -> None:
        self.plan = plan
        self._runner, self._executor, self._on_progress = runner, executor, on_progress
        self._store = ResultStore(runner.cache, runner.run_id)
        self._records: dict[str, dict[int, TrialRecord]] = {}  # By trial key and index of score.
        self._training_failures: dict[str, str] = {}
        self._trial_index = {
            (trial.method, trial.scenario, trial.condition, trial.mixture.id): trial
            for trial in reversed(plan.trials)
        }

    @property
    def has_failures(self) -> bool:
        """Whether a task failed, or an estimate could not be scored through its own fault."""
        return any(
            outcome.status is Status.FAILED or outcome.estimate_at_fault
            for records in self._records.values()
            for record in records.values()
            for outcome in record.outcomes
        )

    def compute_records(self) -> bool:
        """Load or compute every record. Returns whether any had to be computed."""
        pending_trials = []
        for trial in {trial.key: trial for trial in self.plan.trials}.values():
            records = (
                self._store.load_record(job.compute_key(trial)) for job in self.plan.score_jobs
            )
            self._records[trial.key] = {i: record for i, record in enumerate(records) if record}
            if self._find_missing_scores(trial):
                pending_trials.append(trial)
        self._train_models(pending_trials)
        runnable_trials = []
        for trial in pending_trials:
            causes = filter(None, map(self._training_failures.get, trial.models.job_keys))
            if cause := next(causes, None):
                for index in self._find_missing_scores(trial):
                    self._records[trial.key][index] = TrialRecord.from_failure(trial, cause)
            else:
                runnable_trials.append(trial)
        self._evaluate_trials(runnable_trials)
        return bool(pending_trials)

    def iterate_scores(self) -> Iterator[ScoreRecord]:
        """Yield one record for each trial, scored source and column."""
        columns = [scorer.columns for scorer in self.plan.scorers]
        for trial in self.plan.trials:
            yield from iterate_score_records(trial, columns, self._get_records(trial))

    def summarise_rows(self) -> list[RowSummary]:
        """Return the timings, warnings and provenance of each (method, scenario, condition)."""
        rows = defaultdict(list)
        for trial in self.plan.trials:
            rows[trial.method, trial.scenario, trial.condition].append(trial)
        return [
            summarise_row(trials, list(map(self._get_records, trials))) for trials in rows.values()
        ]

    def find_trial(
        self, method: str, scenario: str, condition: Condition, mixture_id: str
    ) -> Trial | None:
        """Return the trial with the first training seed, or None if the plan has none."""
        return self._trial_index.get((method, scenario, condition, mixture_id))

    def load_estimates(self, trial: Trial) -> Array | None:
        """Return (scored sources, samples) in the references' order; None if the trial failed."""
        if all(record.measurements is None for record in self._get_records(trial)):
            return None
        if stored := self._store.load_arrays("estimates", trial.key):
            return stored.arrays["estimates"]
        batch = self._create_batch([(trial, ())])
        return next(self._executor.map_unordered(self._runner.load_estimates, [batch]))[1]

    def iterate_models(self) -> Iterator[TrainedModel]:
        """Yield each method's model of each source. Models of sums and failed ones are omitted."""
        uses = dict.fromkeys(
            (trial.method, trial.condition.train_minutes, key)
            for trial in self.plan.trials
            for key in trial.models.job_keys
            if key not in trial.models.complements and key not in self._training_failures
        )
        for method, train_minutes, key in uses:
            job = self.plan.training_jobs[key]
            _, models = next(self._executor.map_unordered(self._runner.load_models, [job]))
            spec = self.plan.get_training_spec(method, all(item.noise for item in job.trainings))
            source_count = len(job.trainings)
            for index, (training, model) in enumerate(
                zip(job.trainings, models or (), strict=False)
            ):
                yield TrainedModel(
                    *(method, training.name, spec, model, training.rate, training.seconds),
                    *(training.noise, job.seed, train_minutes, training.fold),
                    (job.key, index, source_count) if source_count > 1 else None,
                )

    def list_plugin_files(self) -> dict[Path, dict[Path, bytes]]:
        """Return, for each plugin file, the content of the files in its directory that it used.

        They are keyed by relative path. Data files over `MAX_PLUGIN_DATA_BYTES` are omitted.
        """
        provenances = {
            id(record.provenance): record.provenance
            for records in self._records.values()
            for record in records.values()
        }
        dependencies = {name for item in provenances.values() for name in item.dependencies}
        prefix = f"{DependencyKind.PATH}:"
        paths = {
            Path(name.removeprefix(prefix)) for name in dependencies if name.startswith(prefix)
        }
        small_files = [
            path
            for path in sorted(paths)
            if path.is_file()
            and path.stat().st_size <= MAX_PLUGIN_DATA_BYTES
            and not is_installed_file(path)
        ]
        plugin_files = {}
        for snapshot in self.plan.registry.snapshots:
            directory = snapshot.path.parent
            relative_paths = [
                p.relative_to(directory) for p in small_files if directory in p.parents
            ]
            plugin_files[snapshot.path] = {
                path: (directory / path).read_bytes()
                for path in relative_paths
                # Hidden files, such as .env, hold settings and secrets that are not for sharing.
                if not any(part.startswith(".") for part in path.parts)
            } | dict(snapshot.sources)
        return plugin_files

    def _get_records(self, trial: Trial) -> list[TrialRecord]:
        return [record for _, record in sorted(self._records[trial.key].items())]

    def _find_missing_scores(self, trial: Trial) -> list[int]:
        return [i for i in range(len(self.plan.score_jobs)) if i not in self._records[trial.key]]

    def _train_models(self, trials: Sequence[Trial]) -> None:
        """Train in rounds, so that no two workers compute the same base job."""
        unseparated = [t for t in trials if not self._store.has_arrays("estimates", t.key)]
        jobs = self.plan.list_training_jobs(unseparated)
        jobs.sort(key=lambda job: (len(job.list_stages()), -job.expected_seconds))
        done_count, failures = 0, self._training_failures
        for _, stage_jobs in groupby(jobs, lambda job: len(job.list_stages())):
            runnable_jobs = []
            for job in stage_jobs:
                if failed_keys := [base.key for base in job.base_jobs if base.key in failures]:
                    failures[job.key] = failures[failed_keys[0]]
                    done_count += 1
                else:
                    runnable_jobs.append(job)
            self._on_progress("Training", done_count, len(jobs))
            for job, cause in self._executor.map_unordered(self._runner.train, runnable_jobs):
                if cause is not None:
                    failures[job.key] = cause
                self._on_progress("Training", done_count := done_count + 1, len(jobs))

    def _evaluate_trials(self, trials: Sequence[Trial]) -> None:
        if not trials:
            return
        stage, done_count = "Separating and scoring", 0
        self._on_progress(stage, done_count, len(trials))
        results = self._executor.map_unordered(self._runner.evaluate, self._split_batches(trials))
        for batch_count, (batch, batch_records) in enumerate(results, 1):
            for (trial, _), records in zip(batch.items, batch_records, strict=True):
                for index, record in zip(self._find_missing_scores(trial), records, strict=True):
                    provenance = self._store.intern_provenance(record.provenance)
                    self._records[trial.key][index] = TrialRecord(
                        record.outcomes, record.measurements, provenance
                    )
            self._on_progress(stage, done_count := done_count + len(batch.items), len(trials))
            if batch_count % TRIM_INTERVAL_BATCHES == 0:
                self._runner.cache.trim()

    def _split_batches(self, trials: Sequence[Trial]) -> list[Batch]:
        """Order the trials so that a worker reuses its models, references and searches.

        Mixtures of the same speakers are adjacent, and trials that share a search are never split.
        """
        audio_indices: dict[Any, int] = {}
        groups = defaultdict(list)
        for trial in trials:
            audio_index = audio_indices.setdefault(
                (trial.mixture.id, trial.condition), len(audio_indices)
            )
            groups[trial.mixture.speakers, audio_index, trial.search_key or trial.key].append(trial)
        ordered_groups = [groups[key] for key in sorted(groups, key=lambda key: key[:2])]
        durations = [sum(map(self._estimate_seconds, group)) for group in ordered_groups]
        remaining_seconds, available_seconds = sum(durations), -math.inf
        batch_count = BATCHES_PER_WORKER * self._executor.worker_count
        batches: list[list[tuple[Trial, Sequence[ScoreJob]]]] = []
        for group, seconds in zip(ordered_groups, durations, strict=True):
            if seconds > available_seconds:
                batches.append([])
                available_seconds = min(MAX_BATCH_SECONDS, remaining_seconds / batch_count)
            batches[-1] += [
                (trial, [self.plan.score_jobs[i] for i in self._find_missing_scores(trial)])
                for trial in group
            ]
            available_seconds -= seconds
            remaining_seconds -= seconds
        return list(map(self._create_batch, batches))

    def _estimate_seconds(self, trial: Trial) -> float:
        audio_seconds = trial.scored_count * trial.mixture.seconds
        scoring = estimate_scoring_seconds(self.plan.scorers, audio_seconds, trial.mixture.rate)
        return trial.expected_seconds + scoring

    def _create_batch(self, items: Sequence[tuple[Trial, Sequence[ScoreJob]]]) -> Batch:
        keys = {key for trial, _ in items for key in trial.models.job_keys}
        return Batch(items, {key: self.plan.training_jobs[key] for key in keys})
