"""`index.html`: one page that works offline, from the file system."""

import json
import re
from math import isfinite
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vqbench.components.kinds import SLOTS
from vqbench.reports import labels, text_content
from vqbench.reports.audio_examples import Clip, Example
from vqbench.reports.figures import Plot
from vqbench.reports.protocol_text import format_protocol
from vqbench.reports.tables import Table, build_rankings, choose_decimal_places, format_p_value
from vqbench.results.ownership import stage_files
from vqbench.results.results import Results
from vqbench.results.row_key import RowKey

PAGE = "index.html"
CLAIMS = "claims.json"
"""A reproduction's `name`, its `claims`, and the `files` that it wrote."""
SITE_LINKS = "site.json"
"""The links from a page to the site's `index`, and to the `prev` and `next` pages."""
DOWNLOADS = (
    "leaderboard.csv",
    "scores.csv",
    "leaderboard.md",
    "leaderboard.tex",
    "protocol.tex",
    "references.bib",
    "experiment.toml",
    "manifest.json",
)
_PARAMETERS = re.compile(r"\[.*?\]+")  # page.js removes them with the same expression


def render_template(name: str, **variables: Any) -> str:
    """Render the template `name` of `templates/`. Every variable is escaped as HTML."""
    environment = Environment(
        loader=PackageLoader("vqbench.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["finite"] = isfinite
    environment.tests["image"] = lambda path: path.endswith((".png", ".pdf"))
    return environment.get_template(name).render(variables)


def render_page(
    results: Results, tables: list[Table], plots: list[Plot], examples: list[Example]
) -> str:
    """Return the page of `results`, with its breakdown tables, figures and audio examples."""
    reproduction = read_attachment(results.directory, CLAIMS)
    rankings, main_condition = build_rankings(results), labels.choose_main_condition(results)
    return render_template(
        PAGE,
        title=format_page_title(results, reproduction),
        description=describe_results(results),
        site=read_attachment(results.directory, SITE_LINKS),
        reproduction=reproduction,
        download_names=["claims.md", *DOWNLOADS] if reproduction else DOWNLOADS,
        results=results,
        manifest=results.manifest,
        protocol=format_protocol(results),
        rankings=rankings,
        main_ranking=next(ranking for ranking in rankings if ranking.condition == main_condition),
        slot_choices=_list_slot_choices(results),
        tables=tables,
        plots=plots,
        examples=examples,
        clip_labels=_label_clips(results, examples),
        labels=labels,
        text_content=text_content,
        format_bar_style=_format_bar_style,
        format_clip_score=_format_clip_score,
        format_p_value=format_p_value,
    )


def write_claims_page(directory: Path) -> None:
    """Write the page of a reproduction that has claims in `directory`, but no scores."""
    reproduction = read_attachment(directory, CLAIMS)
    page = render_template(
        "claims.html",
        title=format_page_title(None, reproduction),
        site=read_attachment(directory, SITE_LINKS),
        reproduction=reproduction,
    )
    with stage_files(directory) as staging_directory:
        (staging_directory / PAGE).write_text(page, encoding="utf-8")


def read_attachment(directory: Path | None, name: str) -> Any:
    """Return the content of the JSON file `name` in `directory`, or None if there is none."""
    if directory is None or not (directory / name).is_file():
        return None
    return json.loads((directory / name).read_bytes())


def format_page_title(results: Results | None, reproduction: dict[str, Any] | None) -> str:
    """Return the experiment's title, or else a reproduction's name, followed by the corpus."""
    parts = [labels.format_corpus_title(results)] if results else []
    if reproduction and not (results and results.manifest.get("title")):
        parts.insert(0, f"Reproduction of {reproduction['name']}")
    return ": ".join(parts)


def describe_results(results: Results) -> str:
    """Return the size of the experiment, in one line."""
    manifest = results.manifest
    parts = [
        labels.format_count(len(manifest["methods"]), "method"),
        labels.format_count(len(manifest["mixtures"]), "mixture"),
        f"{manifest['protocol']['rate'] / 1000:g} kHz",
        f"seed {manifest['protocol']['seed']}",
    ]
    return " · ".join(parts)


def _list_slot_choices(results: Results) -> dict[str, list[str]]:
    """Return the components in each slot that has several, without their parameters."""
    choices = {
        slot: sorted({_PARAMETERS.sub("", spec) for spec in results.leaderboard[slot]} - {""})
        for slot in SLOTS
    }
    return {slot: names for slot, names in choices.items() if len(names) > 1}


def _label_clips(results: Results, examples: list[Example]) -> dict[tuple[str, str], str]:
    """Return a unique label for each (method, scenario) that has audio, in ranking order."""
    clips = [clip for example in examples for clip in example.clips[1:]]
    has_several_scenarios = len({clip.scenario for clip in clips}) > 1
    return {
        (clip.method, clip.scenario): labels.get_method_label(results, clip.method)
        + (f" ({clip.scenario})" if has_several_scenarios else "")
        for clip in clips
    }


def _format_bar_style(results: Results, value: float) -> str:
    """Return the CSS of a bar from 0 to `value`, on an axis that spans all ranking scores."""
    values = results.leaderboard[results.rank_by]
    low, high = min(values.min(), 0), max(values.max(), 0)
    percent_per_unit = 100 / (high - low or 1)
    left, right = min(value, 0) - low, high - max(value, 0)
    return f"left:{left * percent_per_unit:.1f}%;right:{right * percent_per_unit:.1f}%"


def _format_clip_score(results: Results, example: Example, clip: Clip, source: int) -> str:
    """Return the ranking score of one estimate, or "" if it has none. `source` counts from 1."""
    if source not in results.sources:
        return ""
    score = results.rank_by
    values, _ = results.get_samples(RowKey(clip.method, clip.scenario, example.condition), score)
    value = values[0, results.manifest["mixtures"].index(example.mixture), source - 1]
    if not isfinite(value):
        return ""
    return f"{labels.format_score_name(score)} {value:z.{choose_decimal_places(results, score)}f}"
