"""`vqbench run`: execution of the planned runs, and storage of their results."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from vqbench.arrays import Array
from vqbench.conditions import CONDITION_COLUMNS, Condition
from vqbench.config import serialise_experiment
from vqbench.corpus.rendering import render_mixture
from vqbench.experiments import artifacts
from vqbench.experiments.planning import PlannedRun
from vqbench.experiments.requests import PathLike, resolve_requests
from vqbench.experiments.series import RunGroup, Series
from vqbench.experiments.tuning import tune_run
from vqbench.files import sanitise_filename
from vqbench.reports.writer import write_results
from vqbench.results.manifest import Manifest
from vqbench.results.output_directory import choose_output_directory
from vqbench.results.results import Results
from vqbench.runner.execution import Execution, ProgressCallback, execute_plan
from vqbench.runner.records import RowSummary, ScoreRecord

logger = logging.getLogger(__name__)

DEFAULT_PARENT_DIRECTORY = Path("leaderboard", "local")


@dataclass(frozen=True)
class SeriesOutcome:
    results: list[Results]
    """The contents of each results directory: one for each protocol."""
    directory: Path
    has_failures: bool


def run(
    corpus: PathLike | None = None, *, experiment: PathLike | None = None, **flags: Any
) -> Results:
    """Score methods on a corpus, and write the results directory.

    Args:
        corpus: A registered name or a path. It may also be an experiment file, or a results
            directory, to which the selected methods are added under its stored protocol.
        experiment: An experiment file or a results directory, if `corpus` overrides its corpus.
        **flags: The flags of `vqbench run`, with `_` for `-`. `method`, `score` and the slots also
            take classes, instances and functions, or a dict that names them.

    Returns:
        The directory's results, with its earlier rows. With several protocols, the last one's.

    Raises:
        InputError: The request is invalid. No method has run.
    """
    return run_series(Series(resolve_requests(corpus, experiment, flags))).results[-1]


def run_series(
    series: Series, default_name: str = "", on_progress: ProgressCallback | None = None
) -> SeriesOutcome:
    """Execute every run. Without `out`, the directory has `default_name`, or the corpus's name."""
    name = default_name or series.runs[0].plan.design.corpus.name
    default_directory = DEFAULT_PARENT_DIRECTORY / sanitise_filename(name)
    if len(series.groups) == 1:
        results, has_failures = _run_group(
            series.groups[0], series.output_directory, default_directory, series, on_progress
        )
        return SeriesOutcome([results], results.directory or default_directory, has_failures)

    from vqbench.reports.summary import write_summary

    root = series.output_directory or default_directory.with_name(f"{default_directory.name}-all")
    slugs = ["-".join(str(group.title).lower().split()) for group in series.groups]
    directories = [root / sanitise_filename(slug) for slug in slugs]
    for group, directory in zip(series.groups, directories, strict=True):
        choose_output_directory(directory, directory, group.combined_manifest, series.overwrite)
    outcomes = [
        _run_group(group, directory, directory, series, on_progress)
        for group, directory in zip(series.groups, directories, strict=True)
    ]
    all_results = [results for results, _ in outcomes]
    write_summary(all_results, root)
    return SeriesOutcome(all_results, root, any(has_failures for _, has_failures in outcomes))


def _run_group(
    group: RunGroup,
    directory: Path | None,
    default_directory: Path,
    series: Series,
    on_progress: ProgressCallback | None,
) -> tuple[Results, bool]:
    """Return the directory's results after all runs of `group`, and whether anything failed."""
    manifest, overwrite, has_failures = group.combined_manifest, series.overwrite, False
    for planned_run in group.runs:
        choose_directory = partial(
            choose_output_directory, directory, default_directory, manifest, overwrite
        )
        choose_directory()  # Refuse a conflict before any work.
        grid, registry = planned_run.plan.grid, planned_run.plan.registry
        for message in grid.broken.values():
            logger.warning("%s", message)
        has_failures |= bool(grid.broken) or registry.has_broken_file
        if planned_run.plan.experiment.tune:
            planned_run, has_failed_candidates = tune_run(planned_run, on_progress)
            has_failures |= has_failed_candidates
        with execute_plan(planned_run.plan, on_progress) as execution:
            results = _store_run(planned_run, execution, choose_directory, manifest, overwrite)
            has_failures |= execution.has_failures
        directory, overwrite = results.directory, False
    return results, has_failures


def _store_run(
    planned_run: PlannedRun,
    execution: Execution,
    choose_directory: Callable[[], Path],
    combined_manifest: Manifest,
    overwrite: bool,
) -> Results:
    plan, experiment = planned_run.plan, planned_run.plan.experiment
    mixtures = {mixture.id: mixture for mixture in plan.design.mixtures}

    def load_audio(mixture: str, condition: Condition, scenario: str, method: str) -> Array | None:
        if not method:
            return render_mixture(mixtures[mixture], condition).sources
        trial = execution.find_trial(method, scenario, condition, mixture)
        return execution.load_estimates(trial) if trial else None

    scores = _create_score_table(execution, has_train_seeds=bool(experiment.train_seed))
    timings = [
        _flatten_summary(summary, planned_run.manifest) for summary in execution.summarise_rows()
    ]
    plugins = execution.list_plugin_files()
    directory = choose_directory()  # Again: another process may have taken the default meanwhile.
    table = serialise_experiment(
        replace(experiment, requires=planned_run.requires),
        directory,
        is_corpus_path=planned_run.is_corpus_path,
    )
    if plugins:
        copy_paths = artifacts.get_plugin_copy_paths(plugins).values()
        table["plugin"] = [path.as_posix() for path in copy_paths]
    results = write_results(
        Results(scores, planned_run.manifest | {"timings": timings}, table),
        directory,
        overwrite=overwrite,
        example_audio=load_audio,
        combined_manifest=combined_manifest,
    )
    artifacts.save_plugins(plugins, directory)
    if experiment.save_audio:
        artifacts.save_audio(plan, execution, directory)
    if experiment.save_models:
        artifacts.save_models(plan, execution, directory)
    return results


def _create_score_table(execution: Execution, has_train_seeds: bool) -> pd.DataFrame:
    scores = pd.DataFrame(execution.iterate_scores(), columns=ScoreRecord._fields)
    conditions = scores.pop("condition")
    for column in CONDITION_COLUMNS:
        scores[column] = [getattr(condition, column) for condition in conditions]
    return scores if has_train_seeds else scores.drop(columns="train_seed")


def _flatten_summary(summary: RowSummary, manifest: Manifest) -> dict[str, Any]:
    """Return the entry of the manifest's `timings`, with one key for each condition column."""
    entry = asdict(summary)
    condition = entry.pop("condition")
    entry["versions"] = manifest["versions"] | summary.versions
    entry["hardware"] = summary.hardware or manifest["hardware"]
    return {**entry, **condition}
