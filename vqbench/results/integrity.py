"""Checks that `scores.csv` still holds every value that its manifest describes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vqbench.results.manifest import get_speakers
from vqbench.results.row_key import format_row_key, parse_row_key
from vqbench.results.score_set import ScoreSet
from vqbench.results.score_table import make_damaged_scores_error
from vqbench.status import Status

_RELATIVE_TOLERANCE = 1e-12
"""A spreadsheet that keeps 15 significant digits passes. One that rounds further does not."""


def compute_checksums(score_set: ScoreSet) -> dict[str, dict[str, list[float]]]:
    """Return [entry count, sum of magnitudes, checksum] for each row and score column.

    The checksum weights each value by its position, so that exchanged values change it. Unlike a
    digest of the file, it does not depend on the order of the lines or the format of the numbers.
    """
    values, weights, entry_counts = score_set.arrays
    checksums: dict[str, dict[str, list[float]]] = {}
    mixture_order = np.argsort([mixture["id"] for mixture in score_set.manifest["mixtures"]])
    for row, row_index in score_set.rows.items():
        by_score = checksums[format_row_key(row)] = {}
        for score_index, score in enumerate(score_set.manifest["scores"]):
            index = (row_index, score_index)
            if count := int(entry_counts[index].sum()):
                terms = values[index] if weights is None else values[index] * weights[index]
                terms = terms[:, mixture_order]
                terms = terms[np.isfinite(terms)]
                checksum = (terms * (1 + np.arange(len(terms)) / max(len(terms), 1))).sum()
                by_score[score] = [count, float(np.abs(terms).sum()), float(checksum)]
    return checksums


def verify_scores(score_set: ScoreSet, path: Path) -> None:
    """Raise an InputError that names `path` and the cause if the table and manifest disagree."""
    for find_defects in (_find_unknown_names, _find_incomplete_rows, _find_changed_values):
        for defect in find_defects(score_set):
            raise make_damaged_scores_error(path, defect)


def _find_unknown_names(score_set: ScoreSet) -> Iterator[str]:
    manifest, table = score_set.manifest, score_set.table
    listed_names = {
        "method": set(manifest["methods"]),
        "score": set(manifest["scores"]),
        "mixture": {mixture["id"] for mixture in manifest["mixtures"]},
    }
    for column, names in listed_names.items():
        for name in sorted(set(table[column].cat.categories) - names):
            yield f"it has the {column} '{name}', which is not in manifest.json"
    for column, names in listed_names.items():
        for name in sorted(names - set(table[column].cat.categories)):
            yield f"rows are missing: it has none of the {column} '{name}'"
    speaker_counts = np.array([len(get_speakers(mixture)) for mixture in manifest["mixtures"]])
    is_valid = table["source"].between(1, speaker_counts[score_set.mixture_indices])
    for source in table["source"][~is_valid]:
        yield f"it has the source {source}, which its mixture lacks"


def _find_incomplete_rows(score_set: ScoreSet) -> Iterator[str]:
    manifest, table = score_set.manifest, score_set.table
    if empty_count := int(((table["status"] == Status.OK) & table["value"].isna()).sum()):
        yield f"values are missing: {empty_count} rows with the status ok have none"
    # The table is sorted, so a repeated entry follows its original.
    is_repeated = np.diff(score_set.row_indices) == 0
    for indices in (score_set.score_indices, score_set.mixture_indices, table["source"]):
        is_repeated &= np.diff(indices) == 0
    if "train_seed" in table:
        is_repeated &= np.diff(table["train_seed"]) == 0
    if is_repeated.any():
        yield f"{is_repeated.sum()} rows are repeated"

    listed_rows = {parse_row_key(entry) for entry in manifest.get("timings", [])}
    for row_name in sorted(map(format_row_key, listed_rows - set(score_set.rows))):
        yield f"rows are missing: it has none of {row_name}"
    source_count = sum(len(get_speakers(mixture)) for mixture in manifest["mixtures"])
    for row, row_index in score_set.rows.items():
        has_one_source = manifest["protocol"].get("source") or row.scenario == "target-dependent"
        expected = len(manifest["mixtures"]) if has_one_source else source_count
        counts = score_set.arrays.entry_counts[row_index]
        for count in counts[(counts > 0) & (counts < expected)]:
            yield f"rows are missing: {format_row_key(row)} has {count} of {expected} for a score"


def _find_changed_values(score_set: ScoreSet) -> Iterator[str]:
    if "checksums" not in score_set.manifest:
        return
    stored, actual = score_set.manifest["checksums"], compute_checksums(score_set)
    for row in sorted(stored.keys() | actual.keys()):
        for score in sorted({*stored.get(row, {}), *actual.get(row, {})}):
            expected_count, magnitude, expected = stored.get(row, {}).get(score, (0, 0, 0))
            count, _, checksum = actual.get(row, {}).get(score, (0, 0, 0))
            if count != expected_count:
                yield f"{row} has {count} rows of {score}, and manifest.json lists {expected_count}"
            if abs(checksum - expected) > _RELATIVE_TOLERANCE * magnitude:
                yield f"values of {score} for {row} were changed or rounded, as by a spreadsheet"
