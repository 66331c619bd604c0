"""`--tune`: selection of each sweep's setting on validation mixtures from the training split."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from vqbench.errors import VqbenchError
from vqbench.experiments.manifest import get_ranking_column
from vqbench.experiments.planning import PlannedRun
from vqbench.runner.execution import ProgressCallback, execute_plan
from vqbench.runner.method_grid import MethodGrid
from vqbench.runner.plan import Plan
from vqbench.runner.records import ScoreRecord
from vqbench.status import Status

logger = logging.getLogger(__name__)


def create_validation_plan(plan: Plan) -> Plan:
    """Return the plan of the swept methods on the validation design, with the ranking score."""
    column = get_ranking_column(plan.scorers)
    scorer = next(scorer for scorer in plan.scorers if column in scorer.columns)
    grid = MethodGrid({name: entry for name, entry in plan.grid.entries.items() if entry.swept})
    experiment = replace(plan.experiment, estimates=())
    return Plan(experiment, plan.registry, plan.design.create_validation_design(), grid, [scorer])


def tune_run(run: PlannedRun, on_progress: ProgressCallback | None) -> tuple[PlannedRun, bool]:
    """Return `run` with only the best setting of each sweep, and whether any candidate failed.

    The best setting has the best mean ranking score over all conditions, scenarios and seeds.
    """
    plan, validation_plan = run.plan, create_validation_plan(run.plan)
    column = get_ranking_column(plan.scorers)
    with execute_plan(validation_plan, on_progress) as execution:
        means, failures = _compute_means(execution.iterate_scores(), column)
    for name, cause in failures.items():
        logger.warning("--tune excludes %s, which failed in validation: %s", name, cause)

    families = defaultdict(list)
    for name, entry in validation_plan.grid.entries.items():
        families[entry.family].append(name)
    select_best = max if validation_plan.scorers[0].higher_is_better else min
    selections: dict[str, dict[str, Any]] = {}
    for family, names in families.items():
        if not (scored_names := [name for name in names if name in means]):
            raise VqbenchError(f"--tune cannot select a setting of {family}: none has a {column}.")
        selections[select_best(scored_names, key=means.__getitem__)] = {
            "candidates": names,
            "score": column,
            "mixture_count": len(validation_plan.design.mixtures),
            "validation_means": {name: round(means[name], 4) for name in scored_names},
        }

    # A selected setting is no longer a point of a sweep on the test mixtures.
    entries = {
        name: replace(entry, family=name, swept={})
        for name, entry in plan.grid.entries.items()
        if name in selections
    } | {name: entry for name, entry in plan.grid.entries.items() if not entry.swept}
    grid = replace(plan.grid, entries=entries)
    tuned_run = replace(
        run, plan=Plan(plan.experiment, plan.registry, plan.design, grid, plan.scorers)
    )
    for name, selection in selections.items():
        tuned_run.manifest["methods"][name]["tuned"] = selection
    return tuned_run, bool(failures)


def _compute_means(
    records: Iterable[ScoreRecord], column: str
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the weighted mean of each method that is comparable, and the cause for each other.

    A method is comparable if it has a value wherever any method has one, so that a setting cannot
    win by missing the difficult mixtures.
    """
    valid_records: dict[str, dict[tuple[Any, ...], ScoreRecord]] = defaultdict(dict)
    causes: dict[str, dict[tuple[Any, ...], str]] = defaultdict(dict)
    failures = {}
    for record in records:
        key = (record.scenario, record.condition, record.train_seed, record.mixture, record.source)
        if record.score != column:
            continue
        if record.status is Status.OK:
            valid_records[record.method][key] = record
        elif record.status is Status.FAILED:
            failures[record.method] = record.cause
        else:
            causes[record.method][key] = record.cause
    scorable_keys = set().union(*valid_records.values())
    for method, causes_by_key in causes.items():
        for key in scorable_keys.intersection(causes_by_key):
            failures.setdefault(method, causes_by_key[key])
    means = {
        method: sum(record.weight * record.value for record in by_key.values())
        / sum(record.weight for record in by_key.values())
        for method, by_key in valid_records.items()
        if method not in failures
    }
    return means, failures
