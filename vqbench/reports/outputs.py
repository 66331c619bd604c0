"""The generation of every report that is derived from the scores."""

from pathlib import Path

from vqbench.files import write_text
from vqbench.reports import latex, latex_tables, markdown
from vqbench.reports.audio_examples import AudioProvider, choose_examples
from vqbench.reports.figures import plan_figures, uses_single_column_layout
from vqbench.reports.html import render_page
from vqbench.reports.tables import build_breakdown_tables
from vqbench.results.breakdowns import compute_breakdowns, compute_slot_effects
from vqbench.results.results import Results
from vqbench.results.score_table import format_csv


def generate_reports(
    results: Results,
    output_directory: Path,
    staging_directory: Path,
    audio_provider: AudioProvider | None,
) -> list[str]:
    """Write the reports for `output_directory` to `staging_directory`.

    Without `audio_provider`, only the examples that are already stored are shown. Returns the
    filenames of all examples, new or stored.
    """
    breakdowns, slot_effects = compute_breakdowns(results), compute_slot_effects(results)
    tables = build_breakdown_tables(results, breakdowns, slot_effects)
    plots = plan_figures(results, slot_effects)
    examples = choose_examples(results, output_directory, audio_provider)
    one_column, figure_stems = uses_single_column_layout(results), [plot.stem for plot in plots]
    contents_by_filename = {
        "leaderboard.csv": format_csv(results.leaderboard),
        "leaderboard.md": markdown.format_leaderboard(results),
        "leaderboard.tex": latex_tables.format_leaderboard(results, one_column=one_column),
        "protocol.tex": latex.format_protocol_paragraph(results),
        "references.bib": latex.format_bibliography(results),
        "report.tex": latex.format_document(results, figure_stems, one_column=one_column),
        "breakdowns.csv": format_csv(breakdowns),
        "slots.csv": format_csv(slot_effects),
        "breakdowns.md": markdown.format_breakdowns(results, tables),
        "index.html": render_page(results, tables, plots, examples),
    }
    for name, text in contents_by_filename.items():
        write_text(staging_directory / name, text)
    for plot in plots:
        plot.write(staging_directory)
    clips = [clip for example in examples for clip in example.clips]
    for clip in clips:
        clip.write(staging_directory)
    return [name for clip in clips for name in clip.names]
