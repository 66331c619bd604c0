"""Deciding which models a method needs for a mixture in each scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from vqbench import tags
from vqbench.codebooks.combination import build_method
from vqbench.components.cache_keys import Fingerprint
from vqbench.components.spec import Spec
from vqbench.corpus.design import Design
from vqbench.corpus.specs import MixtureSpec
from vqbench.corpus.training import TrainingSpec, sum_training_specs
from vqbench.files import compute_digest
from vqbench.methods.identification import can_identify
from vqbench.methods.invocation import is_jointly_trained, is_trainable, require_training_audio
from vqbench.methods.multi_source import uses_one_versus_rest
from vqbench.protocols import ExtendsModels, get_minimum_seconds, get_training_delegate
from vqbench.runner.component_keys import ComponentKeys
from vqbench.runner.jobs import ModelSet, TrainingJob
from vqbench.runner.method_grid import SIZE_PARAMETER, MethodEntry, accepts_parameter
from vqbench.runner.runtime_estimates import estimate_training_seconds


@dataclass(frozen=True)
class TrainingStages:
    """A method as it is trained: its delegate's fingerprint, and then each `base_training`'s."""

    spec: Spec
    method: Any
    fingerprints: list[Fingerprint]


def find_scenario_conflict(method: object, scenario: str) -> str:
    """Return why the method cannot run in the scenario, or an empty string."""
    if scenario != "closed-set" or not is_trainable(method):
        return ""
    if is_jointly_trained(method):
        return "fit_joint needs to know the active speakers, which the closed-set scenario hides"
    if not can_identify(method):
        return "it has no rank_models, so it cannot identify the speakers of a closed set"
    return ""


class ModelPlanner:
    """Creates the training jobs of a plan, each one once."""

    def __init__(self, design: Design, keys: ComponentKeys, noise_codebook_size: int) -> None:
        self.design, self.keys, self.noise_codebook_size = design, keys, noise_codebook_size
        self.jobs: dict[str, TrainingJob] = {}
        self._stages: dict[tuple[str, bool], TrainingStages] = {}
        self._model_sets: dict[tuple[Any, ...], ModelSet] = {}
        self._sums: dict[tuple[str, ...], TrainingSpec] = {}

    def plan_models(
        self,
        entry: MethodEntry,
        mixture: MixtureSpec,
        scenario: str,
        train_minutes: float | None,
        seed: int,
    ) -> ModelSet:
        """Return the models of a trainable method. Raises InputError if audio is insufficient."""
        trainings = self.design.get_training_specs(mixture, scenario, train_minutes)
        candidates: Sequence[TrainingSpec] = ()
        if scenario == "closed-set":
            candidates = self.design.get_candidate_specs(mixture, train_minutes)
        identities = [(training.key, training.name) for training in (*trainings, *candidates)]
        memo_key = (entry.name, scenario, train_minutes, seed, *identities)
        if memo_key not in self._model_sets:
            speaker_count = len(mixture.speakers)
            if scenario == "closed-set":
                models = self._plan_closed_set(entry, trainings[speaker_count:], candidates, seed)
            elif scenario == "target-dependent" and speaker_count > 1:
                models = self._plan_target(entry, trainings, speaker_count, train_minutes, seed)
            else:
                is_shared = scenario == "independent" and speaker_count > 1
                models = self._plan_sources(entry, trainings, is_shared, seed)
            self._model_sets[memo_key] = models
        return self._model_sets[memo_key]

    def _plan_sources(
        self, entry: MethodEntry, trainings: Sequence[TrainingSpec], is_shared: bool, seed: int
    ) -> ModelSet:
        method = entry.instance.method
        needs_sources = bool(tags.get_needed_tags(method) & {tags.CLEAN_SOURCES, tags.TRUE_PITCH})
        is_joint = is_jointly_trained(method)
        complements = []
        # With a shared model and no oracle input, the mixture is split recursively instead.
        if uses_one_versus_rest(method, len(trainings)) and (
            is_joint or needs_sources or not is_shared
        ):
            complements = [
                self._sum_trainings([*trainings[:index], *trainings[index + 1 :]])
                for index in range(len(trainings))
            ]
        if is_joint and complements:
            pairs = [
                self._add_job(entry, pair, seed).key
                for pair in zip(trainings, complements, strict=True)
            ]
            return ModelSet(pairs=tuple(pairs), is_shared=is_shared)
        if is_joint:
            return ModelSet((self._add_job(entry, trainings, seed).key,), is_shared=is_shared)
        sources = self._add_single_jobs(entry, trainings, seed)
        return ModelSet(
            sources, self._add_single_jobs(entry, complements, seed), is_shared=is_shared
        )

    def _plan_closed_set(
        self,
        entry: MethodEntry,
        noises: Sequence[TrainingSpec],
        candidates: Sequence[TrainingSpec],
        seed: int,
    ) -> ModelSet:
        return ModelSet(
            candidates=self._add_single_jobs(entry, candidates, seed),
            candidate_names=tuple(candidate.name for candidate in candidates),
            noise=next(iter(self._add_single_jobs(entry, noises, seed)), None),
        )

    def _plan_target(
        self,
        entry: MethodEntry,
        trainings: Sequence[TrainingSpec],
        speaker_count: int,
        train_minutes: float | None,
        seed: int,
    ) -> ModelSet:
        method = entry.instance.method
        target, pooled, noises = trainings[0], trainings[1], trainings[speaker_count:]
        if is_jointly_trained(method):
            pair = (target, self._sum_trainings([pooled, *noises]))
            return ModelSet((self._add_job(entry, pair, seed).key,))
        backgrounds = []
        if can_identify(method):
            backgrounds = [
                background
                for background in self.design.get_background_specs(train_minutes)
                if background.seconds >= get_minimum_seconds(method)
            ]
        return ModelSet(
            self._add_single_jobs(entry, [target], seed),
            candidates=self._add_single_jobs(entry, backgrounds or [pooled], seed),
            noise=next(iter(self._add_single_jobs(entry, noises, seed)), None),
        )

    def _sum_trainings(self, trainings: Sequence[TrainingSpec]) -> TrainingSpec:
        keys = tuple(training.key for training in trainings)
        if keys not in self._sums:
            self._sums[keys] = sum_training_specs(trainings)
        return self._sums[keys]

    def _add_single_jobs(
        self, entry: MethodEntry, trainings: Sequence[TrainingSpec], seed: int
    ) -> tuple[str, ...]:
        return tuple(self._add_job(entry, [training], seed).key for training in trainings)

    def _add_job(
        self, entry: MethodEntry, trainings: Sequence[TrainingSpec], seed: int, depth: int = 0
    ) -> TrainingJob:
        stages = self.get_stages(entry, all(training.noise for training in trainings))
        base_jobs: tuple[TrainingJob, ...] = ()
        if depth + 1 < len(stages.fingerprints):
            base_jobs = tuple(self._add_job(entry, [item], seed, depth + 1) for item in trainings)
        else:
            for item in trainings:
                require_training_audio(
                    entry.name, stages.method, item.name, item.seconds, item.noise
                )
        fingerprint = stages.fingerprints[depth]
        audio = [(training.key, training.name, training.noise) for training in trainings]
        key = compute_digest(fingerprint.key, audio, seed, [job.key for job in base_jobs])
        if key not in self.jobs:
            seconds = sum(
                estimate_training_seconds(stages.method, item.seconds, item.rate, bool(base_jobs))
                for item in trainings
            )
            self.jobs[key] = TrainingJob(
                *(key, stages.spec, depth, tuple(trainings), seed),
                *(base_jobs, fingerprint.modules, seconds),
            )
        return self.jobs[key]

    def get_stages(self, entry: MethodEntry, is_noise: bool) -> TrainingStages:
        if (entry.name, is_noise) not in self._stages:
            spec, instance, registry = entry.spec, entry.instance, self.keys.registry
            if is_noise and accepts_parameter(registry, spec.name, SIZE_PARAMETER):
                size = {SIZE_PARAMETER: str(self.noise_codebook_size)}
                spec = Spec(spec.name, spec.parameters | size)
                instance = build_method(registry, spec)
            delegates = [get_training_delegate(instance.method)]
            while isinstance(delegates[-1], ExtendsModels):
                delegates.append(delegates[-1].base_training)
            fingerprints = [
                self.keys.compute_part_fingerprint(delegate, spec, instance)
                for delegate in delegates
            ]
            self._stages[entry.name, is_noise] = TrainingStages(spec, instance.method, fingerprints)
        return self._stages[entry.name, is_noise]
