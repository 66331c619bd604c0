"""The units of work that a plan consists of, and the records that workers return."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vqbench.components.dependencies import Dependencies, merge_dependencies
from vqbench.components.spec import Spec
from vqbench.conditions import Condition
from vqbench.corpus.specs import MixtureSpec
from vqbench.corpus.training import TrainingSpec
from vqbench.files import compute_digest
from vqbench.scoring import ScoreOutcome
from vqbench.status import Status


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """One call of `fit`, `fit_joint` or `extend_models`. It returns a model for each training."""

    key: str
    spec: Spec
    """A method that needs these models."""
    depth: int
    """The number of `base_training` steps from that method's training delegate to this job's."""
    trainings: tuple[TrainingSpec, ...]
    seed: int
    base_jobs: tuple["TrainingJob", ...]
    """For each of `trainings`, the job whose model this one extends. May be empty."""
    modules: frozenset[str]
    expected_seconds: float

    def list_stages(self) -> list["TrainingJob"]:
        """Return every job that this one needs, and then this one."""
        return [*(stage for job in self.base_jobs for stage in job.list_stages()), self]


@dataclass(frozen=True)
class ModelSet:
    """The keys of the training jobs whose models a method receives, by role."""

    sources: tuple[str, ...] = ()
    """Their models, concatenated, are in the order of the sources."""
    complements: tuple[str, ...] = ()
    """For each source, the model of the sum of the others."""
    pairs: tuple[str, ...] = ()
    """For each source, the jointly trained models of that source and of the others' sum."""
    candidates: tuple[str, ...] = ()
    """The closed set's speakers, or the background speakers of a target."""
    candidate_names: tuple[str, ...] = ()
    noise: str | None = None
    """The noise's model, where there are `candidates`."""
    is_shared: bool = False
    """Whether one model represents every speaker."""

    @cached_property
    def job_keys(self) -> tuple[str, ...]:
        noise = (self.noise,) if self.noise else ()
        keys = (*self.sources, *self.complements, *self.pairs, *self.candidates, *noise)
        return tuple(dict.fromkeys(keys))

    @cached_property
    def key(self) -> str:
        roles = (self.sources, self.complements, self.pairs, self.candidates, self.noise)
        return compute_digest(roles, self.candidate_names, self.is_shared)


@dataclass(frozen=True, slots=True)
class Trial:
    """One method, or one external system, on one mixture in one condition."""

    method: str
    scenario: str
    condition: Condition
    train_seed: int
    mixture: MixtureSpec
    key: str
    """The cache key of the estimates. Trials with equal keys are computed once."""
    spec: Spec | None = None
    """None for an external system."""
    modules: frozenset[str] = frozenset()
    models: ModelSet = ModelSet()
    search_key: str | None = None
    """Trials with the same value share one search."""
    files: tuple[Path | str, ...] = ()
    """An external system's estimates. A string is the name of a file that does not exist."""
    expected_seconds: float = 0

    @property
    def scored_count(self) -> int:
        """The number of leading sources that are scored."""
        return count_scored_sources(self.mixture, self.scenario)

    @property
    def identifies_speakers(self) -> bool:
        return self.scenario == "closed-set" and bool(self.models.candidates)


class ScoreJob(NamedTuple):
    """A score, with its part of the cache key."""

    spec: Spec
    key: str
    modules: frozenset[str]

    def compute_key(self, trial: Trial) -> str:
        return compute_digest(trial.key, self.key)


@dataclass(frozen=True)
class Provenance:
    """How a result was computed, including the results that it was computed from."""

    dependencies: Dependencies = field(default_factory=dict)
    plugin_digests: Dependencies = field(default_factory=dict)
    """The method's own files and variables, under names that are the same on every machine."""
    warnings: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, str | int] = field(default_factory=dict)
    """The machine that separated."""

    def merge(self, *others: "Provenance") -> "Provenance":
        parts = (self, *others)
        return Provenance(
            merge_dependencies(part.dependencies for part in parts),
            {name: digest for part in parts for name, digest in part.plugin_digests.items()},
            list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
            {name: version for part in parts for name, version in part.versions.items()},
            self.hardware,
        )


@dataclass(frozen=True)
class Measurements:
    """What is known of a trial apart from its scores. None where it does not apply."""

    train_seconds: float | None = None
    separation_seconds: float | None = None
    speaker_id_accuracy: float | None = None


@dataclass(frozen=True, slots=True)
class TrialRecord:
    """One score of one trial."""

    outcomes: tuple[ScoreOutcome, ...]
    """One for each scored source."""
    measurements: Measurements | None = None
    """None if there are no estimates."""
    provenance: Provenance = Provenance()

    @classmethod
    def from_failure(cls, trial: Trial, cause: str) -> "TrialRecord":
        return cls((ScoreOutcome(Status.FAILED, cause),) * trial.scored_count)


def count_scored_sources(mixture: MixtureSpec, scenario: str) -> int:
    return 1 if scenario == "target-dependent" else len(mixture.speakers)
