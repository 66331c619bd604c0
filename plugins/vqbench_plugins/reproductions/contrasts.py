"""Means and paired differences of leaderboard rows, and their plots."""

from typing import Any

import vqbench

MethodScenario = tuple[str, str]


def estimate_contrast(
    results: "vqbench.Results", score: str, weights: dict[MethodScenario, float], **filters: Any
) -> "vqbench.Estimate | None":
    """Return `vqbench.mean_interval`, or None if `results` lacks a row or the score."""
    try:
        return vqbench.mean_interval(results, score, weights, **filters)
    except vqbench.InputError:
        return None


def add_legend(axes: Any, **options: Any) -> None:
    """Add a legend unless `axes` has no labelled series, in which case matplotlib would warn."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(**options)


def draw_means(
    axes: Any, series_index: int, label: str, points: dict[Any, "vqbench.Estimate | None"]
) -> None:
    """Plot one series with error bars. `points` maps x to its estimate; None is omitted."""
    estimates = {x: estimate for x, estimate in points.items() if estimate}
    if estimates:
        axes.errorbar(
            list(estimates),
            [estimate.value for estimate in estimates.values()],
            [estimate.high - estimate.value for estimate in estimates.values()],
            label=label,
            elinewidth=0.5,
            capsize=1.5,
            **vqbench.get_line_style(series_index),
        )
