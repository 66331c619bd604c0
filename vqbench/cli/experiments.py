"""The commands that take an experiment."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from vqbench.cli.flags import add_experiment_flags
from vqbench.config import Panel

ExperimentSource = Annotated[
    str | None,
    typer.Option(
        "--experiment",
        metavar="FILE_OR_DIR",
        help="An experiment file or a results directory, whose corpus CORPUS replaces.",
    ),
]


@add_experiment_flags()
def run_experiment(experiment: ExperimentSource = None, **flags: Any) -> None:
    """Score methods on a corpus, then print and write the leaderboard.

    A list takes commas. A name takes parameters, as in 'spectrum\\[exponent=0.5|1]', and | sweeps.
    """
    from rich.console import Console

    from vqbench.experiments.execution import run_series
    from vqbench.experiments.requests import resolve_requests
    from vqbench.experiments.series import Series
    from vqbench.reports.terminal import print_leaderboard

    series = Series(resolve_requests(flags.pop("corpus"), experiment, flags))
    is_debugging = any(run.plan.experiment.pdb for run in series.runs)
    with show_progress(is_enabled=not is_debugging) as on_progress:
        outcome = run_series(series, on_progress=on_progress)
    for results in outcome.results:
        print_leaderboard(results, Console())
    print(f"\nTables and figures are in {outcome.directory}")
    raise typer.Exit(1 if outcome.has_failures else 0)


@add_experiment_flags()
def plan_experiment(experiment: ExperimentSource = None, **flags: Any) -> None:
    """Show what `run` would do, about how long it would take, and why anything is skipped."""
    from vqbench.experiments.plan_summary import plan

    print(plan(experiment=experiment, **flags))


@add_experiment_flags()
def reproduce_paper(
    name: Annotated[str, typer.Argument(help="See `list reproductions`.")], **flags: Any
) -> None:
    """Run a paper's experiment, draw its figures, and test each of its claims."""
    from vqbench.experiments.claims import format_measurement
    from vqbench.experiments.reproduction import reproduce

    with show_progress(is_enabled=not flags["pdb"]) as on_progress:
        outcome = reproduce(name, on_progress=on_progress, **flags)
    for claim in outcome.claims:
        print(f"{claim.verdict:14} {claim.statement}")
        print(f"{'':14}   {claim.measure}: {format_measurement(claim)}")
    if outcome.results is not None and outcome.results.manifest["corpus"]["synthesised"]:
        print("The speech is synthesised: these verdicts say nothing of real speech.")
    print(f"Written to {outcome.directory}")
    raise typer.Exit(1 if outcome.failed else 0)


@add_experiment_flags(
    Panel.MIXTURES, Panel.CONDITIONS, extra_flags=("out", "score", "plugin", "disable_plugin")
)
def export_mixtures(experiment: ExperimentSource = None, **flags: Any) -> None:
    """Write the training audio and the mixtures, for an external system."""
    from vqbench.experiments.exporting import export

    directory = export(experiment=experiment, **flags)
    experiment_file = shlex.quote(str(directory / "experiment.toml"))
    print(
        f"Written to {directory}. For each mix/NAME.wav, write DIR/s1/NAME.wav, DIR/s2/NAME.wav "
        f"and so on, one for each speaker. Then:\n"
        f"  vqbench run {experiment_file} --estimates my-system=DIR"
    )


@contextmanager
def show_progress(is_enabled: bool) -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield a callback that draws a progress bar, or None if standard error is not a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not (is_enabled and console.is_terminal):
        yield None
        return
    with Progress(console=console, transient=True) as progress:
        task = progress.add_task("Starting", total=None)
        yield lambda stage, completed, total: progress.update(
            task, description=stage, completed=completed, total=total
        )
