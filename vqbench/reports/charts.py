"""The kinds of chart that the reports draw: dots by category, lines, and a speed trade-off."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vqbench.reports.labels import wrap_name
from vqbench.reports.style import GREY, INK, MARKERS, get_line_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TEXT_LINE_INCHES = 0.125
_NARROW_LABEL_LENGTH, _NARROW_LEGEND_LENGTH = 24, 44


class Point(NamedTuple):
    """A mean, and the half-width of its 95% interval."""

    value: float
    margin: float


@dataclass(frozen=True)
class DotChart:
    """One labelled row for each category, with a dot and an interval for each series."""

    categories: list[str]
    series: dict[str, dict[int, Point]]
    """Legend label -> index of the category -> point."""
    x_label: str
    styles: Mapping[str, dict[str, Any]] | None = None
    """Marker keywords by series, if each category has one series. Otherwise the dots are offset."""

    def measure_height(self, narrow: bool) -> float:
        """Return the height of the axes, in inches."""
        return TEXT_LINE_INCHES * (sum(self._measure_rows(narrow)) + 1)

    def list_legend_labels(self) -> list[str]:
        return [label for label in self.series if label]

    def draw(self, axes: "Axes", narrow: bool) -> list[Any]:
        """Draw the chart, and return the legend's handles."""
        heights = np.array(self._measure_rows(narrow))
        centres = np.cumsum(heights) - heights / 2
        handles = []
        for index, (label, points) in enumerate(self.series.items()):
            y = centres[list(points)]
            if self.styles:
                style = self.styles[label]
            else:
                style = get_line_style(index)
                y = y + 0.45 * (index - (len(self.series) - 1) / 2)
            values, margins = np.array(list(points.values())).T
            axes.hlines(y, values - margins, values + margins, style["color"], linewidth=0.8)
            style = {**style, "linestyle": "none", "markeredgewidth": 0.8}
            (line,) = axes.plot(values, y, **style)
            if label:
                handles.append(line)
        if not self.styles:
            axes.grid(axis="y", visible=False)
            for boundary in np.cumsum(heights)[:-1]:
                axes.axhline(boundary, color=GREY, linewidth=0.4)
        axes.set_yticks(centres, self._wrap_categories(narrow), fontsize=7.5 if narrow else 7)
        axes.set(ylim=(heights.sum() + 0.5, -0.5), xlabel=self.x_label)
        axes.tick_params(axis="y", length=0)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.spines["left"].set_visible(False)
        return handles

    def _wrap_categories(self, narrow: bool) -> list[str]:
        length = _NARROW_LABEL_LENGTH if narrow else 200 if self.styles else 40
        return ["\n".join(wrap_name(category, length)) for category in self.categories]

    def _measure_rows(self, narrow: bool) -> list[float]:
        """Return each row's height, in lines of text."""
        dot_height = 0 if self.styles else 0.45 * len(self.series) + 0.3
        line_counts = [text.count("\n") + 1 for text in self._wrap_categories(narrow)]
        return [max(line_count, dot_height) + 0.3 for line_count in line_counts]


@dataclass(frozen=True)
class LineChart:
    """One line for each series, against a numeric or categorical axis."""

    series: dict[str, dict[float | str, Point]]
    x_label: str
    y_label: str

    def measure_height(self, narrow: bool) -> float:
        return 1.9 if narrow else 2.7

    def list_legend_labels(self) -> list[str]:
        return list(self.series)

    def draw(self, axes: "Axes", narrow: bool) -> list[Any]:
        ticks = list(dict.fromkeys(x for points in self.series.values() for x in points))
        numbers = sorted(tick for tick in ticks if not isinstance(tick, str))
        ticks = [*(tick for tick in ticks if isinstance(tick, str)), *numbers]
        if len(numbers) < len(ticks):
            positions = np.arange(len(ticks), dtype=float)
        elif numbers[0] > 0 and numbers[-1] >= 8 * numbers[0]:
            positions = np.log2(numbers)
        else:
            positions = np.array(numbers)
        handles = []
        for index, points in enumerate(self.series.values()):
            present = [position for position, tick in enumerate(ticks) if tick in points]
            # A small horizontal offset keeps the intervals of different lines apart.
            x = positions[present] + 0.006 * np.ptp(positions) * (
                index - (len(self.series) - 1) / 2
            )
            values, margins = np.array([points[ticks[position]] for position in present]).T
            style = get_line_style(index)
            axes.vlines(x, values - margins, values + margins, style["color"], linewidth=0.6)
            handles += axes.plot(x, values, **style)
        texts = [tick if isinstance(tick, str) else f"{tick:g}" for tick in ticks]
        step = 1 + len(numbers) // (9 if narrow else 14)
        axes.set_xticks(positions[::step], texts[::step])
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        return handles


@dataclass(frozen=True)
class SpeedChart:
    """A score against the real-time factor. Each point is (real-time factor, mean)."""

    pareto_front: dict[str, tuple[float, float]]
    """The methods that no faster method beats, by label, from the best to the fastest."""
    groups: dict[str, list[tuple[float, float]]]
    """The other points, by legend label."""
    y_label: str

    def measure_height(self, narrow: bool) -> float:
        return 1.9 if narrow else 2.7

    def list_legend_labels(self) -> list[str]:
        return [*self.pareto_front, *self.groups]

    def draw(self, axes: "Axes", narrow: bool) -> list[Any]:
        from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

        front = list(self.pareto_front.values())
        axes.step(*np.reshape(front[::-1], (-1, 2)).T, where="post", color=GREY, linewidth=0.8)
        handles = []
        for index, point in enumerate(front):
            face = "white" if index // len(MARKERS) % 2 else INK
            marker = MARKERS[index % len(MARKERS)]
            handles += axes.plot(*point, marker, color=INK, mfc=face, markersize=6, zorder=3)
        for marker, points in zip(".+", self.groups.values(), strict=False):
            handles += axes.plot(*np.transpose(points), marker, color=GREY, markersize=6)
        factors = [x for points in [front, *self.groups.values()] for x, _ in points]
        axes.set(xscale="log", xlim=(min(factors) / 1.8, max(factors) * 1.8), ylabel=self.y_label)
        axes.set_xlabel("Real-time factor")
        has_room = max(factors) < (20 if narrow else 100) * min(factors)
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if has_room else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        return handles


Chart = DotChart | LineChart | SpeedChart


def layout_legend(chart: Chart, narrow: bool) -> tuple[list[str], int]:
    """Return the legend's labels, wrapped for a narrow figure, and its number of columns."""
    texts = chart.list_legend_labels()
    longest = max(map(len, texts), default=0)
    column_count = 2 if longest <= (20 if narrow else 32) else 1
    if narrow:
        texts = ["\n".join(wrap_name(text, _NARROW_LEGEND_LENGTH)) for text in texts]
    return texts, column_count
