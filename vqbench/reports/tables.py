"""The content of the tables, which the terminal, Markdown, LaTeX and HTML reports format."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from math import floor, isfinite, log10, nan
from typing import Any

import pandas as pd

from vqbench.conditions import Condition
from vqbench.reports import labels
from vqbench.results.leaderboard import format_codebook_size
from vqbench.results.manifest import get_score_sign
from vqbench.results.results import Results
from vqbench.results.row_key import RowKey, parse_row_key

MAX_SUBSET_COLUMNS = 6
"""A breakdown with more subsets has them as rows, and this many leading methods as columns."""
MAX_SUBSET_ROWS = 50


class RowKind(StrEnum):
    RANKED = "ranked"
    ORACLE = "oracle"
    UNRANKED = "unranked"


SECTION_HEADINGS = {
    RowKind.RANKED: "",
    RowKind.ORACLE: "Oracles (not ranked)",
    RowKind.UNRANKED: "Failed or incomplete (not ranked)",
}


@dataclass(frozen=True)
class Cell:
    """A mean, and the half-width of its 95% interval."""

    value: float
    margin: float
    decimal_places: int
    is_best: bool = False
    is_capped: bool = False
    """Whether the mean includes a value at the 100 dB cap. Its text then ends with `^`."""

    @property
    def text(self) -> str:
        if not isfinite(self.value):
            return "-"
        return f"{self.value:z.{self.decimal_places}f}{'^' if self.is_capped else ''}"

    @property
    def margin_text(self) -> str:
        return f"{self.margin:.{self.decimal_places}f}" if isfinite(self.margin) else ""

    def __str__(self) -> str:
        return f"{self.text} ±{self.margin_text}" if self.margin_text else self.text


@dataclass(frozen=True)
class RankingEntry:
    """One method's line in a ranking."""

    method: str
    label: str
    kind: RowKind
    rank: str
    is_tied: bool
    codebook_size: str
    cells: dict[str, Cell]
    """By score column."""
    record: dict[Any, Any]
    """The row of `Results.leaderboard`."""


@dataclass(frozen=True)
class Ranking:
    """The leaderboard of one scenario and condition."""

    scenario: str
    condition: Condition
    title: str
    scores: list[str]
    """The ranking score, and the other columns in which a method has a value."""
    entries: list[RankingEntry]

    @property
    def sections(self) -> dict[str, list[RankingEntry]]:
        """The entries by heading. The ranked entries come first, under an empty heading."""
        sections: dict[str, list[RankingEntry]] = {}
        for entry in self.entries:
            sections.setdefault(SECTION_HEADINGS[entry.kind], []).append(entry)
        return sections


@dataclass(frozen=True)
class Table:
    """A table of text, with `label_count` columns of names followed by columns of numbers."""

    kind: str
    """For a breakdown, the value of `report --by` that prints it."""
    title: str
    label_count: int
    header: list[str]
    rows: list[list[str]]


def choose_decimal_places(results: Results, score: str) -> int:
    """Return 2, or enough decimal places for three significant digits of the largest mean."""
    largest = results.leaderboard[score].abs().max()
    if largest > 1:
        return 2
    return max(3, 2 - floor(log10(largest))) if largest > 1e-12 else 3


def format_p_value(p_value: float) -> str:
    if not isfinite(p_value):
        return "-"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def build_rankings(results: Results) -> list[Ranking]:
    """Return the leaderboard of each scenario and condition."""
    manifest, rows = results.manifest, list(results.rows)
    decimal_places = {score: choose_decimal_places(results, score) for score in manifest["scores"]}
    capped = results.capped_entries[["row_index", "score"]].drop_duplicates()
    capped_cells = {(rows[index], score) for index, score in capped.to_numpy()}
    rankings = []
    for (scenario, condition), records in group_by_ranking(results.leaderboard).items():
        best_values = _find_best_values(results, records)
        entries = []
        for record in records:
            row = RowKey(record["method"], scenario, condition)
            cells = {
                score: Cell(
                    record[score],
                    record[f"{score}_high"] - record[score],
                    digits,
                    is_best=pd.notna(record["rank"])
                    and round(record[score], digits) == round(best_values[score], digits),
                    is_capped=(row, score) in capped_cells,
                )
                for score, digits in decimal_places.items()
            }
            entries.append(_build_entry(results, record, cells))
        scores = [
            score
            for score in manifest["scores"]
            if score == results.rank_by or any(pd.notna(record[score]) for record in records)
        ]
        title = labels.format_ranking_title(results, scenario, condition)
        rankings.append(Ranking(scenario, condition, title, scores, entries))
    return rankings


