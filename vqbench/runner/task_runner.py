"""The tasks that run plugin code: training, separation and scoring."""

import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from vqbench.arrays import Array, Model, copy_read_only
from vqbench.codebooks.combination import build_method
from vqbench.codebooks.method import PreparedMixture
from vqbench.components.dependencies import CHANGED, DependencyKind, get_file_signature
from vqbench.components.registry import Registry, RegistrySettings
from vqbench.conditions import Condition
from vqbench.corpus.rendering import RenderedMixture, render_mixture
from vqbench.corpus.specs import MixtureSpec
from vqbench.errors import InputError, PluginError
from vqbench.files import derive_seed
from vqbench.methods import invocation
from vqbench.methods.identification import separate_closed_set, separate_target
from vqbench.methods.multi_source import Separation, group_sources, separate_sources
from vqbench.protocols import (
    JointlyTrainable,
    Mixture,
    Training,
    get_training_delegate,
    has_ordered_outputs,
)
from vqbench.references import References
from vqbench.runner.external_systems import has_unordered_estimates, read_estimates
from vqbench.runner.jobs import Measurements, Provenance, ScoreJob, TrainingJob, Trial
from vqbench.runner.result_store import StoredArrays
from vqbench.runner.task_monitor import TaskMonitor, TaskReport, describe_hardware
from vqbench.scoring import ScoreOutcome, Scorer, find_best_permutation, find_repeated_estimates

# The recorded duration of a search includes any compilation, so such a search is not reused.
MAX_SHARED_WARM_UP_SECONDS = 0.005


@dataclass(frozen=True)
class RunSettings:
    """What every task of a run needs."""

    registry: RegistrySettings
    seed: int
    start_time_ns: int
    """An audio file that is modified later no longer matches the keys of the plan."""


def pack_models(models: Sequence[Model]) -> Model:
    """Join several models into one dict, with `<index>/` before each name."""
    arrays = {
        f"{index}/{name}": array
        for index, model in enumerate(models)
        for name, array in model.items()
    }
    return arrays | {"count": np.array(len(models))}


def unpack_models(arrays: Model) -> list[Model]:
    """Invert `pack_models`. The arrays are copied, so that a method cannot alter stored ones."""
    models: list[Model] = [{} for _ in range(int(arrays["count"]))]
    for packed_name, array in arrays.items():
        index, separator, name = packed_name.partition("/")
        if separator:
            models[int(index)][name] = array.copy(order="K")
    return models


