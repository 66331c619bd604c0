"""Refusal of flags that would have no effect in a request."""

import logging
from collections.abc import Iterator

from vqbench.config import Experiment
from vqbench.config.loading import create_experiment
from vqbench.errors import InputError
from vqbench.runner.method_grid import SIZE_PARAMETER, MethodGrid

logger = logging.getLogger(__name__)

BACKGROUND_SCENARIOS = frozenset({"independent", "target-dependent"})


def refuse_ineffective_flags(experiment: Experiment, reasons: dict[str, str]) -> None:
    """Raise InputError if the user gave a flag of `reasons` a value other than its default.

    A default value is accepted, because stored experiment files list the defaults too.
    """
    defaults = create_experiment({})
    for name, reason in reasons.items():
        if experiment.is_explicit(name) and getattr(experiment, name) != getattr(defaults, name):
            raise InputError(f"--{name.replace('_', '-')} has no effect {reason}.")


def check_worker_flags(experiment: Experiment) -> None:
    reasons = {}
    if experiment.scheduler:
        reasons["jobs"] = "with --scheduler: the cluster determines the number of workers"
    if experiment.pdb:
        names = (
            ["scheduler", "timeout"] if experiment.jobs == 1 else ["scheduler", "timeout", "jobs"]
        )
        reasons |= dict.fromkeys(names, "with --pdb, which runs everything in this process")
    refuse_ineffective_flags(experiment, reasons)


def check_method_flags(experiment: Experiment, grid: MethodGrid) -> None:
    refuse_ineffective_flags(experiment, dict(_find_ineffective_method_flags(experiment, grid)))
    # One size is accepted, since scripts pass it along with any choice of methods.
    if experiment.codebook_size and not _is_parameter_set(grid, SIZE_PARAMETER):
        logger.warning("--codebook-size has no effect: no selected method has that parameter.")


def check_scenario_flags(experiment: Experiment, has_noise: bool) -> None:
    """`experiment.scenario` is resolved. `has_noise` says whether the mixtures contain noise."""
    reasons = {}
    if not has_noise:
        reasons["noise_codebook_size"] = "without --noise"
    if BACKGROUND_SCENARIOS.isdisjoint(experiment.scenario):
        reasons["train_corpus"] = (
            f"in the {experiment.scenario[0]} scenario, which has no background speakers. "
            "Add --scenario independent or target-dependent"
        )
    refuse_ineffective_flags(experiment, reasons)


def _find_ineffective_method_flags(
    experiment: Experiment, grid: MethodGrid
) -> Iterator[tuple[str, str]]:
    if not _is_parameter_set(grid, "gain"):
        yield "gain", "here: no selected method has the parameter gain"
    if len(experiment.codebook_size) > 1 and not _is_parameter_set(grid, SIZE_PARAMETER):
        yield SIZE_PARAMETER, "here: no selected method has the parameter codebook_size"
    if not any(entry.swept for entry in grid.entries.values()):
        yield (
            "tune",
            "without a sweep, such as --method 'NAME[key=v1|v2]' or --codebook-size 64,256",
        )


def _is_parameter_set(grid: MethodGrid, name: str) -> bool:
    return any(name in entry.spec.parameters for entry in grid.entries.values())
