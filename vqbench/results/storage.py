"""The three files from which every report is derived, and their atomic replacement."""

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from vqbench.errors import InputError, describe_error
from vqbench.files import write_text
from vqbench.results.integrity import compute_checksums
from vqbench.results.manifest import FORMAT_VERSION, Manifest
from vqbench.results.migration import upgrade_manifest
from vqbench.results.score_set import ScoreSet
from vqbench.results.score_table import convert_to_stored_columns, format_csv

SCORES, MANIFEST, EXPERIMENT = STORED_FILES = ("scores.csv", "manifest.json", "experiment.toml")
REPORT_FILES = (
    *("leaderboard.csv", "leaderboard.md", "leaderboard.tex", "index.html"),
    *("protocol.tex", "references.bib", "report.tex"),
    *("breakdowns.csv", "breakdowns.md", "slots.csv"),
)
"""The reports that every results directory has."""
_REQUIRED_KEYS = {"protocol", "corpus", "mixtures", "methods", "scores", "rank_by"}
_PENDING_DIRECTORY = ".pending"


def get_stored_path(directory: Path, name: str) -> Path:
    """Return the path of a stored file's current version, also after an interrupted commit."""
    pending_path = directory / _PENDING_DIRECTORY / name
    return pending_path if pending_path.is_file() else directory / name


def has_results(directory: Path) -> bool:
    """Return whether `directory` has a `manifest.json` or a `scores.csv`."""
    return any(get_stored_path(directory, name).exists() for name in (MANIFEST, SCORES))


def read_manifest(directory: Path) -> Manifest:
    """Read the manifest of a results directory, and convert it to the current format.

    Raises:
        InputError: if it is absent, invalid or of a newer format.
    """
    path = get_stored_path(directory, MANIFEST)
    if not path.is_file():
        raise InputError(f"{directory} holds no results: it has no {MANIFEST}.")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} cannot be read ({describe_error(error)}).") from error
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{directory} has results in format {version}, and this vqbench reads formats up to "
            f"{FORMAT_VERSION}. Upgrade vqbench to use them."
        )
    if version not in range(1, FORMAT_VERSION + 1) or not manifest.keys() >= _REQUIRED_KEYS:
        raise InputError(f"{path} is not the manifest of a vqbench run.")
    return upgrade_manifest(manifest)


def serialise_results(score_set: ScoreSet, experiment: dict[str, Any]) -> dict[str, str]:
    """Return the text of each stored file, by name.

    The manifest holds a copy of the experiment, since users edit `experiment.toml` for a next run.
    """
    checksums = compute_checksums(score_set)
    manifest = score_set.manifest | {"checksums": checksums, "experiment": experiment}
    return {
        SCORES: format_csv(convert_to_stored_columns(score_set.table)),
        MANIFEST: json.dumps(manifest, indent=1, ensure_ascii=False) + "\n",
        EXPERIMENT: tomli_w.dumps(experiment),
    }


def commit_stored_files(directory: Path, texts: Mapping[str, str]) -> None:
    """Replace all the stored files or none. The caller holds the directory's lock.

    One rename makes the new set current. Readers look in the pending directory first, so they see
    a consistent set even if the process is killed while the files move to their final paths.
    """
    complete_pending_commit(directory)
    staging_directory = directory / ".staging"
    shutil.rmtree(staging_directory, ignore_errors=True)
    for name, text in texts.items():
        write_text(staging_directory / name, text)
    staging_directory.rename(directory / _PENDING_DIRECTORY)
    complete_pending_commit(directory)


def complete_pending_commit(directory: Path) -> None:
    """Move the files of an interrupted commit to their final paths. The caller holds the lock."""
    pending_directory = directory / _PENDING_DIRECTORY
    if pending_directory.is_dir():
        for name in STORED_FILES:
            if (pending_directory / name).is_file():
                (pending_directory / name).replace(directory / name)
        shutil.rmtree(pending_directory)
