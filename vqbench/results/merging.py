"""Joining results of one protocol, and finding the differences that prevent it."""

import json
from collections import defaultdict
from os.path import commonprefix
from typing import Any

import numpy as np

from vqbench.results.manifest import TIMING_COLUMNS, Manifest, get_row_digest, get_row_metadata
from vqbench.results.migration import upgrade_manifest
from vqbench.results.results import Results
from vqbench.results.row_key import RowKey, parse_row_key
from vqbench.results.score_table import concatenate_tables, get_key_columns
from vqbench.status import Status

_VALUE_TOLERANCE = 1e-6
"""Two runs' values that differ by less are the same result."""
_SETTINGS_PREFIX = "the settings of"
_MAX_VALUE_LENGTH = 60


def find_differences(old: Manifest, new: Manifest) -> list[str]:
    """Return each reason why results with these manifests cannot share a leaderboard."""
    old, new = upgrade_manifest(old), upgrade_manifest(new)
    return find_protocol_differences(old["protocol"], new["protocol"]) or [
        *find_settings_differences(old["methods"], new["methods"]),
        *find_settings_differences(old["scores"], new["scores"]),
    ]


def find_protocol_differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Describe each key whose values differ. An absent key equals None."""
    old, new = json.loads(json.dumps([old, new]))
    return [
        f"{key}: {_format_contrast(old.get(key), new.get(key))}"
        for key in old | new
        if old.get(key) != new.get(key)
    ]


def find_settings_differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Describe each name in two manifests' `methods`, or `scores`, whose settings conflict."""
    differences = []
    for name in [name for name in new if name in old]:
        first, second = old[name]["settings"], new[name]["settings"]
        if keys := find_conflicting_settings(first, second):
            contrasts = [f"{key}={_format_contrast(first[key], second[key])}" for key in keys[:3]]
            differences.append(f"{_SETTINGS_PREFIX} {name}: {', '.join(contrasts)}")
        elif ("files" in old[name]) != ("files" in new[name]):
            differences.append(f"{_SETTINGS_PREFIX} {name}: a method against external estimates")
    return differences


