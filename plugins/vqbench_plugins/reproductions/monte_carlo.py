"""Christensen and Mowlaee (2011), figures 1 and 2."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

import vqbench
from vqbench import Array, Claim, Range
from vqbench_plugins.reproductions.simulation import simulate_trials

Point = tuple[int, int]  # samples, SNR in dB
SNR_SWEEP = [(50, snr_db) for snr_db in (-30, -20, -15, -10, -5, 0, 5, 10, 15, 20, 30)]
LENGTH_SWEEP = [(samples, 0) for samples in (2, 5, 10, 20, 50, 100, 200, 500, 1000)]
LABELS = {"ls": "least squares", "fisher": "Fisher", "abs": "analysis by synthesis"}


@dataclass(frozen=True)
class FisherMonteCarlo:
    """How often LS, the Fisher metric and analysis by synthesis select the true entry."""

    trials: Annotated[int, Range(2, 1_000_000)] = 5000  # per point of a sweep
    seed: Annotated[int, Range(0)] = 0

    def conclude(self, results: None, output_directory: Path) -> list[Claim]:
        import pandas as pd

        is_correct, seconds = {}, {}
        for point in dict.fromkeys(SNR_SWEEP + LENGTH_SWEEP):
            is_correct[point], seconds[point] = simulate_trials(*point, self.trials, self.seed)
        table = pd.DataFrame(
            {
                "method": name,
                "samples": point[0],
                "snr_db": point[1],
                "percent_correct": round(100 * is_correct[point][name].mean(), 2),
                "trials": self.trials,
                "search_seconds": round(seconds[point][name].sum(), 4),
                "estimator_seconds": (
                    0.0 if name == "abs" else round(seconds[point]["estimator"].sum(), 4)
                ),
            }
            for name in LABELS
            for point in is_correct
        )
        _draw_accuracy(
            is_correct, SNR_SWEEP, 1, output_directory / "figures" / "christensen-figure-1"
        )
        _draw_accuracy(
            is_correct, LENGTH_SWEEP, 0, output_directory / "figures" / "christensen-figure-2"
        )
        table.to_csv(output_directory / "monte_carlo.csv", index=False)
        return _make_claims(is_correct, seconds[50, 0])


def _make_claims(
    is_correct: dict[Point, dict[str, Array]], seconds: dict[str, Array]
) -> list[Claim]:
    def format_point(point: Point) -> str:
        return f"at N = {point[0]}, {point[1]} dB"

    def estimate_difference(point: Point, first: str, second: str) -> "vqbench.Estimate":
        return vqbench.independent_interval(
            100.0 * is_correct[point][first] - 100.0 * is_correct[point][second]
        )

    def make_limit_claim(statement: str, point: Point, approaches_100: bool) -> Claim:
        name = (min if approaches_100 else max)(
            LABELS, key=lambda name: is_correct[point][name].mean()
        )
        rank = "worst" if approaches_100 else "best"
        measure = f"Percent correct of the {rank}, {name}, {format_point(point)}"
        bounds = (95, np.inf) if approaches_100 else (-np.inf, 5)
        return Claim(
            statement,
            measure,
            vqbench.independent_interval(100.0 * is_correct[point][name]),
            *bounds,
        )

    moderate_points = [
        (samples, snr_db)
        for samples, snr_db in is_correct
        if abs(snr_db) <= 10 and 10 <= samples <= 100
    ]
    smallest_gain_point = min(
        moderate_points, key=lambda point: estimate_difference(point, "fisher", "ls").value
    )
    largest_loss_point = max(
        is_correct, key=lambda point: estimate_difference(point, "abs", "fisher").value
    )
    total_seconds = seconds["fisher"] + seconds["estimator"]
    return [
        Claim(
            "The metric beats least squares from -10 to 10 dB and from N = 10 to 100.",
            f"Its smallest lead, in points, {format_point(smallest_gain_point)}",
            estimate_difference(smallest_gain_point, "fisher", "ls"),
            above=0,
        ),
        Claim(
            "It is very close to analysis by synthesis (taken as within 5 points).",
            f"Its largest loss, in points, {format_point(largest_loss_point)}",
            estimate_difference(largest_loss_point, "abs", "fisher"),
            below=5,
        ),
        make_limit_claim(
            "All methods approach 0% at a very low SNR.", SNR_SWEEP[0], approaches_100=False
        ),
        make_limit_claim(
            "All methods approach 100% at a very high SNR.", SNR_SWEEP[-1], approaches_100=True
        ),
        make_limit_claim(
            "All methods approach 0% for very few samples.", LENGTH_SWEEP[0], approaches_100=False
        ),
        make_limit_claim(
            "All methods approach 100% for very many samples.",
            LENGTH_SWEEP[-1],
            approaches_100=True,
        ),
        Claim(
            "Its search is much faster than analysis by synthesis (taken as under half the time).",
            "The ratio of their times, at N = 50",
            vqbench.independent_interval(seconds["fisher"] / seconds["abs"]),
            below=0.5,
        ),
        Claim(
            "It is faster with its 8192-point FFT counted too.",
            "The ratio of their times, at N = 50",
            vqbench.independent_interval(total_seconds / seconds["abs"]),
            below=1,
        ),
    ]


def _draw_accuracy(
    is_correct: dict[Point, dict[str, Array]], points: list[Point], axis_index: int, path_stem: Path
) -> None:
    x = [point[axis_index] for point in points]
    with vqbench.create_figure(path_stem) as figure:
        axes = figure.subplots()
        for index, (name, label) in enumerate(LABELS.items()):
            percents = [100 * is_correct[point][name].mean() for point in points]
            axes.plot(x, percents, label=label, **vqbench.get_line_style(index))
        if axis_index:
            axes.set(xlabel="SNR (dB)", title="N = 50")
        else:
            axes.set(xscale="log", xlabel="Samples, N", title="SNR = 0 dB")
            axes.set_xticks(x, map(str, x))
        axes.set_ylabel("Correct entries (%)")
        axes.legend(loc="lower right")
