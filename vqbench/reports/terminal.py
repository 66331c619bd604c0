"""Leaderboards, breakdowns and comparisons for a terminal of any width."""

import re
from dataclasses import replace
from math import nan

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from vqbench.files import compute_digest
from vqbench.reports import labels, text_content
from vqbench.reports.labels import format_score_name
from vqbench.reports.tables import (
    Cell,
    Ranking,
    RankingEntry,
    RowKind,
    Table,
    build_breakdown_tables,
    build_rankings,
    choose_decimal_places,
    format_p_value,
)
from vqbench.results.breakdowns import compute_breakdowns, compute_slot_effects
from vqbench.results.comparison import Comparison
from vqbench.results.results import Results

_MAX_FAILURE_LINES = 12
_MIN_WRAPPED_NAME_WIDTH = 40
_ROW_STYLES = {RowKind.RANKED: "", RowKind.ORACLE: "cyan", RowKind.UNRANKED: "red"}
_NO_BREAKDOWN_MESSAGES = {
    "sex": "No pair in these results has two speakers of known sex.",
    "source": "These results score only one source.",
    "speaker": "These results score only one speaker.",
    "pair": "These results do not have several pairs.",
    "slot": "No two methods in these results differ in just one slot.",
} | {
    axis.key: f"These results have only one {axis.name} condition."
    for axis in labels.CONDITION_AXES.values()
}


def print_leaderboard(results: Results, console: Console) -> None:
    """Print each ranking with as many scores as fit, and then the notes and failures."""
    rankings = build_rankings(results)
    hidden_scores: dict[str, None] = {}
    console.print(_create_text(f"\n{labels.format_corpus_title(results)}", "bold"))
    aliases: dict[str, str] = {}
    for index, complete_ranking in enumerate(rankings):
        ranking = _remove_aliases(results, complete_ranking, aliases)
        name_width, scores = _choose_layout(results, ranking, console.width)
        hidden_scores |= dict.fromkeys(score for score in ranking.scores if score not in scores)
        console.print(_create_text(f"\n{ranking.title}" if index else ranking.title, "bold"))
        console.print(_build_ranking_table(results, ranking, name_width, scores))
    footer = text_content.format_legend(results)
    footer += "".join(f" {name} is {alias}." for alias, name in aliases.items())
    if hidden_scores:
        footer += (
            f" leaderboard.md adds {labels.format_list(map(format_score_name, hidden_scores))}."
        )
    console.print(_create_text(f"\n{footer}", "dim"))
    for note in text_content.list_notes(results):
        console.print(_create_text(note, "yellow"))
    failures = text_content.list_failures(results)
    if (extra_count := len(failures) - _MAX_FAILURE_LINES) > 0:
        failures[_MAX_FAILURE_LINES:] = [f"scores.csv has {extra_count} more causes."]
    for line in failures:
        console.print(_create_text(line, "red"))


def print_breakdown(results: Results, kind: str, console: Console) -> None:
    """Print the ranking score by a condition, or by sex, source, speaker, pair or slot."""
    if kind == "snr" and labels.count_speakers_per_mixture(results) == 1:
        kind = "ssr"
    breakdowns, slot_effects = compute_breakdowns(results), compute_slot_effects(results)
    tables = [
        t for t in build_breakdown_tables(results, breakdowns, slot_effects) if t.kind == kind
    ]
    console.print(_create_text(labels.format_corpus_title(results), "bold"))
    for table in tables:
        print_table(table, console)
    footer = _NO_BREAKDOWN_MESSAGES[kind]
    if tables:
        sentences = [
            text_content.format_interval_note(results),
            *text_content.list_caveats(results),
        ]
        footer = " ".join(sentences)
    console.print(_create_text(f"\n{footer}"))


def print_comparisons(results: Results, comparisons: list[Comparison], console: Console) -> None:
    """Print each comparison's differences, verdict and cautions."""
    console.print(_create_text(labels.format_corpus_title(results), "bold"))
    for comparison in comparisons:
        rows = []
        for score, estimate in comparison.differences.items():
            value, low, high = (
                Cell(number, nan, choose_decimal_places(results, score)).text
                for number in (estimate.value, estimate.low, estimate.high)
            )
            interval = f"{low} to {high}" if estimate.units > 1 else "-"
            rows.append(
                [format_score_name(score), value, interval, format_p_value(estimate.p_value)]
            )
        conditions = "; ".join(
            ", ".join(labels.list_condition_labels(results, condition))
            for condition in comparison.conditions
        )
        title = f"{comparison.first} minus {comparison.second}\n"
        title += f"{labels.format_scenario(results, comparison.scenario)}, {conditions}"
        print_table(
            Table("", title, 1, ["Score", "Difference", "95% interval", "p"], rows), console
        )
        console.print(_create_text(f"\n{_format_verdict(results, comparison)}"))
        for caution in comparison.cautions:
            console.print(_create_text(caution, "yellow"))


