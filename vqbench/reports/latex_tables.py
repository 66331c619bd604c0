"""`leaderboard.tex`: booktabs tables that span a page, or that fit one column of a paper."""

import re
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple, TypeVar

from vqbench.reports import labels, text_content
from vqbench.reports.latex import escape, format_table_float
from vqbench.reports.tables import (
    SECTION_HEADINGS,
    Cell,
    Ranking,
    RankingEntry,
    Table,
    build_rankings,
)
from vqbench.results.results import Results

MAX_ROWS = 52
"""The rows that fit on a page, since a float cannot break across pages."""
MAX_NARROW_COLUMNS = 3
"""The columns of means that fit beside the names in one column of an IEEE paper (252 pt)."""
_MEAN_WIDTH_PT, _SIZE_WIDTH_PT, _COLUMN_GAP_PT = 44, 22, 6
PREAMBLE = (
    "% Needs \\usepackage{booktabs}. With graphicx, a table that is too wide shrinks to fit.\n"
    "\\providecommand{\\resizebox}[3]{#3}\n"
)
_Item = TypeVar("_Item")


class _Column(NamedTuple):
    """One score of one ranking, in a narrow table."""

    header: list[str]
    ranking: Ranking
    score: str


def format_leaderboard(results: Results, *, one_column: bool = False) -> str:
    """Return a table for each ranking, or with `one_column` a narrow table for each scenario."""
    rankings = build_rankings(results)
    sentences = [
        text_content.format_legend(results),
        "The best of each column, baselines aside, is in bold.",
        *text_content.list_caveats(results),
    ]
    iterate_tables = _iterate_narrow_tables if one_column else _iterate_wide_tables
    floats = [
        format_table_float(
            f"{caption}; {labels.format_corpus_title(results)}",
            "leaderboard" if number == 1 else f"leaderboard-{number}",
            body,
            " ".join(sentences),
            one_column=one_column,
        )
        for number, (caption, body) in enumerate(iterate_tables(results, rankings), 1)
    ]
    return "\n".join([PREAMBLE, *floats])


def format_text_table(table: Table) -> list[str]:
    """Return the `tabular` of a table of text."""
    alignment = "l" * table.label_count + "r" * (len(table.header) - table.label_count)
    rows = [_join_cells([escape(cell) for cell in row]) for row in [table.header, *table.rows]]
    return _format_tabular(alignment, [rows[0], r"\midrule", *rows[1:]])


def _iterate_wide_tables(
    results: Results, rankings: list[Ranking]
) -> Iterator[tuple[str, list[str]]]:
    for ranking in rankings:
        names = [escape(labels.format_score_name(score)) for score in ranking.scores]
        for index, entries in enumerate(_split_evenly(ranking.entries, MAX_ROWS)):
            rows = [
                [
                    entry.rank,
                    _format_name(entry) + (r"$^\dagger$" if entry.is_tied else ""),
                    entry.codebook_size,
                    *(_format_cell(entry.cells[score]) for score in ranking.scores),
                ]
                for entry in entries
            ]
            lines = [_join_cells(["", "Method", "$K$", *names]), *_add_headings(entries, rows)]
            caption = f"{ranking.title} (continued)" if index else ranking.title
            yield caption, _format_tabular("rlr" + "r" * len(names), lines)


def _iterate_narrow_tables(
    results: Results, rankings: list[Ranking]
) -> Iterator[tuple[str, list[str]]]:
    """One condition has its scores as columns. Several conditions are themselves the columns."""
    has_chosen_scores = results.manifest.get("presentation", {}).get("scores")
    for scenario in dict.fromkeys(ranking.scenario for ranking in rankings):
        group = [ranking for ranking in rankings if ranking.scenario == scenario]
        if len(group) == 1:
            columns = [_Column([labels.format_score_axis(s)], group[0], s) for s in group[0].scores]
            yield from _layout_narrow_table(results, group[0].title, columns)
            continue
        swept = labels.find_swept_columns(ranking.condition for ranking in group)
        fixed = [name for name in labels.CONDITION_AXES if name not in swept]
        title = labels.format_ranking_title(results, scenario, group[0].condition, fixed)
        for score in results.manifest["scores"] if has_chosen_scores else [results.rank_by]:
            columns = [
                _Column(labels.list_condition_labels(results, r.condition, swept), r, score)
                for r in group
            ]
            caption = f"{labels.format_score_axis(score)}. {title}"
            yield from _layout_narrow_table(results, caption, columns)


