"""Merging results that were produced separately, such as a colleague's."""

import os
from collections import defaultdict
from itertools import combinations
from pathlib import Path
from typing import Any

from vqbench.config import relocate_experiment
from vqbench.errors import InputError
from vqbench.files import compute_digest
from vqbench.results.merging import (
    find_conflicting_settings,
    find_protocol_differences,
    find_settings_differences,
    format_differences,
    join_results,
)
from vqbench.results.results import Results
from vqbench.results.score_table import map_categories

_MIXTURE_KEYS = ("mixtures", "pairs", "common_mixtures")
"""The protocol's keys that only say which mixtures were drawn."""


def merge(*results: Results | str | os.PathLike[str], common_mixtures: bool = False) -> Results:
    """Merge results of one protocol in memory. `vqbench.report` also writes them.

    Methods of one name and different settings become separate rows, named by the parameters that
    differ. Where only the code of a method differs, the later results win, and a note says so.

    Args:
        results: `Results` or results directories.
        common_mixtures: accept results that differ in their pairs or number of mixtures, and keep
            the mixtures that all of them have.

    Raises:
        InputError: if the protocols or a score's settings differ, or no mixture is common.
    """
    if not results:
        raise InputError("merge needs at least one results directory.")
    parts = [load_results(item) for item in results]
    if len(parts) == 1:
        return parts[0]
    if base_directory := parts[0].directory:
        parts = [relocate_results(part, base_directory) for part in parts]
    _require_compatible(parts, common_mixtures)
    if common_mixtures:
        parts = _select_common_mixtures(parts)
    merged, *others = _rename_conflicting_methods(parts)
    notes = []
    for number, part in enumerate(others, 2):
        merged, replaced_rows = join_results(merged, part)
        if methods := sorted({row.method for row in replaced_rows}):
            notes.append(
                f"The merged runs differ in the code or the scores of {', '.join(methods)}. "
                f"The scores are from the run in directory {number} of {len(parts)}."
            )
    merged.manifest["notes"] = [*merged.manifest.get("notes", []), *notes]
    return merged


def load_results(item: Results | str | os.PathLike[str]) -> Results:
    """Return `item` if it is a `Results`, and otherwise read that directory."""
    return item if isinstance(item, Results) else Results.read(item)


def relocate_results(results: Results, new_directory: Path, origin: Path | None = None) -> Results:
    """Rewrite the experiment's paths, which are relative to `origin` or the results' directory."""
    origin = origin or results.directory
    if origin is None or origin.resolve() == new_directory.resolve():
        return results
    experiment = relocate_experiment(results.experiment, origin, new_directory.resolve())
    return Results(results.table, results.manifest, experiment, results.directory)


def _require_compatible(parts: list[Results], common_mixtures: bool) -> None:
    for first, second in combinations(parts, 2):
        protocols = [part.manifest["protocol"] for part in (first, second)]
        essential = [{k: v for k, v in p.items() if k not in _MIXTURE_KEYS} for p in protocols]
        differences = find_protocol_differences(*essential) or find_settings_differences(
            first.manifest["scores"], second.manifest["scores"]
        )
        advice = "--summary shows them side by side."
        if not differences and not common_mixtures:
            differences = find_protocol_differences(*protocols)
            advice = "--common-mixtures keeps the mixtures that they share."
        if differences:
            names = " and ".join(str(part.directory or "results") for part in (first, second))
            raise InputError(
                f"{names} cannot be merged. They differ in {format_differences(differences)}. "
                f"{advice}"
            )


def _select_common_mixtures(parts: list[Results]) -> list[Results]:
    """Keep the mixtures whose id, speakers and source segments are the same in all parts."""

    def identify(mixture: dict[str, Any]) -> str:
        return compute_digest([mixture.get(key) for key in ("id", "speakers", "sources")])

    identities = [set(map(identify, part.manifest["mixtures"])) for part in parts]
    common = set.intersection(*identities)
    if not common:
        raise InputError("The results have no mixture in common, so they cannot be merged.")
    protocol = parts[0].manifest["protocol"]
    if any(find_protocol_differences(protocol, part.manifest["protocol"]) for part in parts):
        protocol = protocol | {"common_mixtures": compute_digest(sorted(common))[:12]}
    mixtures = [m for m in parts[0].manifest["mixtures"] if identify(m) in common]
    ids = [mixture["id"] for mixture in mixtures]
    notes = []
    if len({compute_digest(part.manifest["protocol"].get("pairs")) for part in parts}) > 1 and any(
        row.scenario != "dependent" for part in parts for row in part.rows
    ):
        notes.append("The merged runs tested other pairs, so their background speakers may differ.")
    return [
        Results(
            part.table[part.table["mixture"].isin(ids)],
            part.manifest
            | {"protocol": protocol, "mixtures": mixtures}
            | {"notes": [*part.manifest.get("notes", []), *notes]},
            part.experiment,
        )
        for part in parts
    ]


def _rename_conflicting_methods(parts: list[Results]) -> list[Results]:
    """Append the conflicting parameters to a name, as in `max-vq[codebook_size=16]`."""
    conflicts: dict[str, list[str]] = defaultdict(list)
    for first, second in combinations([part.manifest["methods"] for part in parts], 2):
        for name in first.keys() & second.keys():
            keys = find_conflicting_settings(first[name]["settings"], second[name]["settings"])
            conflicts[name] += [key for key in keys if key not in conflicts[name]]
    return [_rename_methods(part, conflicts) for part in parts]


def _rename_methods(results: Results, conflicts: dict[str, list[str]]) -> Results:
    names, methods = {}, {}
    for name, entry in results.manifest["methods"].items():
        settings = entry["settings"]
        values = {key: settings[key] for key in conflicts.get(name, []) if key in settings}
        parameters = ",".join(f"{key}={value}" for key, value in values.items())
        if not values:
            names[name] = name
        elif name.endswith("]") and "/" not in name:
            names[name] = f"{name[:-1]},{parameters}]"
        else:
            names[name] = f"{name}[{parameters}]"
        methods[names[name]] = entry | {"swept": entry["swept"] | values}
    if len(methods) < len(names):
        raise InputError(
            f"{results.directory} has a method whose settings conflict with another directory's, "
            "and already has a row with the name that would tell them apart. Select one with "
            "`vqbench report --method` first."
        )
    timings = [t | {"method": names[t["method"]]} for t in results.manifest.get("timings", [])]
    table = results.table.assign(method=map_categories(results.table["method"], names.__getitem__))
    manifest = results.manifest | {"methods": methods, "timings": timings}
    return Results(table, manifest, results.experiment, results.directory)
