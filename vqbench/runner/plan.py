"""An experiment expanded into trials and training jobs. Planning runs no component."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from vqbench import tags
from vqbench.codebooks.method import CodebookMethod
from vqbench.components.registry import Registry
from vqbench.components.spec import Spec
from vqbench.conditions import Condition
from vqbench.config import Experiment
from vqbench.corpus.design import Design
from vqbench.corpus.specs import MixtureSpec
from vqbench.errors import InputError
from vqbench.files import compute_digest
from vqbench.methods.invocation import is_trainable
from vqbench.runner import runtime_estimates
from vqbench.runner.cache import Cache
from vqbench.runner.component_keys import ComponentKeys
from vqbench.runner.external_systems import ExternalSystem
from vqbench.runner.jobs import ModelSet, ScoreJob, TrainingJob, Trial, count_scored_sources
from vqbench.runner.method_grid import MethodEntry, MethodGrid
from vqbench.runner.model_planner import ModelPlanner, find_scenario_conflict
from vqbench.runner.result_store import ResultStore
from vqbench.runner.worker_process import get_core_count
from vqbench.scoring import Scorer

MAX_TRIALS = 2_000_000


@dataclass(frozen=True)
class RuntimeEstimate:
    """The expected duration of the work that is not cached."""

    method_seconds: dict[str, float]
    """Separation and scoring on one core. A method whose scores are all cached is absent."""
    training_seconds: float
    model_count: int
    worker_count: int
    total_seconds: float
    """Wall time with `worker_count` workers."""


class Plan:
    """Every trial of an experiment whose scenarios, conditions and scores are resolved.

    Raises:
        InputError: The experiment exceeds `MAX_TRIALS`, a method lacks training audio, or the
            estimates of an external system do not belong to these mixtures.
    """

    def __init__(
        self,
        experiment: Experiment,
        registry: Registry,
        design: Design,
        grid: MethodGrid,
        scorers: Sequence[Scorer],
    ) -> None:
        self.experiment, self.registry, self.design, self.grid = experiment, registry, design, grid
        self.scorers = list(scorers)
        self.start_time_ns = time.time_ns()
        self.registry_settings = registry.get_settings()
        self.skipped: dict[str, str] = {}
        """The reason for each method that cannot run in one of the scenarios."""
        self.notes: list[str] = []
        # Under --pdb a plugin must run even if its results are cached, to reach its breakpoints.
        self._keys = ComponentKeys(registry, uuid.uuid4().hex if experiment.pdb else "")
        self._planner = ModelPlanner(design, self._keys, experiment.noise_codebook_size)
        self._fingerprints = {
            name: self._keys.compute_method_fingerprint(entry.spec, entry.instance)
            for name, entry in grid.entries.items()
        }
        self._search_keys = {name: self._compute_search_key(e) for name, e in grid.entries.items()}
        self.method_digests = {name: item.digest for name, item in self._fingerprints.items()}
        """Of each method's settings and source files. They are equal on every machine."""
        self.score_jobs = []
        for scorer in scorers:
            fingerprint = self._keys.compute_score_fingerprint(scorer.spec, scorer.score)
            self.score_jobs.append(ScoreJob(scorer.spec, fingerprint.key, fingerprint.modules))
        self.systems = self._open_systems()
        self.trials = list(self._create_trials())

    @property
    def training_jobs(self) -> dict[str, TrainingJob]:
        return self._planner.jobs

    def get_training_spec(self, method: str, is_noise: bool) -> Spec:
        """Return the spec of a trainable method as it is trained on a speaker or on a noise."""
        return self._planner.get_stages(self.grid.entries[method], is_noise).spec

    def list_training_jobs(self, trials: Sequence[Trial]) -> list[TrainingJob]:
        """Return each job that the trials need once, after the jobs that it extends."""
        keys = dict.fromkeys(key for trial in trials for key in trial.models.job_keys)
        stages = (stage for key in keys for stage in self.training_jobs[key].list_stages())
        return list(dict.fromkeys(stages))

    def get_system_digests(self, name: str) -> dict[tuple[str, Condition], str]:
        """Return a digest of an external system's files in each condition where it has any."""
        digests: dict[tuple[str, Condition], dict[str, list[str]]] = defaultdict(dict)
        for trial in self.trials:
            if trial.method == name and any(isinstance(file, Path) for file in trial.files):
                row_digests = digests[trial.scenario, trial.condition]
                row_digests[trial.mixture.id] = self._list_file_digests(trial.files)
        return {row: compute_digest(row_digests) for row, row_digests in digests.items()}

    def estimate_runtime(self) -> RuntimeEstimate:
        store = ResultStore(Cache.open_default())
        method_seconds: dict[str, float] = defaultdict(float)
        pending_trials = []
        for trial in {trial.key: trial for trial in self.trials}.values():
            missing_scorers = [
                scorer
                for scorer, job in zip(self.scorers, self.score_jobs, strict=True)
                if store.load_record(job.compute_key(trial)) is None
            ]
            if missing_scorers:
                pending_trials.append(trial)
                method_seconds[trial.method] += trial.expected_seconds
                method_seconds[trial.method] += runtime_estimates.estimate_scoring_seconds(
                    missing_scorers, trial.scored_count * trial.mixture.seconds, trial.mixture.rate
                )
        jobs = [
            job
            for job in self.list_training_jobs(pending_trials)
            if not store.has_arrays("models", job.key)
        ]
        training_seconds = sum(job.expected_seconds for job in jobs)
        worker_count = 1 if self.experiment.pdb else self.experiment.jobs or get_core_count()
        total_seconds = runtime_estimates.estimate_wall_seconds(
            sum(method_seconds.values()) + training_seconds, min(worker_count, get_core_count())
        )
        return RuntimeEstimate(
            dict(method_seconds), training_seconds, len(jobs), worker_count, total_seconds
        )

    def _open_systems(self) -> list[ExternalSystem]:
        experiment = self.experiment
        if experiment.estimates and len(experiment.scenario) > 1:
            raise InputError(
                f"--estimates belong to one scenario, and --scenario lists "
                f"{len(experiment.scenario)}. Give the one that they were made in."
            )
        test_items = list(product(self.design.mixtures, experiment.conditions))
        systems = [
            ExternalSystem.open(text, experiment.scenario[0], test_items)
            for text in experiment.estimates
        ]
        names = [*self.registry.entries["method"], *self.grid.entries, *(s.name for s in systems)]
        for system in systems:
            if names.count(system.name) > 1:
                raise InputError(
                    f"The name '{system.name}' is taken. Give the estimates another name."
                )
        return systems

    def _select_entries(self, scenario: str) -> list[MethodEntry]:
        entries = []
        for name, entry in self.grid.entries.items():
            if conflict := find_scenario_conflict(entry.instance.method, scenario):
                self.skipped[f"{name} ({scenario})"] = conflict
                self.notes.append(f"{name} has no {scenario} row: {conflict}.")
            else:
                entries.append(entry)
        return entries

    def _create_trials(self) -> Iterator[Trial]:
        experiment = self.experiment
        axes = (self.design.mixtures, experiment.conditions, experiment.train_seeds)
        row_count = len(experiment.scenario) * (len(self.grid.entries) + len(self.systems))
        if (count := row_count * len(axes[0]) * len(axes[1]) * len(axes[2])) > MAX_TRIALS:
            raise InputError(
                f"The experiment has {count} separations; the limit is {MAX_TRIALS}. "
                "Use fewer methods, mixtures, conditions or seeds."
            )
        entries = {scenario: self._select_entries(scenario) for scenario in experiment.scenario}
        trainable_names = {
            name for name, entry in self.grid.entries.items() if is_trainable(entry.instance.method)
        }
        for mixture, condition, seed in product(*axes):
            audio_key = compute_digest(
                mixture.get_key(condition), mixture.id, mixture.transcripts, experiment.seed
            )
            for scenario in experiment.scenario:
                point = (scenario, condition, seed, mixture)
                for entry in entries[scenario]:
                    models = ModelSet()
                    if entry.name in trainable_names:
                        models = self._planner.plan_models(
                            entry, mixture, scenario, condition.train_minutes, seed
                        )
                    yield self._create_method_trial(entry, models, audio_key, *point)
                for system in self.systems:
                    files = system.find_files(mixture, condition)
                    core_key = self._keys.fingerprinter.get_package_digest("vqbench")
                    key = compute_digest(
                        self._list_file_digests(files), audio_key, scenario, core_key
                    )
                    seconds = runtime_estimates.estimate_separation_seconds(
                        None, mixture, models=ModelSet()
                    )
                    yield Trial(system.name, *point, key, files=files, expected_seconds=seconds)

    def _create_method_trial(
        self,
        entry: MethodEntry,
        models: ModelSet,
        audio_key: str,
        scenario: str,
        condition: Condition,
        seed: int,
        mixture: MixtureSpec,
    ) -> Trial:
        fingerprint = self._fingerprints[entry.name]
        # Speaker identification is judged by the speakers' names, which the audio does not fix.
        true_speakers = mixture.speakers if models.candidate_names else ()
        scored_count = count_scored_sources(mixture, scenario)
        key = compute_digest(fingerprint.key, audio_key, models.key, scored_count, true_speakers)
        search_key = self._search_keys[entry.name]
        if search_key and mixture.source_count == len(models.sources) == 2:
            codebook_keys = [self.training_jobs[k].list_stages()[0].key for k in models.sources]
            search_key = compute_digest(search_key, audio_key, codebook_keys, models.is_shared)
        else:
            search_key = None
        seconds = runtime_estimates.estimate_separation_seconds(
            entry.instance.method, mixture, models
        )
        return Trial(
            *(entry.name, scenario, condition, seed, mixture, key),
            spec=entry.spec,
            modules=fingerprint.modules,
            models=models,
            search_key=search_key,
            expected_seconds=seconds,
        )

    def _compute_search_key(self, entry: MethodEntry) -> str | None:
        """A plugin's decoder or reconstruction could modify a search, so it shares none."""
        instance, method = entry.instance, entry.instance.method
        if not (
            isinstance(method, CodebookMethod)
            and self._keys.is_built_in(instance, ("decoder", "reconstruction"))
        ):
            return None
        fingerprint = self._keys.compute_part_fingerprint(method.search_key, entry.spec, instance)
        return compute_digest(fingerprint.key, sorted(tags.get_needed_tags(method)))

    def _list_file_digests(self, files: Sequence[Path | str]) -> list[str]:
        get_file_digest = self._keys.fingerprinter.get_file_digest
        return [get_file_digest(file) if isinstance(file, Path) else file for file in files]
