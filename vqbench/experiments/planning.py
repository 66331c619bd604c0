"""From a request to its plan: scorers, methods, design and trials. Planning runs no method."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from vqbench.codebooks.feature import SpectralFeature
from vqbench.errors import InputError
from vqbench.experiments import flag_effects
from vqbench.experiments.designs import build_design
from vqbench.experiments.manifest import build_manifest
from vqbench.experiments.requests import Request
from vqbench.experiments.requirements import list_requirements
from vqbench.methods.invocation import is_trainable
from vqbench.results.leaderboard import RESERVED_COLUMNS
from vqbench.results.manifest import Manifest
from vqbench.runner.method_grid import MethodGrid, expand_method_grid
from vqbench.runner.plan import Plan
from vqbench.scoring import Scorer, choose_scorers


@dataclass(frozen=True)
class PlannedRun:
    plan: Plan
    notes: list[str]
    """What the user should know about the run. The reports repeat it."""
    requires: tuple[str, ...]
    """The components of plugins that the run uses."""
    is_corpus_path: bool

    @cached_property
    def manifest(self) -> Manifest:
        return build_manifest(self.plan, self.notes)


def plan_run(request: Request) -> PlannedRun:
    """Validate `request` completely and return its plan. Raises InputError if it cannot run."""
    experiment, registry = request.experiment, request.registry
    # Names are validated first, since reading the corpus can take minutes.
    flag_effects.check_worker_flags(experiment)
    scorers, score_notes = choose_scorers(registry, experiment.score, experiment.rate)
    _check_score_columns(scorers)
    grid = expand_method_grid(experiment, registry, experiment.corpus)
    flag_effects.check_method_flags(experiment, grid)
    _check_frame_sizes(grid, experiment.rate)
    if score_notes:  # An unavailable default score was left out.
        experiment = replace(experiment, score=tuple(str(scorer.spec) for scorer in scorers))

    needs_training = any(is_trainable(entry.instance.method) for entry in grid.entries.values())
    designed = build_design(experiment, registry, scorers, needs_training)
    plan = Plan(designed.experiment, registry, designed.design, grid, scorers)
    components = [*designed.loaders, *_iterate_components(grid, scorers)]
    return PlannedRun(
        plan,
        list(dict.fromkeys([*designed.design.notes, *grid.notes, *score_notes, *plan.notes])),
        list_requirements(registry, components),
        designed.is_corpus_path,
    )


def _check_score_columns(scorers: list[Scorer]) -> None:
    for scorer in scorers:
        if reserved := RESERVED_COLUMNS.intersection(scorer.columns):
            raise InputError(
                f"The score {scorer.spec.name} has the column {min(reserved)}, but the leaderboard "
                f"has its own column {min(reserved)}. Rename the score's."
            )


def _check_frame_sizes(grid: MethodGrid, rate: int) -> None:
    for name, entry in grid.entries.items():
        if isinstance(feature := entry.instance.parts.get("feature"), SpectralFeature):
            try:
                feature.stft(rate)
            except InputError as error:
                raise InputError(f"{name} cannot run. {error}") from error


def _iterate_components(grid: MethodGrid, scorers: list[Scorer]) -> Iterator[tuple[str, str]]:
    """Yield the kind and the name of each component of the methods and the scores."""
    yield from (("score", scorer.spec.name) for scorer in scorers)
    for entry in grid.entries.values():
        if entry.spec.name:
            yield "method", entry.spec.name
        yield from ((kind, spec.name) for kind, spec, _ in entry.instance.components)