def group_by_ranking(table: pd.DataFrame) -> dict[tuple[str, Condition], list[dict[Any, Any]]]:
    """Group the rows of a table with the row key's columns by scenario and condition."""
    groups: dict[tuple[str, Condition], list[dict[Any, Any]]] = {}
    columns = [name for name in ("scenario", *labels.CONDITION_AXES) if name in table]
    for _, group in table.groupby(columns, dropna=False, sort=False):
        records = group.to_dict("records")
        row = parse_row_key(records[0])
        groups[row.scenario, row.condition] = records
    return groups


def _find_best_values(results: Results, records: list[dict[Any, Any]]) -> dict[str, float]:
    """Return the best mean of each column. Baselines count only if nothing else is ranked.

    The unprocessed mixture has no artefacts, and would otherwise have the best SAR.
    """
    ranked = [record for record in records if pd.notna(record["rank"])]
    methods = results.manifest["methods"]
    candidates = [record for record in ranked if not methods[record["method"]]["baseline"]]
    best_values = dict.fromkeys(results.manifest["scores"], nan)
    for score in best_values.keys() - labels.CLEAN_SOURCE_SCORES:
        values = [record[score] for record in candidates or ranked if pd.notna(record[score])]
        choose = max if get_score_sign(results.manifest, score) > 0 else min
        best_values[score] = choose(values, default=nan)
    return best_values


def _build_entry(results: Results, record: dict[Any, Any], cells: dict[str, Cell]) -> RankingEntry:
    method = record["method"]
    if pd.notna(record["rank"]):
        kind = RowKind.RANKED
    elif record["failed"] or pd.isna(record[results.rank_by]):
        kind = RowKind.UNRANKED
    else:
        kind = RowKind.ORACLE
    return RankingEntry(
        method,
        labels.get_method_label(results, method),
        kind,
        rank=str(record["rank"]) if kind == RowKind.RANKED else "",
        is_tied=record["tied_with_best"],
        codebook_size=format_codebook_size(results.manifest["methods"][method]),
        cells=cells,
        record=record,
    )


def build_breakdown_tables(
    results: Results, breakdowns: pd.DataFrame, slot_effects: pd.DataFrame
) -> list[Table]:
    """Return the ranking score by each swept condition, by subset, and by slot."""
    rankings = build_rankings(results)
    return [
        *_iterate_condition_tables(results, rankings),
        *_iterate_subset_tables(results, rankings, breakdowns),
        *_iterate_slot_tables(results, slot_effects),
    ]


def select_sweep(
    results: Results, rankings: list[Ranking], scenario: str, column: str
) -> list[Ranking]:
    """Return a scenario's rankings that differ from its main condition in `column` alone."""
    main_condition = labels.choose_main_condition(results, scenario)
    return [
        ranking
        for ranking in rankings
        if ranking.scenario == scenario
        and set(labels.find_swept_columns([main_condition, ranking.condition])) <= {column}
    ]


def format_sweep_title(results: Results, ranking: Ranking, column: str) -> str:
    """Return the title of `ranking` without the swept `column`."""
    fixed_columns = [name for name in labels.CONDITION_AXES if name != column]
    return labels.format_ranking_title(results, ranking.scenario, ranking.condition, fixed_columns)


