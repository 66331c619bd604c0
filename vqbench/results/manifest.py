"""Accessors for `manifest.json`, which describes the protocol, methods and scores of results."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from vqbench.results.row_key import RowKey, format_condition, parse_row_key, serialise_row_key

Manifest: TypeAlias = dict[str, Any]

FORMAT_VERSION = 2
TIMING_COLUMNS = ("train_seconds", "real_time_factor")


def get_speakers(mixture: Mapping[str, Any]) -> list[str]:
    """Return the speakers of an entry of `mixtures`, in source order, without the noise."""
    names = list(mixture["speakers"])
    return names[: mixture.get("speaker_count", len(names) - int(bool(mixture.get("noise"))))]


def classify_sexes(manifest: Manifest, mixture: Mapping[str, Any]) -> str | None:
    """Return `same` or `mixed`, or None for one speaker or a speaker of unknown sex."""
    sexes = [manifest["corpus"]["speakers"].get(name) for name in get_speakers(mixture)]
    if len(sexes) < 2 or not all(sexes):
        return None
    return "same" if len(set(sexes)) == 1 else "mixed"


def get_score_sign(manifest: Manifest, score: str) -> int:
    """Return +1 if higher values of the column `score` are better, and otherwise -1."""
    return 1 if manifest["scores"][score]["higher_is_better"] else -1


def is_decibel_ratio(score: str) -> bool:
    """Return whether the column `score` is an SNR, SDR, SIR or SAR, or an improvement in one."""
    return bool(re.search("(^|_)s[ndia]ri?$", score))


def get_row_digest(manifest: Manifest, row: RowKey) -> str | None:
    """Return the digest of a row's code, or of an external system's files (None if it has none)."""
    method = manifest["methods"][row.method]
    if "files" in method:
        return dict(method["files"]).get(format_condition(row.scenario, row.condition))
    return str(method["key"])


def get_row_metadata(manifest: Manifest, rows: Iterable[RowKey]) -> dict[RowKey, dict[str, Any]]:
    """Return each row's entry of `timings`: key, times, warnings, dependencies and environment.

    An entry that lacks `hardware` or `versions` takes the manifest's top-level value.
    """
    entries = {parse_row_key(entry): entry for entry in manifest.get("timings", [])}
    defaults: dict[str, Any] = dict.fromkeys(TIMING_COLUMNS) | {"warnings": [], "dependencies": {}}
    metadata = {}
    for row in rows:
        versions = manifest.get("versions", {}) | manifest["methods"][row.method].get(
            "versions", {}
        )
        values = defaults | {"hardware": manifest.get("hardware", {}), "versions": versions}
        entry = entries.get(row, {})
        metadata[row] = serialise_row_key(row) | {
            key: entry.get(key, default) for key, default in values.items()
        }
    return metadata


def format_hardware(hardware: Mapping[str, Any]) -> str:
    """Return a machine's description, as `AMD EPYC, 2 cores, Linux`."""
    parts = [f"{value} cores" if key == "cores" else str(value) for key, value in hardware.items()]
    return ", ".join(parts) or "unknown"
