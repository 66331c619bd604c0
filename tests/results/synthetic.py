"""Synthetic results with known means, for the tests of results and reports."""

from dataclasses import asdict
from itertools import product

import numpy as np
import pandas as pd

from vqbench.components.kinds import SLOTS
from vqbench.conditions import Condition
from vqbench.files import derive_seed
from vqbench.results.results import Results

BASELINES = {"mixture": 0, "ideal-mask": 13}


def make_results(
    means=None,
    *,
    pairs=4,
    mixtures=3,
    ssrs=(0,),
    conditions=None,
    scenarios=("dependent",),
    scores=("si_sdri", "pesq"),
    train_seeds=(None,),
    seed=0,
    key="first",
    settings=None,
    noise=False,
    synthesised=False,
    **manifest_entries,
):
    """Return results in which a value is the method's mean plus seeded random effects."""
    means = BASELINES | (means or {"good": 8, "poor": 3})
    conditions = conditions or [Condition(float(ssr_db)) for ssr_db in ssrs]
    if isinstance(pairs, int):
        pairs = [(f"a{index}", f"b{index}") for index in range(pairs)]
    mixture_entries = [
        {"id": "_".join([*group, str(index)]), "speakers": [*group], "seconds": 4.0, "noise": noise}
        for group in pairs
        for index in range(mixtures)
    ]

    def draw_effect(*names):
        return derive_seed(seed, *names) / 16**15 - 0.5

    rows = [
        {"method": method, "scenario": scenario, **asdict(condition)}
        for method, scenario, condition in product(means, scenarios, conditions)
    ]
    records = []
    for row, train_seed, mixture, score in product(rows, train_seeds, mixture_entries, scores):
        speakers = mixture["speakers"][:-1] if noise else mixture["speakers"]
        scored = speakers[:1] if row["scenario"] == "target-dependent" else speakers
        for source, speaker in enumerate(scored, 1):
            signal = [mixture["id"], source, speaker, score]
            value = (
                means[row["method"]] + (row["ssr_db"] or 0) / 10 - 4 * (row["rt60_seconds"] or 0)
            )
            value += 2 * draw_effect(speaker) + 2 * draw_effect(mixture["id"])
            value += draw_effect(row["method"], row["scenario"], row["ssr_db"], *signal)
            if row["method"] not in BASELINES:
                value -= 1 / (row["train_minutes"] or np.inf)
                value += 0 if train_seed is None else draw_effect(row["method"], train_seed)
            records.append(
                row
                | dict(zip(["mixture", "source", "speaker", "score"], signal, strict=True))
                | {"train_seed": train_seed, "value": value, "status": "ok"}
            )
    sexes = {name: "FM"[index % 2] for index, group in enumerate(pairs) for name in group[1:]}
    manifest = {
        "protocol": {"fingerprint": "f00d", "rate": 8000, "seed": seed, "pairs": pairs}
        | {"mixtures": mixtures, "max_seconds": 4, "noise": "hum" if noise else None},
        "corpus": {
            "name": "voices",
            "synthesised": synthesised,
            "credit": "Made up.",
            "citation": "@misc{voices, title={Voices}, author={The voices project}, year={2020}}",
            "speakers": {group[0]: "F" for group in pairs} | sexes,
        },
        "mixtures": mixture_entries,
        "methods": {name: make_method_entry(name, key, settings or {}) for name in means},
        "scores": {
            score: {"score": score, "settings": {}, "higher_is_better": True, "citations": []}
            for score in scores
        },
        "rank_by": scores[0],
        "timings": [
            row | {"train_seconds": 1.5, "real_time_factor": 10 ** (3 * draw_effect(name) - 1.5)}
            for row in rows
            for name in [row["method"]]
        ],
        "skipped": [],
        "notes": [],
        "versions": {"vqbench": "0.1.0"},
        "hardware": {"cores": 2},
    }
    experiment = {"method": sorted(means), "ssr": list(ssrs), "out": None}
    return Results(pd.DataFrame(records), manifest | manifest_entries, experiment)


def make_method_entry(name, key, settings):
    is_baseline = name in BASELINES
    family, _, size = name.removesuffix("]").partition("[codebook_size=")
    slots = family.split("/")
    citation = "@misc{vq, title={VQ}, author={A project}, year={1980}}"
    return {
        "slots": dict(zip(SLOTS, slots, strict=True)) if len(slots) == len(SLOTS) else {},
        "family": family,
        "swept": {"codebook_size": int(size)} if size else {},
        "codebook_size": None if is_baseline else int(size or 64),
        "oracle": name.startswith("ideal"),
        "baseline": is_baseline,
        "citations": [] if is_baseline else [citation],
        "settings": {} if is_baseline else settings,
        "key": "fixed" if is_baseline else key,
    }


def replace_scores(results, scores):
    return Results(scores, results.manifest, results.experiment)


def remove_values(results, status, **column_values):
    """Return `results` with `status` and no value in the rows that have `column_values`."""
    scores = results.scores.copy()
    is_match = np.all([scores[name] == value for name, value in column_values.items()], axis=0)
    assert is_match.any()
    scores.loc[is_match, ["value", "status"]] = [np.nan, status]
    return replace_scores(results, scores)


def generate_tones(mixture_id, condition, scenario, method):
    """An AudioProvider: one second of four tones, with amplitudes that clip unless scaled."""
    frequencies_hz = (
        np.array([[300], [900], [1500], [2100]]) + derive_seed(mixture_id, method) % 200
    )
    return 3 * np.sin(2 * np.pi * frequencies_hz * np.arange(8000) / 8000)