class TaskRunner:
    """Runs tasks in this process. It keeps the latest models, audio and search for later tasks."""

    def __init__(self, settings: RunSettings, registry: Registry, monitor: TaskMonitor) -> None:
        self.settings, self.registry, self.monitor = settings, registry, monitor
        self._models: dict[str, Model] = {}
        self._shared_search: tuple[str, PreparedMixture, TaskReport] | None = None
        self._render_mixture = lru_cache(maxsize=2)(render_mixture)
        self._get_references = lru_cache(maxsize=16)(self._create_references)

    def update_models(self, added_models: dict[str, Model], removed_keys: Iterable[str]) -> None:
        """Change the packed models that are held, by the key of their training job."""
        for key in removed_keys:
            del self._models[key]
        self._models |= added_models

    def train(self, job: TrainingJob, base_arrays: Sequence[Model]) -> StoredArrays:
        """Run a job. `base_arrays` holds the packed model of each of its base jobs."""
        trainings = [
            Training.from_utterances(
                item.load(), item.rate, _derive_seed(job.seed, item.name), item.noise
            )
            for item in job.trainings
        ]
        with self._run_plugin_code(job.modules, trainings[0].seed):
            delegate = get_training_delegate(build_method(self.registry, job.spec).method)
            for _ in range(job.depth):
                delegate = delegate.base_training
        base_models = [unpack_models(arrays)[0] for arrays in base_arrays]
        with self._run_plugin_code(job.modules, trainings[0].seed) as report:
            if base_models:
                models = [
                    invocation.validate_model(model, "extend_models")
                    for model in delegate.extend_models(trainings, base_models)
                ]
            elif isinstance(delegate, JointlyTrainable):
                models = invocation.fit_joint_models(delegate, trainings)
            else:
                models = [invocation.fit_model(delegate, trainings[0])]
        provenance = self._collect_provenance(job.modules, report.warnings, job.trainings)
        return StoredArrays(pack_models(models), Measurements(report.seconds), provenance)

    def separate(self, trial: Trial) -> StoredArrays:
        """Return the array `estimates`, (scored sources, samples), paired with the references."""
        audio = self._render_mixture(trial.mixture, trial.condition)
        if trial.spec is None:
            return self._read_external_estimates(trial, audio)
        seed = _derive_seed(self.settings.seed, trial.mixture.id)
        with self._run_plugin_code(trial.modules, seed) as construction_report:
            method = build_method(self.registry, trial.spec).method
        mixture = invocation.build_method_input(
            *(method, audio.sources, trial.mixture.rate, seed),
            audio=audio.mixture,
            shared_model=trial.models.is_shared,
        )
        models = {key: unpack_models(self._models[key]) for key in trial.models.job_keys}
        if trial.search_key:
            source_models = [models[key][0] for key in trial.models.sources]
            separation, report = self._separate_with_shared_search(
                trial, method, mixture, source_models
            )
        else:
            with self._run_plugin_code(trial.modules, seed) as report:
                separation = _separate_in_scenario(trial, method, mixture, models)

        accuracy = None
        if trial.identifies_speakers:
            names = {trial.models.candidate_names[index] for index in separation.identified}
            accuracy = len(names & set(trial.mixture.speakers)) / len(trial.mixture.speakers)
        estimates = separation.estimates
        if not separation.ordered:
            estimates = _pair_estimates(trial, audio, estimates, has_ordered_outputs(method))
        warnings = construction_report.warnings + report.warnings
        return StoredArrays(
            {"estimates": np.asarray(estimates[: trial.scored_count], np.float32)},
            Measurements(None, report.seconds, accuracy),
            self._collect_provenance(trial.modules, warnings, trial.mixture),
        )

    def score(
        self, job: ScoreJob, mixture: MixtureSpec, condition: Condition, index: int, estimate: Array
    ) -> tuple[ScoreOutcome, Provenance]:
        """Score `estimate`, (samples,), against the reference of source `index`."""
        references = self._get_references(mixture, condition, job.key)
        with self._run_plugin_code(job.modules, _derive_seed(0, mixture.id)) as report:
            scorer = Scorer(job.spec, self.registry.build("score", job.spec))
            outcome = scorer.evaluate(references, index, estimate.copy())
        warnings = [f"in {job.spec}, {warning}" for warning in report.warnings]
        provenance = self._collect_provenance(job.modules, warnings, mixture)
        return outcome, replace(provenance, plugin_digests={})

    def _create_references(self, mixture: MixtureSpec, condition: Condition, _: str) -> References:
        """Each score key has its own, which memoises what that score derives from them."""
        audio = self._render_mixture(mixture, condition)
        return References(
            copy_read_only(audio.references),
            copy_read_only(audio.mixture),
            mixture.rate,
            mixture.transcripts,
            None if audio.noise is None else copy_read_only(audio.noise),
        )

    def _read_external_estimates(self, trial: Trial, audio: RenderedMixture) -> StoredArrays:
        estimates = read_estimates(trial.files, trial.mixture)
        warnings = [
            f"the estimates s{first + 1} and s{second + 1} of a mixture are identical"
            for first, second in find_repeated_estimates(estimates)
        ]
        if has_unordered_estimates(trial.mixture, trial.scenario):
            estimates = _pair_estimates(trial, audio, estimates, is_noise_last=False)
        provenance = self._collect_provenance((), warnings, (trial.mixture, trial.files))
        return StoredArrays({"estimates": estimates}, Measurements(), provenance)

    def _separate_with_shared_search(
        self, trial: Trial, method: Any, mixture: Mixture, models: list[Model]
    ) -> tuple[Separation, TaskReport]:
        """The report gives the duration that the trial would have had without sharing."""
        assert trial.search_key
        shared_search, self._shared_search = self._shared_search, None
        if not shared_search or shared_search[0] != trial.search_key:
            with self._run_plugin_code(trial.modules, mixture.seed) as report:
                shared_search = trial.search_key, method.prepare(mixture, models), report
        _, prepared, preparation_report = shared_search
        previous_reused_seconds = prepared.search.usage.reused_seconds
        with self._run_plugin_code(trial.modules, mixture.seed) as report:
            estimates = np.asarray(method.finish(prepared, models))
            estimates = invocation.validate_estimates(estimates, (2, len(mixture.audio)))
        if report.warm_up_seconds < MAX_SHARED_WARM_UP_SECONDS and not report.warnings:
            self._shared_search = shared_search
        reused_seconds = prepared.search.usage.reused_seconds - previous_reused_seconds
        report.seconds += preparation_report.seconds + reused_seconds
        report.warnings += preparation_report.warnings
        return Separation(estimates, has_ordered_outputs(method, mixture.shared_model)), report

    @contextmanager
    def _run_plugin_code(self, modules: Iterable[str], seed: int) -> Iterator[TaskReport]:
        # A plugin that draws from a global generator is then reproducible too.
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            with self.monitor.observe(modules) as report:
                yield report
        except InputError as error:
            # Convert InputError to PluginError, so that only this component's trials fail.
            raise PluginError(str(error)) from error

    def _collect_provenance(
        self, modules: Iterable[str], warnings: list[str], audio_specs: object
    ) -> Provenance:
        dependencies, plugin_digests, versions = self.monitor.collect(modules)
        for path in set(_find_paths(audio_specs)):
            signature = get_file_signature(path)
            if not signature or signature[-1] > self.settings.start_time_ns:
                dependencies[f"{DependencyKind.PATH}:{path}"] = CHANGED
        return Provenance(dependencies, plugin_digests, warnings, versions, describe_hardware())


