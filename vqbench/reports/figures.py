"""The figures of a report: the ranking score by method, condition, parameter, speed and slot."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, isfinite
from pathlib import Path
from typing import Any

import pandas as pd

from vqbench.files import sanitise_filename, write_text
from vqbench.reports import labels
from vqbench.reports.charts import (
    TEXT_LINE_INCHES,
    Chart,
    DotChart,
    LineChart,
    Point,
    SpeedChart,
    layout_legend,
)
from vqbench.reports.latex import format_figure_float
from vqbench.reports.style import COLUMN_INCHES, INK, create_figure
from vqbench.reports.tables import (
    Ranking,
    RankingEntry,
    RowKind,
    build_rankings,
    format_marked_label,
    format_sweep_title,
    select_sweep,
)
from vqbench.reports.text_content import format_interval_note
from vqbench.results.manifest import get_score_sign
from vqbench.results.results import Results

MAX_LINES = 6
MAX_ROWS, MAX_NARROW_ROWS = 80, 16
_DOT_STYLES: dict[str, dict[str, Any]] = {
    label: {"marker": marker, "color": INK, "markerfacecolor": face}
    for label, marker, face in [
        ("Best or tied", "o", INK),
        ("Worse than the best", "o", "white"),
        ("Oracle", "D", "#b0b0b0"),
        ("Has failures", "x", INK),
        ("", "o", INK),
    ]
}
_CONDITION_AXIS_LABELS = {
    "train_minutes": "Training audio for each model (min)",
    "channel_filter_db": "Channel filter (± dB)",
    "rir": "Impulse responses",
}


@dataclass(frozen=True)
class Plot:
    """A figure that is planned but not yet drawn."""

    stem: str
    """Its path in the results directory, without a suffix."""
    title: str
    caption: str
    chart: Chart
    one_column: bool = False
    """Whether to draw it exactly one column wide, with its title in the LaTeX caption only."""

    def write(self, directory: Path) -> None:
        """Write `<stem>.pdf`, `.png` and `.tex` in `directory`."""
        from matplotlib.transforms import offset_copy

        texts, column_count = layout_legend(self.chart, self.one_column)
        height = self.chart.measure_height(self.one_column)
        width = 3.6 if isinstance(self.chart, DotChart) else 4.6
        if self.one_column:
            legend_lines = ceil(sum(text.count("\n") + 1.3 for text in texts) / column_count)
            width, height = COLUMN_INCHES, height + 0.5 + TEXT_LINE_INCHES * legend_lines
        path = directory / self.stem
        with create_figure(path, width=width, height=height, exact_size=self.one_column) as figure:
            if self.one_column:
                axes = figure.add_subplot()
                position: dict[str, Any] = {"loc": "outside lower center", "columnspacing": 1}
            else:
                axes = figure.add_axes((0, 0, 1, 1))
                axes.set_title(self.title, y=1)
                below_axes = offset_copy(axes.transAxes, figure, y=-30, units="points")
                position = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
                position["bbox_transform"] = below_axes
            if handles := self.chart.draw(axes, self.one_column):
                length = 3 if isinstance(self.chart, LineChart) else 1
                figure.legend(handles, texts, ncols=column_count, handlelength=length, **position)
        caption = f"{self.caption} ({'; '.join(self.title.splitlines())})"
        latex = format_figure_float(path.name, caption, one_column=self.one_column)
        write_text(path.with_name(f"{path.name}.tex"), latex)


def uses_single_column_layout(results: Results) -> bool:
    """Return whether `report --width column` made these results."""
    return bool(results.manifest.get("presentation", {}).get("width") == "column")


def plan_figures(results: Results, slot_effects: pd.DataFrame) -> list[Plot]:
    """Return the figures that `results` have the data for."""
    rankings = build_rankings(results)
    corpus_title, one_column = (
        labels.format_corpus_title(results),
        uses_single_column_layout(results),
    )
    interval_note = format_interval_note(results, "Each bar")
    plots = []
    for scenario in dict.fromkeys(ranking.scenario for ranking in rankings):
        effects = slot_effects[slot_effects["scenario"] == scenario]
        for kind, subtitle, caption, chart in _iterate_charts(results, rankings, scenario, effects):
            stem = f"figures/{sanitise_filename(f'{kind}-{scenario}')}"
            text = caption if isinstance(chart, SpeedChart) else f"{caption} {interval_note}"
            plots.append(Plot(stem, f"{corpus_title}\n{subtitle}", text, chart, one_column))
    if len(swept := labels.find_swept_columns(ranking.condition for ranking in rankings)) > 1:
        scenarios = list(dict.fromkeys(ranking.scenario for ranking in rankings))
        tables = []
        for ranking in rankings:
            names = labels.list_condition_labels(results, ranking.condition, swept)
            if len(scenarios) > 1:
                names.insert(0, labels.format_scenario(results, ranking.scenario))
            tables.append((", ".join(names) or "none", results, ranking))
        if len(scenarios) == 1:
            corpus_title += f"\n{labels.format_scenario(results, scenarios[0])}"
        chart = build_conditions_chart(tables, results.rank_by)
        caption = f"{chart.x_label} in every condition. {interval_note}"
        plots.append(Plot("figures/conditions", corpus_title, caption, chart, one_column))
    return plots


def build_conditions_chart(tables: Sequence[tuple[str, Results, Ranking]], score: str) -> DotChart:
    """Return the leading methods and the baselines in each (category, results, ranking)."""
    series: dict[str, dict[int, Point]] = defaultdict(dict)
    baselines = set()
    for index, (_, results, ranking) in enumerate(tables):
        for entry in _select_complete(ranking, score):
            label = format_marked_label(results, entry.method)
            series[label][index] = _get_point(entry, score)
            if _is_baseline(results, entry):
                baselines.add(label)
    shown = [label for label in series if label not in baselines][:MAX_LINES]
    shown += [label for label in series if label in baselines]
    categories = [category for category, _, _ in tables]
    selected = {label: series[label] for label in shown}
    return DotChart(categories, selected, labels.format_score_axis(score))


def _iterate_charts(
    results: Results, rankings: list[Ranking], scenario: str, effects: pd.DataFrame
) -> Iterator[tuple[str, str, str, Chart]]:
    """Yield the kind, subtitle, caption and chart of each figure of one scenario."""
    key = (scenario, labels.choose_main_condition(results, scenario))
    main = next(ranking for ranking in rankings if (ranking.scenario, ranking.condition) == key)
    name = labels.format_score_axis(results.rank_by)
    max_rows = MAX_NARROW_ROWS if uses_single_column_layout(results) else MAX_ROWS
    if (ranking_chart := _build_ranking_chart(results, main, max_rows)).categories:
        is_partial = sum(entry.kind == RowKind.RANKED for entry in main.entries) > max_rows
        scope = f", for the first {max_rows} ranked methods" if is_partial else ""
        yield "leaderboard", main.title, f"{name} by method{scope}.", ranking_chart
    for column in results.condition_columns:
        sweep = select_sweep(results, rankings, scenario, column)
        if len(sweep) > 1 and (series := _collect_condition_series(results, main, sweep, column)):
            axis = labels.get_condition_axis(results, column)
            x_label = _CONDITION_AXIS_LABELS.get(column, f"{axis.name} ({axis.unit})")
            kind = "learning-curve" if column == "train_minutes" else axis.key
            quantity = "the amount of training audio" if column == "train_minutes" else axis.name
            subtitle = format_sweep_title(results, main, column)
            yield kind, subtitle, f"{name} against {quantity}.", LineChart(series, x_label, name)
    for parameter, series in _collect_parameter_series(results, main).items():
        chart = LineChart(series, parameter.replace("_", " ").capitalize(), name)
        yield f"sweep-{parameter}", main.title, f"{name} against {parameter}.", chart
    machines = _group_by_machine(results, main)
    for number, (machine, entries) in enumerate(machines.items(), 1):
        caption = f"{name} against speed. The named methods are those that no faster one beats."
        subtitle = f"{main.title}\nTimed on {machine}" if machine else main.title
        kind = "speed" if number == 1 else f"speed-{number}"
        yield kind, subtitle, caption, _build_speed_chart(results, entries)
    if records := effects.head(max_rows).to_dict("records"):
        categories = [f"{r['slot']}: {r['choice']} instead of {r['instead_of']}" for r in records]
        points = dict(enumerate(Point(r["value"], r["high"] - r["value"]) for r in records))
        caption = f"The change in {name} when one slot alone is changed."
        slot_chart = DotChart(categories, {"": points}, f"Change in {name}", _DOT_STYLES)
        yield "slots", labels.format_scenario(results, scenario), caption, slot_chart


def _get_point(entry: RankingEntry, score: str) -> Point:
    return Point(entry.cells[score].value, entry.cells[score].margin)


def _is_baseline(results: Results, entry: RankingEntry) -> bool:
    return bool(results.manifest["methods"][entry.method]["baseline"])


def _select_complete(ranking: Ranking, score: str) -> list[RankingEntry]:
    """Return the entries that have a mean of `score`, and no failure."""
    return [e for e in ranking.entries if isfinite(e.cells[score].value) and not e.record["failed"]]


def _build_ranking_chart(results: Results, ranking: Ranking, max_rows: int) -> DotChart:
    categories: list[str] = []
    series: dict[str, dict[int, Point]] = defaultdict(dict)
    for index, entry in enumerate(ranking.entries):
        point, label = (
            _get_point(entry, results.rank_by),
            format_marked_label(results, entry.method),
        )
        if not isfinite(point.value) or (entry.kind == RowKind.RANKED and index >= max_rows):
            continue
        if entry.kind == RowKind.RANKED:
            style = "Best or tied" if entry.is_tied else "Worse than the best"
        elif entry.kind == RowKind.ORACLE:
            style = "Oracle"
        else:
            style, label = "Has failures", f"{label} ({entry.record['failed']} failed)"
        series[style][len(categories)] = point
        categories.append(label)
    return DotChart(categories, series, labels.format_score_axis(results.rank_by), _DOT_STYLES)


def _collect_condition_series(
    results: Results, main: Ranking, sweep: list[Ranking], column: str
) -> dict[str, dict[float | str, Point]]:
    """Return the points of the leading methods and the baselines, by the value of `column`."""
    complete = _select_complete(main, results.rank_by)
    shown = [entry for entry in complete if not _is_baseline(results, entry)][:MAX_LINES]
    shown += [entry for entry in complete if _is_baseline(results, entry)]
    points: dict[str, dict[float | str, Point]] = {entry.method: {} for entry in shown}
    for ranking in sweep:
        value = getattr(ranking.condition, column)
        for entry in _select_complete(ranking, results.rank_by):
            if entry.method in points:
                x = "none" if value is None else value
                points[entry.method][x] = _get_point(entry, results.rank_by)
    return {format_marked_label(results, method): line for method, line in points.items()}


def _collect_parameter_series(
    results: Results, ranking: Ranking
) -> dict[str, dict[str, dict[float | str, Point]]]:
    """Return {parameter: {line label: {parameter value: point}}}, with the best lines first."""
    lines: dict[tuple[str, str], dict[float | str, Point]] = defaultdict(dict)
    for entry in _select_complete(ranking, results.rank_by):
        method = results.manifest["methods"][entry.method]
        for parameter, value in method["swept"].items():
            fixed = ",".join(f"{k}={v}" for k, v in method["swept"].items() if k != parameter)
            label = f"{method['family']}[{fixed}]".removesuffix("[]")
            if method["oracle"]:
                label += " (oracle)"
            lines[parameter, label][_parse_axis_value(value)] = _get_point(entry, results.rank_by)
    series: dict[str, dict[str, dict[float | str, Point]]] = defaultdict(dict)
    for (parameter, label), points in lines.items():
        if len(points) > 1 and len(series[parameter]) < MAX_LINES + 2:
            series[parameter][label] = points
    return series


def _parse_axis_value(value: object) -> float | str:
    """Return a parameter's value as a finite number, or else as text."""
    try:
        return number if isfinite(number := float(str(value))) else str(value)
    except ValueError:
        return str(value)


def _group_by_machine(results: Results, ranking: Ranking) -> dict[str, list[RankingEntry]]:
    """Group the timed methods, so that no figure compares times from two machines."""
    groups = defaultdict(list)
    for entry in _select_complete(ranking, results.rank_by):
        if entry.record["real_time_factor"] > 0 and not _is_baseline(results, entry):
            groups[entry.record.get("machine", "")].append(entry)
    return groups


def _build_speed_chart(results: Results, entries: list[RankingEntry]) -> SpeedChart:
    sign, best_value = get_score_sign(results.manifest, results.rank_by), float("-inf")
    pareto_front, groups = {}, defaultdict(list)
    for entry in sorted(entries, key=lambda e: (e.record["real_time_factor"], e.method)):
        point = (entry.record["real_time_factor"], entry.cells[results.rank_by].value)
        if entry.record["oracle"]:
            groups["Oracles"].append(point)
        elif sign * point[1] > best_value:
            pareto_front[entry.label], best_value = point, sign * point[1]
        else:
            groups["Other methods"].append(point)
    y_label = labels.format_score_axis(results.rank_by)
    return SpeedChart(dict(reversed(pareto_front.items())), groups, y_label)
