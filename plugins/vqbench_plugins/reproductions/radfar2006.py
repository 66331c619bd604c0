"""Radfar, Dansereau and Sayadiyan (2006): figures 4 and 5, and a sweep of the codebook size."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import vqbench
from vqbench import Claim
from vqbench_plugins.reproductions.contrasts import (
    MethodScenario,
    add_legend,
    draw_means,
    estimate_contrast,
)

LOG_SPECTRUM, PITCH_ENVELOPE, MLT = "radfar-log-spectrum", "radfar-pitch-envelope", "radfar-mlt"
TRACKED_PITCH = "pitch-envelope-blind"
LABELS = {LOG_SPECTRUM: "log spectrum", PITCH_ENVELOPE: "pitch-envelope (true pitch)", MLT: "MLT"}
DEPENDENT, INDEPENDENT = "dependent", "independent"


@dataclass(frozen=True)
class Radfar2006:
    """Log spectrum, pitch-envelope and MLT, for known and for unknown speakers."""

    experiment: ClassVar = Path(__file__).with_suffix(".toml")

    def lacks(self, manifest: dict[str, Any]) -> str | None:
        if "snr" not in manifest["scores"]:
            return "the score snr"
        families = {metadata["family"] for metadata in manifest["methods"].values()}
        return None if families & set(LABELS) else f"a row named {' or '.join(LABELS)}"

    def conclude(self, results: "vqbench.Results", output_directory: Path) -> list[Claim]:
        sweeps = {
            family: dict(sorted(
                (metadata["swept"]["codebook_size"], name)
                for name, metadata in results.manifest["methods"].items()
                if metadata["family"] == family and "codebook_size" in metadata["swept"]
            ))
            for family in LABELS
        }  # fmt: skip
        for figure_number, scenario in ((4, DEPENDENT), (5, INDEPENDENT)):
            _draw_bars(
                results, scenario, output_directory / "figures" / f"radfar-figure-{figure_number}"
            )
        if sweeps[MLT]:
            _draw_sweep(results, sweeps, output_directory / "figures" / "radfar-codebook-size")
        return _make_ranking_claims(results) + _make_codebook_size_claims(results, sweeps)


def _make_ranking_claims(results: "vqbench.Results") -> list[Claim]:
    def make_claim(
        statement: str,
        first: MethodScenario,
        second: MethodScenario,
        above: float = 0,
        below: float = np.inf,
        score: str = "snr",
    ) -> Claim:
        label = score.upper().replace("_", "-")
        if first[0] == second[0]:
            measure = f"{label} of {first[0]}, {first[1]} less {second[1]} (dB)"
        else:
            measure = f"{label} of {first[0]} less {second[0]}, {first[1]} (dB)"
        return Claim(
            statement,
            measure,
            estimate_contrast(results, score, {first: 1, second: -1}),
            above,
            below,
        )

    return [
        make_claim(
            "For known speakers the log spectrum beats pitch-envelope.",
            (LOG_SPECTRUM, DEPENDENT),
            (PITCH_ENVELOPE, DEPENDENT),
        ),
        make_claim(
            "For known speakers the log spectrum beats the MLT.",
            (LOG_SPECTRUM, DEPENDENT),
            (MLT, DEPENDENT),
        ),
        make_claim(
            "For unknown speakers pitch-envelope beats the log spectrum.",
            (PITCH_ENVELOPE, INDEPENDENT),
            (LOG_SPECTRUM, INDEPENDENT),
        ),
        make_claim(
            "For unknown speakers pitch-envelope beats the MLT.",
            (PITCH_ENVELOPE, INDEPENDENT),
            (MLT, INDEPENDENT),
        ),
        make_claim(
            "The log spectrum is worse on unknown speakers.",
            (LOG_SPECTRUM, DEPENDENT),
            (LOG_SPECTRUM, INDEPENDENT),
        ),
        make_claim(
            "It loses 4 dB there (taken as within 1 dB).",
            (LOG_SPECTRUM, DEPENDENT),
            (LOG_SPECTRUM, INDEPENDENT),
            3,
            5,
        ),
        make_claim(
            "Pitch-envelope loses nothing there (taken as under 1 dB).",
            (PITCH_ENVELOPE, DEPENDENT),
            (PITCH_ENVELOPE, INDEPENDENT),
            -np.inf,
            1,
        ),
        # SNR rewards a quieter output, and only the tracked-pitch method has soft masks.
        make_claim(
            "It keeps its lead with pitch tracked from the mixture.",
            (TRACKED_PITCH, INDEPENDENT),
            (LOG_SPECTRUM, INDEPENDENT),
            score="si_sdr",
        ),
    ]


def _make_codebook_size_claims(
    results: "vqbench.Results", sweeps: dict[str, dict[int, str]]
) -> list[Claim]:
    sizes: list[int] = list(sweeps[MLT])

    def estimate_snr(*terms: tuple[float, str, int]) -> "vqbench.Estimate | None":
        """Estimate the sum of (weight, family, index into `sizes`) terms."""
        if len(sizes) < 2 or any(list(sweeps[family]) != sizes for _, family, _ in terms):
            return None
        rows = {
            (sweeps[family][sizes[size_index]], DEPENDENT): weight
            for weight, family, size_index in terms
        }
        return estimate_contrast(results, "snr", rows)

    smallest, second_largest, largest = (
        (sizes[0], *sizes[-2:]) if len(sizes) > 1 else ("smallest", "second largest", "largest")
    )
    step = f"from K = {second_largest} to {largest} (dB)"
    return [
        Claim(
            "The MLT needs a much larger codebook for the same SNR.",
            f"SNR of {LOG_SPECTRUM} at K = {smallest} less {MLT} at K = {largest} (dB)",
            estimate_snr((1, LOG_SPECTRUM, 0), (-1, MLT, -1)),
            above=0,
        ),
        Claim(
            "The MLT keeps improving with K.",
            f"Its gain in SNR {step}",
            estimate_snr((1, MLT, -1), (-1, MLT, -2)),
            above=0,
        ),
        Claim(
            "The log spectrum levels off (taken as under 0.25 dB).",
            f"Its gain in SNR {step}",
            estimate_snr((1, LOG_SPECTRUM, -1), (-1, LOG_SPECTRUM, -2)),
            below=0.25,
        ),
        Claim(
            "So the MLT catches up.",
            f"The MLT's gain less the log spectrum's, {step}",
            estimate_snr(
                (1, MLT, -1), (-1, MLT, -2), (-1, LOG_SPECTRUM, -1), (1, LOG_SPECTRUM, -2)
            ),
            above=0,
        ),
    ]


def _draw_bars(results: "vqbench.Results", scenario: str, path_stem: Path) -> None:
    """Draw one group of bars per speaker pair; the paper has one per mixture."""
    pairs = {
        mixture["id"]: "\n+ ".join(mixture["speakers"]) for mixture in results.manifest["mixtures"]
    }
    rows = results.scores.query("score == 'snr' and scenario == @scenario")
    rows = rows[rows["method"].isin(list(LABELS))]
    if rows.empty:
        return
    means = rows.assign(pair=rows["mixture"].map(pairs)).pivot_table(
        "value", ["source", "pair"], "method"
    )
    with vqbench.create_figure(path_stem, width=6, height=4) as figure:
        panels = figure.subplots(2, 1, sharex=True, sharey=True)
        for axes, (source, table) in zip(panels, means.groupby("source"), strict=False):
            for method_index, (method, grey_level) in enumerate(
                zip(LABELS, ("0.15", "0.6", "1"), strict=True)
            ):
                if method in table:
                    x = np.arange(len(table)) + 0.26 * (method_index - 1)
                    axes.bar(
                        x,
                        table[method],
                        0.26,
                        color=grey_level,
                        edgecolor="k",
                        label=LABELS[method],
                    )
            axes.set_xticks(range(len(table)), table.index.get_level_values(1))
            axes.set_ylabel(f"SNR of source {source} (dB)")
            axes.grid(axis="x", visible=False)
        panels[0].set_title(f"Speaker-{scenario}: {vqbench.format_corpus_title(results)}")
        panels[0].legend(loc="upper center", bbox_to_anchor=(0.5, -1.38), ncols=3)


def _draw_sweep(
    results: "vqbench.Results", sweeps: dict[str, dict[int, str]], path_stem: Path
) -> None:
    with vqbench.create_figure(path_stem) as figure:
        axes = figure.subplots()
        for index, (family, names) in enumerate(sweeps.items()):
            points = {
                size: estimate_contrast(results, "snr", {(name, DEPENDENT): 1})
                for size, name in names.items()
            }
            draw_means(axes, index, LABELS[family], points)
        axes.set_xscale("log", base=2)
        axes.set_xticks(list(sweeps[MLT]), map(str, sweeps[MLT]))
        axes.set(xlabel="Codebook size", ylabel="SNR (dB)")
        axes.set_title(f"Speaker-dependent: {vqbench.format_corpus_title(results)}")
        add_legend(axes, loc="upper center", bbox_to_anchor=(0.5, -0.16), ncols=3)