def _separate_in_scenario(
    trial: Trial, method: Any, mixture: Mixture, models: dict[str, list[Model]]
) -> Separation:
    def select_models(keys: Iterable[str]) -> list[Model]:
        return [model for key in keys for model in models[key]]

    roles, speaker_count = trial.models, len(trial.mixture.speakers)
    sources, candidates = select_models(roles.sources), select_models(roles.candidates)
    noise_model = models[roles.noise][0] if roles.noise else None
    if trial.identifies_speakers:
        return separate_closed_set(
            method, mixture, candidates, speaker_count, noise_model=noise_model
        )
    if candidates:
        return separate_target(method, mixture, sources[0], candidates, noise_model=noise_model)
    if 0 < len(sources) < mixture.source_count:  # Jointly trained for a target and all the rest.
        mixture, speaker_count = group_sources(mixture, [0], range(1, mixture.source_count)), 2
    return separate_sources(
        *(method, mixture, sources),
        speaker_count=speaker_count,
        rest_models=select_models(roles.complements),
        pair_models=[models[key] for key in roles.pairs],
    )


def _pair_estimates(
    trial: Trial, audio: RenderedMixture, estimates: Array, is_noise_last: bool
) -> Array:
    """Return the estimates in the order of the references that they match best."""
    references = audio.references
    if len(estimates) < len(audio.sources) and trial.scenario == "target-dependent":
        references = np.stack([audio.sources[0], audio.sources[1:].sum(axis=0)])
    elif is_noise_last:
        estimates = estimates[: len(references)]
    order = find_best_permutation(references, estimates.astype(float), trial.mixture.rate)
    paired_estimates: Array = estimates[order]
    return paired_estimates


def _find_paths(value: object) -> Iterator[Path]:
    """Yield the paths inside nested dataclasses and tuples."""
    if isinstance(value, Path):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _find_paths(item)
    elif is_dataclass(value):
        for item in fields(value):
            yield from _find_paths(getattr(value, item.name))


def _derive_seed(seed: int, name: str) -> int:
    return derive_seed(seed, name) % 2**32
