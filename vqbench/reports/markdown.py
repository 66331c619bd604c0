"""The leaderboard and its breakdowns as Markdown."""

import re
from collections.abc import Iterable

from vqbench.reports import text_content
from vqbench.reports.labels import format_corpus_title, format_score_axis
from vqbench.reports.protocol_text import format_protocol
from vqbench.reports.tables import Ranking, RankingEntry, Table, build_rankings
from vqbench.results.results import Results

_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escape(text: str) -> str:
    """Return one line of Markdown that renders as `text`."""
    escaped = re.sub(r"[\\`*_|~$#]|\](?=[(\[:])", r"\\\g<0>", " ".join(text.split()))
    return escaped.translate(str.maketrans(_ENTITIES))


def format_leaderboard(results: Results) -> str:
    """Return `leaderboard.md`."""
    blocks = [f"# Leaderboard: {escape(format_corpus_title(results))}"]
    blocks += map(escape, [text_content.format_legend(results), *text_content.list_notes(results)])
    for ranking in build_rankings(results):
        header = ["Rank", "Method", "K", *map(format_score_axis, ranking.scores)]
        rows = [_format_entry(ranking, entry) for entry in ranking.entries]
        blocks += [f"## {escape(ranking.title)}", _format_rows(header, rows, label_count=2)]
    if failures := text_content.list_failures(results):
        blocks += ["## Missing values", "\n".join(f"- {escape(line)}" for line in failures)]
    blocks += ["## Protocol", escape(format_protocol(results))]
    if credit := results.manifest["corpus"].get("credit"):
        blocks.append(f"Speech: {escape(credit)}")
    return "\n\n".join(blocks) + "\n"


def format_breakdowns(results: Results, tables: list[Table]) -> str:
    """Return `breakdowns.md`."""
    paragraphs = [text_content.format_interval_note(results), *text_content.list_caveats(results)]
    return format_document(f"Breakdowns: {format_corpus_title(results)}", paragraphs, tables)


def format_document(title: str, paragraphs: list[str], tables: list[Table]) -> str:
    """Return a document with a title, paragraphs and a section for each table."""
    blocks = [f"# {escape(title)}", *map(escape, paragraphs)]
    for table in tables:
        rows = [[escape(cell) for cell in row] for row in table.rows]
        blocks += [f"## {escape(table.title)}", _format_rows(table.header, rows, table.label_count)]
    return "\n\n".join(blocks) + "\n"


def _format_entry(ranking: Ranking, entry: RankingEntry) -> list[str]:
    statuses = [f"{entry.rank}†" if entry.is_tied else entry.rank]
    if entry.record["oracle"]:
        statuses.append("oracle")
    if entry.record["failed"]:
        statuses.append(f"{entry.record['failed']} failed")
    cells = [entry.cells[score] for score in ranking.scores]
    means = [(f"**{cell}**" if cell.is_best else str(cell)).replace(" ", "\xa0") for cell in cells]
    return [", ".join(filter(None, statuses)), escape(entry.label), entry.codebook_size, *means]


def _format_rows(header: list[str], rows: Iterable[list[str]], label_count: int) -> str:
    alignments = [":--"] * label_count + ["--:"] * (len(header) - label_count)
    lines = [[escape(name) for name in header], alignments, *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
