"""A table and a figure of each method across results of different protocols."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from vqbench.errors import InputError
from vqbench.files import lock_directory, require_writable, write_text
from vqbench.reports import labels, latex_tables, markdown
from vqbench.reports.figures import Plot, build_conditions_chart
from vqbench.reports.latex import format_table_float
from vqbench.reports.tables import Ranking, Table, build_rankings, format_marked_label
from vqbench.reports.text_content import format_interval_note, list_caveats
from vqbench.reports.writer import replace_reports
from vqbench.results.merging import find_settings_differences, format_differences
from vqbench.results.ownership import OwnershipRecord, identify_source
from vqbench.results.results import Results
from vqbench.results.score_table import format_csv
from vqbench.results.storage import has_results

_PREFERRED_SCORE = "si_sdri"
"""An improvement over the mixture is comparable between conditions of different difficulty."""


def write_summary(
    parts: Sequence[Results],
    directory: Path,
    title: str | None = None,
    *,
    score: str | None = None,
    one_column: bool = False,
    source_directories: Sequence[Path] = (),
) -> tuple[Table, list[str]]:
    """Write `conditions.csv`, `.md` and `.tex`, and `figures/conditions`, to `directory`.

    Args:
        parts: results that may differ in their protocols.
        directory: the output directory. A change to results in its subdirectories deletes these
            reports.
        title: the title of the reports.
        score: the score column. By default it is `si_sdri`, or else one that all parts have.
        one_column: make the figure one column of a paper wide.
        source_directories: the directories of `parts`, if those are selections.

    Returns:
        The table, and messages about replaced files.

    Raises:
        InputError: if `directory` holds results, the parts share no score, or one method's name
            has different settings in two parts.
    """
    if has_results(directory):
        raise InputError(f"{directory} holds results. Choose another --out for the summary.")
    require_writable(directory)
    _require_same_settings(parts)
    column = _choose_score(parts, score)
    tables = _name_rankings(parts)
    corpora = labels.format_list(
        dict.fromkeys(labels.format_corpus(part, include_mixture_settings=False) for part in parts)
    )
    title = f"{title}: {corpora}" if title else corpora
    notes = [format_interval_note(part) for part in parts]
    if len(set(notes)) > 1:
        notes = ["± is a 95% interval over the unit that conditions.csv names."]
    notes = list(dict.fromkeys([*notes, *(c for part in parts for c in list_caveats(part))]))
    table, records = _tabulate(tables, column)
    caption = f"{table.title}. {notes[0].replace('±', 'Each bar')}"
    chart = build_conditions_chart(tables, column)

    def generate(staging_directory: Path) -> list[str]:
        body, footnote = latex_tables.format_text_table(table), " ".join(notes)
        latex = format_table_float(
            f"{table.title}. {title}", "conditions", body, footnote, one_column=False
        )
        write_text(staging_directory / "conditions.tex", latex_tables.PREAMBLE + latex)
        write_text(staging_directory / "conditions.csv", format_csv(records))
        document = markdown.format_document(title, notes, [table])
        write_text(staging_directory / "conditions.md", document)
        Plot("figures/conditions", title, caption, chart, one_column).write(staging_directory)
        return []

    sources = source_directories or [part.directory for part in parts if part.directory]
    with lock_directory(directory):
        record = OwnershipRecord(directory)
        record.derived_from = [identify_source(source, directory) for source in sources]
        return table, replace_reports(record, generate)


def _require_same_settings(parts: Sequence[Results]) -> None:
    for kind in ("methods", "scores"):
        entries: dict[str, object] = {}
        for part in parts:
            if differences := find_settings_differences(entries, part.manifest[kind]):
                raise InputError(
                    f"These results cannot share a summary. They differ in "
                    f"{format_differences(differences)}."
                )
            entries |= part.manifest[kind]


def _choose_score(parts: Sequence[Results], name: str | None) -> str:
    if name is not None:
        return [part.resolve_score(name) for part in parts][-1]
    for column in [_PREFERRED_SCORE, parts[0].rank_by, *parts[0].manifest["scores"]]:
        if all(column in part.manifest["scores"] for part in parts):
            return str(column)
    raise InputError("These results have no score column in common.")


def _name_rankings(parts: Sequence[Results]) -> list[tuple[str, Results, Ranking]]:
    """Name each ranking by its results' title or corpus, and by whatever varies among them."""
    rankings = [(part, ranking) for part in parts for ranking in build_rankings(part)]
    swept_columns = labels.find_swept_columns(ranking.condition for _, ranking in rankings)
    scenarios = {labels.format_scenario(part, ranking.scenario) for part, ranking in rankings}
    titles = {part: part.manifest.get("title") for part in parts}
    if len(set(titles.values()) - {None}) < len(parts):
        titles = {part: labels.format_corpus(part) for part in parts}
    if len(set(titles.values())) < len(parts):
        titles = {part: f"{titles[part]} [{number}]" for number, part in enumerate(parts, 1)}
    named = []
    for part, ranking in rankings:
        details = labels.list_condition_labels(part, ranking.condition, swept_columns)
        if len(scenarios) > 1 or labels.get_protocol_metadata(part).get("folds"):
            details.insert(0, labels.format_scenario(part, ranking.scenario))
        named.append((", ".join([str(titles[part]), *details]), part, ranking))
    return named


def _tabulate(tables: list[tuple[str, Results, Ranking]], score: str) -> tuple[Table, pd.DataFrame]:
    """Return the table for display, with a column for each method, and the rows of the CSV file."""
    texts: dict[str, dict[str, str]] = {}
    records = []
    for name, part, ranking in tables:
        for entry in ranking.entries:
            cell, record = entry.cells[score], entry.record
            failures = f" ({record['failed']} failed)" if record["failed"] else ""
            texts.setdefault(format_marked_label(part, entry.method), {})[name] = (
                f"{cell}{failures}"
            )
            records.append(
                {"condition": name, "method": entry.method, "scenario": ranking.scenario}
                | {column: record.get(column) for column in labels.CONDITION_AXES}
                | {
                    "speakers": labels.count_speakers_per_mixture(part),
                    "score": score,
                    "value": cell.value,
                }
                | {"low": record[f"{score}_low"], "high": record[f"{score}_high"]}
                | {key: record[key] for key in ("oracle", "mixtures", "failed", "unit")}
            )
    rows = [[name, *(cells.get(name, "-") for cells in texts.values())] for name, _, _ in tables]
    title = f"{labels.format_score_axis(score)} in every condition"
    table = Table("conditions", title, 1, ["Condition", *texts], rows)
    return table, pd.DataFrame(records).dropna(axis="columns", how="all")
