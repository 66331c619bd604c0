"""Christensen and Mowlaee (2011), figure 3: the target's PESQ against SSR."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import vqbench
from vqbench import Claim
from vqbench_plugins.reproductions.contrasts import add_legend, draw_means, estimate_contrast

PROPOSED_METHOD, LEAST_SQUARES_METHOD = "sinusoidal-fisher", "sinusoidal-ls"
REFERENCE_METHODS = ("stft-vq", "max-vq", "wiener")


@dataclass(frozen=True)
class Christensen2011:
    """Sinusoidal VQ under the Fisher metric, against STFT VQ, Max-VQ and a Wiener filter."""

    experiment: ClassVar = Path(__file__).with_suffix(".toml")

    def lacks(self, manifest: dict[str, Any]) -> str | None:
        if "pesq" not in manifest["scores"]:
            return "the score pesq (which needs the extra `pesq`)"
        return None if PROPOSED_METHOD in manifest["methods"] else f"a row named {PROPOSED_METHOD}"

    def conclude(self, results: "vqbench.Results", output_directory: Path) -> list[Claim]:
        scenario = results.leaderboard["scenario"].min()
        ssrs_db = sorted(set(results.leaderboard["ssr_db"]))

        def estimate_pesq(
            weights: dict[str, float], ssr_db: float | None
        ) -> "vqbench.Estimate | None":
            rows = {(method, scenario): weight for method, weight in weights.items()}
            return estimate_contrast(results, "pesq", rows, ssr_db=ssr_db, source=1)

        def make_claim(statement: str, reference_method: str, ssr_db: float | None = None) -> Claim:
            measure = f"Target's PESQ, {PROPOSED_METHOD} less {reference_method}"
            return Claim(
                statement,
                measure,
                estimate_pesq({PROPOSED_METHOD: 1, reference_method: -1}, ssr_db),
                above=0,
            )

        curves = {
            method: {ssr_db: estimate_pesq({method: 1}, ssr_db) for ssr_db in ssrs_db}
            for method in (PROPOSED_METHOD, LEAST_SQUARES_METHOD, *REFERENCE_METHODS, "mixture")
        }
        with vqbench.create_figure(output_directory / "figures" / "christensen-figure-3") as figure:
            axes = figure.subplots()
            for index, (method, points) in enumerate(curves.items()):
                draw_means(axes, index, method, points)
            axes.set(xlabel="SSR (dB)", ylabel="PESQ of the target (MOS-LQO)", xticks=ssrs_db)
            axes.set_title(vqbench.format_corpus_title(results))
            add_legend(axes, loc="upper left")

        claims = [
            make_claim(f"Over all SSRs, the proposed method beats {name}.", name)
            for name in REFERENCE_METHODS
        ]
        for ssr_db in ssrs_db:
            means = {
                name: mean.value for name in REFERENCE_METHODS if (mean := curves[name][ssr_db])
            }
            best_reference = max(means, key=means.__getitem__, default=REFERENCE_METHODS[0])
            claims.append(
                make_claim(f"It has the highest score at {ssr_db:g} dB.", best_reference, ssr_db)
            )
        return [
            *claims,
            make_claim("It gives good quality (taken as better than the mixture's).", "mixture"),
            make_claim(
                "The metric helps in separation (implied: the paper omits this).",
                LEAST_SQUARES_METHOD,
            ),
        ]