def find_conflicting_settings(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    """Return the parameters that both have, with different values.

    A parameter that only one has comes from other code, which a method's `key` detects.
    """
    first, second = json.loads(json.dumps([first, second]))
    return [key for key in first if key in second and first[key] != second[key]]


def format_differences(differences: list[str]) -> str:
    """List every difference of the protocol, or the first two differences of settings."""
    if differences[0].startswith(_SETTINGS_PREFIX) and len(differences) > 2:
        differences = [*differences[:2], f"and {len(differences) - 2} more"]
    return "; ".join(differences)


def _format_contrast(old: object, new: object) -> str:
    """Format two values. Long ones are truncated around their first different character."""
    texts = ["none" if value is None else str(value) for value in (old, new)]
    if max(map(len, texts)) > _MAX_VALUE_LENGTH:
        start = max(0, len(commonprefix(texts)) - 25)  # noqa: RUF071
        stop = start + _MAX_VALUE_LENGTH
        texts = [
            f"{'...' if start else ''}{text[start:stop]}{'...' if len(text) > stop else ''}"
            for text in texts
        ]
    return " against ".join(texts)


def join_results(old: Results, new: Results) -> tuple[Results, set[RowKey]]:
    """Return the union of two results, and the rows in which an old value was replaced.

    `find_differences` must find none between them. A method whose code changed loses all its old
    rows. Otherwise a new value replaces an old one, but a failure never replaces a value.
    """
    outdated_rows = _find_outdated_rows(old, new)
    retained = old.table[~np.isin(old.row_indices, [old.rows[row] for row in outdated_rows])]
    candidates = concatenate_tables([new.table, retained])
    if "train_seed" in candidates:  # A run without --train-seed trains with the protocol's seed.
        seed = new.manifest["protocol"]["seed"]
        candidates["train_seed"] = candidates["train_seed"].fillna(seed)
    lacks_value = (candidates["status"] != Status.OK).to_numpy()
    candidates = candidates.iloc[np.argsort(lacks_value, kind="stable")]
    groups = candidates.groupby(get_key_columns(candidates), dropna=False, observed=True)["value"]
    is_changed = (candidates["value"] - groups.transform("first")).abs() > _VALUE_TOLERANCE
    changed = candidates[is_changed].drop_duplicates(["method", "scenario", *old.condition_columns])
    changed_rows = set(map(parse_row_key, changed.to_dict("records")))
    table = candidates[groups.cumcount() == 0]

    if len(table) == len(new.table):
        manifest, experiment = dict(new.manifest), new.experiment
    else:
        manifest = _join_manifests(old.manifest, new.manifest, table["score"].value_counts())
        has_new_values = len(table) > len(retained) or changed_rows
        experiment = _join_experiments(old, new) if has_new_values else old.experiment
    if title := new.manifest.get("title") or old.manifest.get("title"):
        manifest["title"] = title
    manifest["timings"] = _join_row_metadata(old, new, outdated_rows)
    manifest["methods"] = {
        name: _join_file_digests(old.manifest["methods"].get(name, {}), entry)
        for name, entry in manifest["methods"].items()
    }
    return Results(table, manifest, experiment), outdated_rows | changed_rows


def _find_outdated_rows(old: Results, new: Results) -> set[RowKey]:
    """Changed code outdates all of a method's rows, and changed external files only their row.

    The code has changed if a method's `key` has, or the digest of a dependency that both list.
    """
    new_dependencies: dict[str, dict[str, str]] = defaultdict(dict)
    for row, entry in get_row_metadata(new.manifest, new.rows).items():
        new_dependencies[row.method] |= entry["dependencies"]
    changed_methods = {
        row.method
        for row, entry in get_row_metadata(old.manifest, old.rows).items()
        if find_conflicting_settings(entry["dependencies"], new_dependencies[row.method])
    }
    outdated_rows = set()
    for row in old.rows:
        if row.method in new.manifest["methods"]:
            digests = {get_row_digest(results.manifest, row) for results in (old, new)}
            if row.method in changed_methods or len(digests - {None}) > 1:
                outdated_rows.add(row)
    return outdated_rows


def _join_file_digests(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    if "files" not in new:
        return new
    return new | {"files": dict(sorted((old.get("files", {}) | new["files"]).items()))}


def _join_manifests(old: Manifest, new: Manifest, entry_counts: Any) -> Manifest:
    """The ranking score becomes the column with most entries, preferably the old one."""
    methods = old["methods"] | new["methods"]
    scores = {
        column: entry
        for column, entry in (old["scores"] | new["scores"]).items()
        if entry_counts.get(column, 0)
    }
    skipped = {entry["method"]: entry for entry in old.get("skipped", []) + new.get("skipped", [])}
    rank_by = max(
        [old["rank_by"], new["rank_by"], *scores], key=lambda c: int(entry_counts.get(c, 0))
    )
    new_facts = {key: value for key, value in new.get("facts", {}).items() if value}
    return new | {
        "methods": methods,
        "scores": scores,
        "rank_by": rank_by,
        "facts": old.get("facts", {}) | new_facts,
        "skipped": [entry for name, entry in skipped.items() if name not in methods],
        "notes": list(dict.fromkeys([*old.get("notes", []), *new.get("notes", [])])),
    }


def _join_row_metadata(
    old: Results, new: Results, outdated_rows: set[RowKey]
) -> list[dict[str, Any]]:
    """Keep the first timing of the same code on the same hardware, so that reports are stable."""
    metadata = get_row_metadata(old.manifest, old.rows.keys() - outdated_rows)
    for row, entry in get_row_metadata(new.manifest, new.rows).items():
        previous = metadata.get(row)
        if previous and previous["hardware"] == entry["hardware"]:
            entry |= {key: previous[key] for key in TIMING_COLUMNS if previous[key] is not None}
        metadata[row] = entry
    return list(metadata.values())


def _join_experiments(old: Results, new: Results) -> dict[str, Any]:
    """List both experiments' runs. A repeated run moves to the end, since later runs win."""
    runs: list[dict[str, Any]] = []
    for experiment in (old.experiment, new.experiment):
        for run in filter(None, experiment.get("runs", [experiment])):
            runs = [*(other for other in runs if other != run), run]
    return runs[0] if len(runs) == 1 else {"runs": runs}


def canonicalise_results(results: Results) -> Results:
    """Return `results` as they are stored, independent of the order in which methods were run."""
    manifest = json.loads(json.dumps(results.manifest))
    manifest["methods"] = dict(sorted(manifest["methods"].items()))
    manifest["timings"] = list(get_row_metadata(manifest, results.rows).values())
    manifest["skipped"] = sorted(manifest.get("skipped", []), key=lambda s: str(s["method"]))
    flags = json.loads(json.dumps(results.experiment, default=str))
    experiment = {flag: value for flag, value in flags.items() if value is not None}
    return Results(results.table, manifest, experiment, results.directory)
