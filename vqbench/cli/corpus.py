"""`vqbench corpus`."""

from pathlib import Path
from typing import Annotated

import typer

from vqbench.cli.flags import (
    Channel,
    DisabledPlugins,
    PluginFiles,
    split_name_lists,
    split_path_lists,
)
from vqbench.config import FLAGS


def corpus(
    corpus: Annotated[str, typer.Argument(help="A registered name, a path, or LAYOUT:PATH.")],
    channel: Channel = None,
    mixture_metadata: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help=FLAGS["mixture_metadata"].help)
    ] = None,
    plugin: PluginFiles = None,
    disable_plugin: DisabledPlugins = None,
) -> None:
    """Show a corpus's speakers, minutes and rates, and every duplicate and bad file."""
    from rich.console import Console
    from rich.table import Column, Table

    from vqbench.components.registry import Registry
    from vqbench.corpus.resolver import open_corpus, resolve_corpus
    from vqbench.corpus.summary import summarise_corpus

    registry = Registry(split_path_lists(plugin), disabled=split_name_lists(disable_plugin))
    loaders = registry.get_factories("corpus")
    layout, _ = resolve_corpus(corpus, loaders)
    listing = open_corpus(corpus, loaders, mixture_metadata=mixture_metadata)
    summary = summarise_corpus(listing, channel)

    titles = ["clips", "minutes", "rates (Hz)"]
    has_sessions = any(speaker.session_count > 1 for speaker in summary.speakers)
    if has_sessions:
        titles.append("sessions")
    numeric_columns = (Column(title, justify="right") for title in titles)
    table = Table(Column("speaker", overflow="fold"), "sex", *numeric_columns, box=None)
    for speaker in summary.speakers:
        cells = [str(speaker.clips), f"{speaker.minutes:.1f}", ", ".join(map(str, speaker.rates))]
        if has_sessions:
            cells.append(str(speaker.session_count))
        table.add_row(speaker.name, speaker.sex or "?", *cells)
    minutes = sum(speaker.minutes for speaker in summary.speakers)
    lines = [
        f"{listing.name} ({layout}): {len(summary.speakers)} speakers, {minutes:.1f} minutes",
        f"Fingerprint: {summary.fingerprint}",
        *summary.notes,
        *(f"Used once: {line}" for line in summary.duplicates),
        f"Problems: {len(summary.problems) or 'none'}",
        *(f"  {line}" for line in summary.problems),
    ]
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(table)
    console.print("\n".join(lines), soft_wrap=True)
    if summary.problems:
        raise typer.Exit(1)