def print_table(table: Table, console: Console) -> None:
    """Print a table. Columns of numbers that do not fit continue in further blocks."""
    console.print(_create_text(f"\n{table.title}", "bold"))
    columns = list(zip(table.header, *table.rows, strict=True))
    label_columns = columns[: table.label_count]
    label_width = sum(max(map(cell_len, column)) + 2 for column in label_columns)
    available_width = console.width - min(label_width, console.width // 2)
    blocks: list[list[tuple[str, ...]]] = [[]]
    remaining_width = available_width
    for header, *cells in columns[table.label_count :]:
        lines = labels.wrap_name(header, max(12, *map(cell_len, cells)))
        width = max(map(cell_len, [*lines, *cells])) + 2
        if blocks[-1] and width > remaining_width:
            blocks.append([])
            remaining_width = available_width
        blocks[-1].append(("\n".join(lines), *cells))
        remaining_width -= width
    for index, block in enumerate(blocks):
        grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for column in label_columns:
            grid.add_column(_create_text(column[0]), overflow="fold")
        for column in block:
            grid.add_column(_create_text(column[0]), justify="right", no_wrap=True)
        for row in list(zip(*label_columns, *block, strict=True))[1:]:
            grid.add_row(*map(_create_text, row))
        if index:
            console.print()
        console.print(grid)


def _remove_aliases(results: Results, ranking: Ranking, aliases: dict[str, str]) -> Ranking:
    """Omit a combination that repeats a named method, and add {label: name} to `aliases`."""

    def identify(entry: RankingEntry) -> str:
        method = results.manifest["methods"][entry.method]
        means = [cell.value for cell in entry.cells.values()]
        return compute_digest(method["settings"], entry.codebook_size, means)

    named = {identify(entry): entry.label for entry in ranking.entries if "/" not in entry.method}
    entries = []
    for entry in ranking.entries:
        if "/" in entry.method and not entry.record["failed"] and identify(entry) in named:
            aliases[entry.label] = named[identify(entry)]
        else:
            entries.append(entry)
    return replace(ranking, entries=entries)


def _format_verdict(results: Results, comparison: Comparison) -> str:
    estimate = comparison.differences[results.rank_by]
    verdict = (
        f"{comparison.better} is better" if comparison.better else "the two cannot be told apart"
    )
    population = labels.format_count(estimate.units, estimate.unit_name)
    if len(results.train_seeds) > 1:
        population += f" and {len(results.train_seeds)} training seeds"
    if results.units.these_speakers_only:
        population += ", for these speakers only"
    return (
        f"By {format_score_name(results.rank_by)}, {verdict} (paired test over {population}; p is "
        "not corrected for other comparisons)."
    )


def _create_text(text: str, style: str = "") -> Text:
    """Return text in which neither rich nor the terminal finds markup or a control sequence."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text), style=style)


def _choose_layout(results: Results, ranking: Ranking, width: int) -> tuple[int, list[str]]:
    """Return the width of the names, and the score columns that fit beside them.

    A name is wrapped, and never truncated, to make room for the ranking score and two others.
    """
    entries, rank_by = results.manifest["scores"], results.rank_by

    def get_priority(score: str) -> tuple[bool, bool]:
        """Another scorer's main column is more informative than a scorer's further columns."""
        scorer = entries[score]["score"]
        is_main = scorer != entries[rank_by]["score"] and score == scorer.replace("-", "_")
        return score != rank_by, not (is_main or score in ("speaker_id_accuracy", "wer_clean"))

    widths = {}
    for score in sorted(ranking.scores, key=get_priority):
        texts = [_format_mean(entry, score, rank_by) for entry in ranking.entries]
        widths[score] = 1 + max(map(len, [format_score_name(score), *texts]))
    rank_width = 2 + max(len(entry.rank) for entry in ranking.entries)
    size_width = 1 + max(len(entry.codebook_size or "K") for entry in ranking.entries)
    available_width = width - rank_width - size_width - widths.pop(rank_by)
    names = [*(entry.label for entry in ranking.entries), *ranking.sections]
    reserved_width = sum(list(widths.values())[:2])
    if available_width - reserved_width < _MIN_WRAPPED_NAME_WIDTH:
        reserved_width = 0
    name_width = min(max(map(cell_len, names)), max(available_width - reserved_width, 20))
    available_width -= name_width
    fitting = set()
    for score, score_width in widths.items():
        if score_width <= available_width:
            fitting.add(score)
            available_width -= score_width
    return name_width, [rank_by, *(score for score in ranking.scores if score in fitting)]


def _format_mean(entry: RankingEntry, score: str, rank_by: str) -> str:
    return str(entry.cells[score]) if score == rank_by else entry.cells[score].text


def _build_ranking_table(
    results: Results, ranking: Ranking, name_width: int, scores: list[str]
) -> RichTable:
    table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, padding=0)
    table.add_column("#", justify="right", no_wrap=True)
    table.add_column("Method", overflow="fold")
    for name in ["K", *map(format_score_name, scores)]:
        table.add_column(_create_text(name), justify="right", no_wrap=True)
    for heading, entries in ranking.sections.items():
        if heading:
            table.add_row("", Text(heading, style="italic"))
        for entry in entries:
            name = entry.label
            if cell_len(name) > name_width:
                name = "\n  ".join(labels.wrap_name(name, name_width - 2))
            means = [
                Text(
                    _format_mean(entry, score, results.rank_by),
                    style="bold" if entry.cells[score].is_best else "",
                )
                for score in scores
            ]
            rank = entry.rank + ("†" if entry.is_tied else " ")
            cells: list[str | Text] = [rank, _create_text(name), entry.codebook_size, *means]
            table.add_row(*cells, style=_ROW_STYLES[entry.kind])
    return table
