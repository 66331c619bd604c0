"""`vqbench plan`: what a run would do, and about how long it would take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from vqbench import tags
from vqbench.conditions import CONDITION_COLUMNS
from vqbench.experiments.planning import PlannedRun
from vqbench.experiments.requests import PathLike, resolve_requests
from vqbench.experiments.series import Series
from vqbench.experiments.tuning import create_validation_plan

MAX_LISTED_GROUPS = 12


@dataclass(frozen=True)
class PlanSummary:
    """The result of `plan`. `str()` gives the text that `vqbench plan` prints.

    Attributes:
        methods: The names of the rows that would run.
        skipped: The reason for each method that would not run.
        mixture_count: Test mixtures in each condition, summed over the protocols.
        estimated_seconds: The approximate wall time of the work that is not cached.
    """

    methods: list[str]
    skipped: dict[str, str]
    mixture_count: int
    estimated_seconds: float
    text: str

    def __str__(self) -> str:
        return self.text


def plan(
    corpus: PathLike | None = None, *, experiment: PathLike | None = None, **flags: Any
) -> PlanSummary:
    """Validate an experiment and describe it, without running any method or writing any result.

    The arguments are those of `run`.

    Raises:
        InputError: `run` would refuse the same arguments.
    """
    series = Series(resolve_requests(corpus, experiment, flags))
    descriptions = [_describe_run(run) for run in series.runs]
    return PlanSummary(
        methods=list({name: None for run in series.runs for name in run.manifest["methods"]}),
        skipped={
            item["method"]: item["reason"]
            for run in series.runs
            for item in run.manifest["skipped"]
        },
        mixture_count=sum(len(group.runs[0].plan.design.mixtures) for group in series.groups),
        estimated_seconds=sum(seconds for _, seconds in descriptions),
        text="\n\n".join(text for text, _ in descriptions),
    )


def _describe_run(run: PlannedRun) -> tuple[str, float]:
    """Return the description of `run`, and its estimated wall time in seconds."""
    run_plan = run.plan
    estimate = run_plan.estimate_runtime()
    total_seconds, model_count = estimate.total_seconds, estimate.model_count
    lines = list(_format_protocol(run))

    lines.append(f"\nSkipped ({len(run.manifest['skipped'])}):")
    lines += [f"  {item['method']}: {item['reason']}" for item in run.manifest["skipped"]]
    lines.append(f"\nWould run ({len(run.manifest['methods'])}):")
    name_width = max(map(len, run_plan.grid.entries), default=0)
    for name, entry in run_plan.grid.entries.items():
        size = f"K={count}" if (count := entry.instance.codevector_count) else ""
        seconds = estimate.method_seconds.get(name)
        duration = "cached" if seconds is None else _format_duration(seconds)
        oracle = "oracle" if tags.is_oracle(entry.instance.method) else ""
        lines.append(f"  {name:{name_width}}  {size:7}  {duration:>7}  {oracle}".rstrip())
    lines += [f"  {system.name}  (external estimates)" for system in run_plan.systems]

    if run_plan.experiment.tune:
        validation_plan = create_validation_plan(run_plan)
        validation_estimate = validation_plan.estimate_runtime()
        total_seconds += validation_estimate.total_seconds
        model_count += validation_estimate.model_count
        lines.append(
            f"\nTuning: {len(validation_plan.grid.entries)} settings on "
            f"{len(validation_plan.design.mixtures)} validation mixtures. Only the best of each "
            "sweep is tested, so the time below is an upper bound."
        )
    lines.append(
        f"\nEstimated time: about {_format_duration(total_seconds)} with --jobs "
        f"{estimate.worker_count}. Models to train: {model_count}."
    )
    return "\n".join([*lines, *run.notes, *run_plan.grid.broken.values()]), total_seconds


def _format_protocol(run: PlannedRun) -> Iterator[str]:
    experiment, design = run.plan.experiment, run.plan.design
    if experiment.title:
        yield f"Title:      {experiment.title}"
    label = " (synthesised speech)" if design.corpus.synthesised else ""
    yield f"Corpus:     {design.corpus.name}{label}, at {experiment.rate} Hz"
    groups = ", ".join(map(":".join, design.pairs[:MAX_LISTED_GROUPS]))
    if len(design.pairs) > MAX_LISTED_GROUPS:
        groups += f" and {len(design.pairs) - MAX_LISTED_GROUPS} more"
    yield f"Pairs:      {groups}"
    yield f"Mixtures:   {len(design.mixtures)}"
    yield f"Scenarios:  {', '.join(experiment.scenario)}"
    sweeps, conditions = [], experiment.conditions
    for column in CONDITION_COLUMNS:
        values = dict.fromkeys(getattr(condition, column) for condition in conditions)
        if texts := [v if isinstance(v, str) else f"{v:g}" for v in values if v is not None]:
            sweeps.append(f"{column} {', '.join(texts)}")
    yield f"Conditions: {'; '.join(sweeps) or 'as published'}"
    if experiment.train_seed:
        yield f"Seeds:      {', '.join(map(str, experiment.train_seed))}"
    yield f"Scores:     {', '.join(str(scorer.spec) for scorer in run.plan.scorers)}"


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
