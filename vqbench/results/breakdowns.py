"""The ranking score for subsets of the signals, and the effect of each slot's choice."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from vqbench.arrays import Array
from vqbench.components.kinds import SLOTS
from vqbench.results.estimation import compute_totals, estimate_means, holm
from vqbench.results.leaderboard import find_missing_values
from vqbench.results.manifest import classify_sexes, get_score_sign, get_speakers
from vqbench.results.results import Results
from vqbench.results.sampling_units import find_units
from vqbench.results.statistics import mean_interval

_BREAKDOWN_COLUMNS = ["by", "subset", "score", "value", "low", "high", "mixtures", "failed", "unit"]
_SLOT_COLUMNS = ["scenario", "slot", "choice", "instead_of", "matches", "score", "value"]
_SLOT_COLUMNS += ["low", "high", "p_value", "units", "unit_name"]


def compute_breakdowns(results: Results) -> pd.DataFrame:
    """Return the columns of `breakdowns.csv`: the ranking score of each row, for each subset.

    `by` is `sex`, `source`, `speaker` or `pair`. Each subset has its own sampling `unit`.
    """
    score, mixtures = results.rank_by, results.manifest["mixtures"]
    keys = pd.DataFrame([row._asdict() | asdict(row.condition) for row in results.rows])
    keys = keys[["method", "scenario", *results.condition_columns]]
    samples = [results.get_samples(row, score) for row in results.rows]
    values, weights = (np.stack(arrays) for arrays in zip(*samples, strict=True))
    has_failure = _find_failures(results)
    columns: dict[str, list[Any]] = {name: [] for name in _BREAKDOWN_COLUMNS}
    for kind, subset, mask in _iterate_subsets(results):
        indices = np.flatnonzero(mask.any(axis=1))
        units = find_units([mixtures[index] for index in indices])
        totals = compute_totals(values[:, :, indices], weights[:, :, indices] * mask[indices])
        estimates = estimate_means(totals, units)._asdict()
        labels = {"by": kind, "subset": subset, "score": score, "mixtures": len(indices)}
        failure_counts = (has_failure[:, indices] & mask[indices]).any(axis=2).sum(axis=1)
        cells: dict[str, Any] = estimates | labels | {"failed": failure_counts, "unit": units.name}
        for name, column in columns.items():
            column.append(np.broadcast_to(cells[name], len(keys)))
    if not columns["by"]:
        return pd.DataFrame(columns=[*keys, *columns])
    table = keys.iloc[np.tile(np.arange(len(keys)), len(columns["by"]))].reset_index(drop=True)
    table = table.assign(**{name: np.concatenate(column) for name, column in columns.items()})
    return table[table["value"].notna() | (table["failed"] > 0)].reset_index(drop=True)


def _find_failures(results: Results) -> Array:
    """Return (rows, mixtures, sources): True where a method lost its ranking score."""
    missing = find_missing_values(results)
    failures = missing[missing["is_method_fault"] & (missing["score"] == results.rank_by)]
    shape = results.arrays.values.shape
    has_failure = np.zeros((shape[0], *shape[3:]), dtype=bool)
    mixture_indices = results.mixture_indices[failures.index]
    has_failure[failures["row_index"], mixture_indices, failures["source"] - 1] = True
    return has_failure


def _iterate_subsets(results: Results) -> Iterator[tuple[str, str, Array]]:
    """Yield each subset's kind, name and boolean mask of shape (mixtures, sources)."""
    manifest = results.manifest
    groups = [get_speakers(mixture) for mixture in manifest["mixtures"]]
    numbers = np.arange(1, max(results.sources) + 1)
    sizes = np.array([len(group) for group in groups])
    is_scored = np.isin(numbers, results.sources) & (numbers <= sizes[:, None])

    sexes = np.array([classify_sexes(manifest, mixture) for mixture in manifest["mixtures"]])
    for sex in ("same", "mixed"):
        if sex in sexes:
            yield "sex", f"{sex} sex", is_scored & (sexes == sex)[:, None]
    if len(results.sources) > 1:
        for source in results.sources:
            yield "source", f"source {source}", is_scored & (numbers == source)
        yield "source", "both sources" if len(results.sources) == 2 else "all sources", is_scored
    speakers = np.array([[*group, *[""] * len(numbers)][: len(numbers)] for group in groups])
    if len(names := np.unique(speakers[is_scored])) > 1:
        for name in names:
            yield "speaker", str(name), is_scored & (speakers == name)
    pairs = np.array([" + ".join(sorted(group)) for group in groups])
    if sizes.max() > 1 and len(names := np.unique(pairs)) > 1:
        for name in names:
            yield "pair", str(name), is_scored & (pairs == name)[:, None]


def compute_slot_effects(results: Results) -> pd.DataFrame:
    """Return the columns of `slots.csv`: the mean improvement from changing one slot alone.

    Only methods that agree in all other settings are compared. A plain mean for each choice would
    be confounded with the components that the choice is compatible with.
    """
    score, leaderboard = results.rank_by, results.leaderboard
    records = []
    for scenario, rows in leaderboard[leaderboard[score].notna()].groupby("scenario"):
        methods = sorted(set(rows["method"]) - set(rows["method"][rows["failed"] > 0]))
        for slot in SLOTS:
            choices = _group_methods_by_choice(results, methods, slot)
            for first, second in combinations(sorted(choices), 2):
                matches = sorted(choices[first].keys() & choices[second].keys())
                if not matches:
                    continue
                weights = {
                    (choices[choice][match], str(scenario)): sign / len(matches)
                    for choice, sign in [(first, 1), (second, -1)]
                    for match in matches
                }
                effect = mean_interval(results, score, weights)
                if effect.value * get_score_sign(results.manifest, score) < 0:
                    first, second = second, first
                    effect = replace(
                        effect, value=-effect.value, low=-effect.high, high=-effect.low
                    )
                records.append(
                    {"scenario": scenario, "slot": slot, "choice": first, "instead_of": second}
                    | {"matches": len(matches), "score": score, **asdict(effect)}
                )
    effects = pd.DataFrame(records, columns=_SLOT_COLUMNS).dropna(subset="value")
    effects["p_value"] = holm(effects["p_value"].to_numpy())
    return effects.rename(columns={"unit_name": "unit"})


def _group_methods_by_choice(
    results: Results, methods: list[str], slot: str
) -> dict[str, dict[str, str]]:
    """Return {choice for `slot`: {all the other settings, as text: method}}.

    A method that leaves a slot unused has no match, and an oracle matches only an oracle.
    """
    choices: dict[str, dict[str, str]] = defaultdict(dict)
    for name in methods:
        method = results.manifest["methods"][name]
        if all(method["slots"].get(other) for other in SLOTS):
            context = [
                {other: spec for other, spec in method["slots"].items() if other != slot},
                {k: v for k, v in method["settings"].items() if k.partition(".")[0] != slot},
                method["codebook_size"],
                method["oracle"],
            ]
            choices[method["slots"][slot]].setdefault(json.dumps(context, sort_keys=True), name)
    return choices