def _iterate_condition_tables(results: Results, rankings: list[Ranking]) -> Iterator[Table]:
    score_name = labels.format_score_axis(results.rank_by)
    for scenario in dict.fromkeys(ranking.scenario for ranking in rankings):
        main_condition = labels.choose_main_condition(results, scenario)
        for column in results.condition_columns:
            if len(sweep := select_sweep(results, rankings, scenario, column)) < 2:
                continue
            axis = labels.get_condition_axis(results, column)
            texts: dict[str, dict[str, str]] = {}
            for ranking in sweep:
                value = getattr(ranking.condition, column)
                unit = "" if value is None else axis.unit
                texts[f"{labels.format_condition_value(value)} {unit}".strip()] = {
                    entry.method: _format_mean(entry.cells[results.rank_by], entry.record["failed"])
                    for entry in ranking.entries
                }
            main_first = sorted(sweep, key=lambda ranking: ranking.condition != main_condition)
            methods = [entry.method for ranking in main_first for entry in ranking.entries]
            title = f"{score_name} by {axis.name}: {format_sweep_title(results, sweep[0], column)}"
            yield _tabulate_subsets(results, axis.key, title, texts, list(dict.fromkeys(methods)))


def _iterate_subset_tables(
    results: Results, rankings: list[Ranking], breakdowns: pd.DataFrame
) -> Iterator[Table]:
    digits = choose_decimal_places(results, results.rank_by)
    for kind, rows in breakdowns.groupby("by", sort=False):
        subset_names = rows["subset"].unique()
        groups = group_by_ranking(rows[rows["subset"].isin(subset_names[:MAX_SUBSET_ROWS])])
        for ranking in rankings:
            if not (records := groups.get((ranking.scenario, ranking.condition))):
                continue
            texts: dict[str, dict[str, str]] = {}
            for record in records:
                cell = Cell(record["value"], record["high"] - record["value"], digits)
                by_method = texts.setdefault(record["subset"], {})
                by_method[record["method"]] = _format_mean(cell, record["failed"])
            title = f"{labels.format_score_axis(results.rank_by)} by {kind}: {ranking.title}"
            if any(record["unit"] == "mixture" for record in records):
                title += " (these speakers only)"
            methods = [entry.method for entry in ranking.entries]
            if len(texts) <= MAX_SUBSET_COLUMNS:
                yield _tabulate_subsets(results, str(kind), title, texts, methods)
                continue
            if len(methods) > MAX_SUBSET_COLUMNS or len(subset_names) > MAX_SUBSET_ROWS:
                title += ". In part: breakdowns.csv has all"
            table = _tabulate_subsets(results, "", "", texts, methods[:MAX_SUBSET_COLUMNS])
            header, *body = map(list, zip(table.header, *table.rows, strict=True))
            yield Table(str(kind), title, 1, [str(kind).capitalize(), *header[1:]], body)


def _iterate_slot_tables(results: Results, slot_effects: pd.DataFrame) -> Iterator[Table]:
    digits = choose_decimal_places(results, results.rank_by)
    header = ["Slot", "Choice", "Instead of", "Matches", "Change", "p (Holm)"]
    for scenario, effects in slot_effects.groupby("scenario"):
        rows = [
            [
                *(str(effect[key]) for key in ("slot", "choice", "instead_of", "matches")),
                str(Cell(effect["value"], effect["high"] - effect["value"], digits)),
                format_p_value(effect["p_value"]),
            ]
            for effect in effects.to_dict("records")
        ]
        title = f"What each slot adds to {labels.format_score_axis(results.rank_by)}: "
        yield Table("slot", title + labels.format_scenario(results, str(scenario)), 3, header, rows)


def _format_mean(cell: Cell, failure_count: int) -> str:
    return f"{cell} ({failure_count} failed)" if failure_count else str(cell)


def format_marked_label(results: Results, method: str) -> str:
    """Return a method's label, marked if it is an oracle, for a table that has no sections."""
    label = labels.get_method_label(results, method)
    return f"{label} (oracle)" if results.manifest["methods"][method]["oracle"] else label


def _tabulate_subsets(
    results: Results, kind: str, title: str, texts: dict[str, dict[str, str]], methods: list[str]
) -> Table:
    """Arrange {subset: {method: text}} with a row for each method and a column for each subset."""
    rows = [
        [
            format_marked_label(results, method),
            *(cells.get(method, "-") for cells in texts.values()),
        ]
        for method in methods
    ]
    return Table(kind, title, 1, ["Method", *texts], rows)
