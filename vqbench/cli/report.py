"""`vqbench report` and `vqbench compare`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from vqbench.errors import InputError


class Breakdown(StrEnum):
    SSR = "ssr"
    SNR = "snr"
    RT60 = "rt60"
    RIR = "rir"
    CHANNEL_FILTER = "channel-filter"
    TRAIN_MINUTES = "train-minutes"
    SEX = "sex"
    SOURCE = "source"
    SPEAKER = "speaker"
    PAIR = "pair"
    SLOT = "slot"


Source = Annotated[int | None, Option(min=1, max=4, help="One source alone: 1 is the target.")]
Sex = Annotated[str | None, Option(metavar="same|mixed", help="Same-sex or mixed-sex pairs alone.")]


def report(
    directories: Annotated[
        list[Path], Argument(metavar="DIR...", help="Results directories. Several are merged.")
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Output directory. Default: DIR itself; a subdirectory for a selection "
            "(DIR/paper with --method, --label, --width or --title); leaderboard/local/merged "
            "for several directories.",
        ),
    ] = None,
    method: Annotated[
        list[str] | None, Option(metavar="A,B", help="Only these methods, in this order.")
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(metavar="METHOD=LABEL", help="Rename a method in the reports. Repeatable."),
    ] = None,
    width: Annotated[
        str | None,
        Option(metavar="page|column", help="Fit the LaTeX table and the figures to this width."),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The reports' title.")] = None,
    source: Source = None,
    sex: Sex = None,
    score: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Only these score columns.")
    ] = None,
    rank_by: Annotated[str | None, Option(metavar="COLUMN", help="Rank by this score.")] = None,
    by: Annotated[
        Breakdown | None,
        Option(metavar="KIND", help=f"Print a breakdown by one of: {', '.join(Breakdown)}."),
    ] = None,
    common_mixtures: Annotated[
        bool, Option("--common-mixtures", help="Merge only the mixtures that all DIRs have.")
    ] = False,
    summary: Annotated[
        bool,
        Option("--summary", help="Do not merge: show each method across the DIRs' conditions."),
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace results of another protocol in --out.")
    ] = False,
) -> None:
    """Rebuild, merge or select reports from stored scores."""
    from rich.console import Console

    from vqbench.reports import rebuilding, terminal

    console = Console(highlight=False)
    options: dict[str, Any] = {"out": out, "method": method or (), "label": label or ()}
    options |= {"width": width, "title": title, "source": source, "sex": sex}
    if summary:
        flags = {"rank-by": rank_by, "by": by, "common-mixtures": common_mixtures}
        for flag, value in (flags | {"overwrite": overwrite}).items():
            if value:
                raise InputError(f"--{flag} cannot be used with --summary.")
        if score and len(score) > 1:
            raise InputError("--summary shows one --score.")
        table = rebuilding.summarise(*directories, score=score[0] if score else None, **options)
        terminal.print_table(table, console)
        console.out(f"\nThe table and the figure are in {out or rebuilding.SUMMARY_DIRECTORY}")
        return
    options |= {"score": score or (), "rank_by": rank_by, "common_mixtures": common_mixtures}
    results = rebuilding.report(*directories, overwrite=overwrite, **options)
    if by:
        terminal.print_breakdown(results, by, console)
    else:
        terminal.print_leaderboard(results, console)
    console.out(f"\nTables, figures and index.html are in {results.directory}")


def compare(
    directory: Annotated[Path, Argument(metavar="DIR", help="A results directory.")],
    method_a: Annotated[str, Argument(help="A method in its leaderboard.")],
    method_b: Annotated[str, Argument(help="The method to subtract from it.")],
    score: Annotated[
        str | None, Option(metavar="COLUMN", help="Compare by this score alone.")
    ] = None,
    scenario: Annotated[str | None, Option(help="One scenario. Default: each in turn.")] = None,
    ssr: Annotated[float | None, Option(help="One SSR in dB. Default: all, pooled.")] = None,
    snr: Annotated[float | None, Option(help="One SNR in dB.")] = None,
    rt60: Annotated[float | None, Option(help="One reverberation time in seconds.")] = None,
    rir: Annotated[str | None, Option(metavar="NAME", help="One set of impulse responses.")] = None,
    channel_filter_db: Annotated[float | None, Option(help="One channel filter gain.")] = None,
    train_minutes: Annotated[float | None, Option(help="One point of a learning curve.")] = None,
    source: Source = None,
    sex: Sex = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Paired difference between two methods, with its interval and p-value."""
    from rich.console import Console

    from vqbench.reports.terminal import print_comparisons
    from vqbench.results import comparison
    from vqbench.results.results import Results

    results = Results.read(directory)
    results = results.select(source=source, sex=sex, scores=[score] if score else [])
    comparisons = comparison.compare(
        results,
        method_a,
        method_b,
        scenario=scenario,
        ssr=ssr,
        snr=snr,
        rt60=rt60,
        rir=rir,
        channel_filter_db=channel_filter_db,
        train_minutes=train_minutes,
    )
    if as_json:
        print(comparison.format_json(comparisons))
    else:
        print_comparisons(results, comparisons, Console(highlight=False))