def _layout_narrow_table(
    results: Results, caption: str, columns: list[_Column]
) -> Iterator[tuple[str, list[str]]]:
    """Stack blocks of at most MAX_NARROW_COLUMNS columns, so that the type never shrinks."""
    main_condition = labels.choose_main_condition(results, columns[0].ranking.scenario)
    entries: dict[str, RankingEntry] = {}
    for column in sorted(columns, key=lambda column: column.ranking.condition != main_condition):
        for entry in column.ranking.entries:
            entries.setdefault(entry.method, entry)
    ordered = sorted(entries.values(), key=lambda entry: list(SECTION_HEADINGS).index(entry.kind))
    max_entries = MAX_ROWS // 2  # A name may take two lines.
    blocks = [
        (len(block_entries) + 4, _format_narrow_block(results, block_entries, block_columns))
        for block_entries in _split_evenly(ordered, max_entries)
        for block_columns in _split_evenly(columns, MAX_NARROW_COLUMNS)
    ]
    blocks_per_float = max(1, (max_entries + 8) // blocks[0][0])
    for index, part in enumerate(_split_evenly(blocks, blocks_per_float)):
        lines = [line for _, block in part for line in [r"\par\smallskip", *block]]
        yield f"{caption} (continued)" if index else caption, lines[1:]


def _format_narrow_block(
    results: Results, entries: Sequence[RankingEntry], columns: Sequence[_Column]
) -> list[str]:
    reserved_pt = len(columns) * (_MEAN_WIDTH_PT + _COLUMN_GAP_PT) + _SIZE_WIDTH_PT + _COLUMN_GAP_PT
    name_box = rf"\parbox[t]{{\dimexpr\linewidth-{reserved_pt}pt}}"
    header = ["Method", "$K$"]
    for column in columns:
        text = r"\\".join(map(escape, column.header or ["none"]))
        text = re.sub(r"(?<=\d) (?=dB|s|min)", "~", text)
        header.append(rf"\parbox[b]{{{_MEAN_WIDTH_PT}pt}}{{\raggedleft {text}}}")
    rows = []
    for entry in entries:
        name = re.sub(r"[/,+=]|(?=\{\[\})", r"\g<0>\\allowbreak{}", _format_name(entry))
        cells = [_format_narrow_cell(results, entry, column) for column in columns]
        rows.append([rf"{name_box}{{\raggedright {name}\strut}}", entry.codebook_size, *cells])
    lines = [_join_cells(header), *_add_headings(entries, rows)]
    return _format_tabular("@{}lr" + "r" * len(columns) + "@{}", lines)


def _format_narrow_cell(results: Results, row_entry: RankingEntry, column: _Column) -> str:
    for entry in column.ranking.entries:
        if entry.method == row_entry.method:
            text = _format_cell(entry.cells[column.score])
            if entry.is_tied and column.score == results.rank_by:
                text = rf"$^\dagger${text}"
            if entry.record["failed"] != row_entry.record["failed"]:
                text += f" ({entry.record['failed']} failed)"
            return text
    return "--"


def _format_tabular(alignment: str, lines: list[str]) -> list[str]:
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        *lines,
        r"\bottomrule",
        r"\end{tabular}}",
    ]


def _add_headings(entries: Sequence[RankingEntry], rows: list[list[str]]) -> Iterator[str]:
    """Yield each row as LaTeX, with a rule and a heading before the first of each kind."""
    previous_kind = None
    for entry, row in zip(entries, rows, strict=True):
        if entry.kind != previous_kind:
            yield r"\midrule"
            if heading := SECTION_HEADINGS[entry.kind]:
                yield rf"\multicolumn{{{len(row)}}}{{@{{}}l}}{{\textit{{{heading}}}}} \\"
        previous_kind = entry.kind
        yield _join_cells(row)


def _join_cells(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_name(entry: RankingEntry) -> str:
    failure_count = entry.record["failed"]
    return escape(f"{entry.label} ({failure_count} failed)" if failure_count else entry.label)


def _format_cell(cell: Cell) -> str:
    if cell.text == "-":
        return "--"
    text = cell.text.replace("-", "$-$").replace("^", escape("^"))
    mean = rf"\textbf{{{text}}}" if cell.is_best else text
    return rf"{mean}{{\scriptsize$\pm${cell.margin_text}}}" if cell.margin_text else mean


def _split_evenly(items: Sequence[_Item], max_length: int) -> list[Sequence[_Item]]:
    length = ceil(len(items) / ceil(len(items) / max_length))
    return [items[start : start + length] for start in range(0, len(items), length)]
