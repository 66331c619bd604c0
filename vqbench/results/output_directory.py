"""The choice of a run's output directory, so that results of two protocols never mix."""

import glob
from itertools import count
from pathlib import Path

from vqbench.errors import InputError
from vqbench.files import require_writable
from vqbench.results.manifest import Manifest
from vqbench.results.merging import find_differences, format_differences
from vqbench.results.ownership import OwnershipRecord
from vqbench.results.storage import REPORT_FILES, has_results, read_manifest


def choose_output_directory(
    out: Path | None, default: Path, manifest: Manifest, overwrite: bool
) -> Path:
    """Return the directory for results with `manifest`, without writing to it.

    Without `out` it is `default`, or a numbered sibling if that holds conflicting results.

    Raises:
        InputError: if the directory is not writable, or conflicts and `overwrite` is False.
    """
    directory = out or _choose_default_directory(default, manifest, overwrite)
    require_writable(directory)
    if not overwrite and (reason := find_conflict(directory, manifest)):
        raise make_conflict_error(reason)
    return directory


def find_conflict(directory: Path, manifest: Manifest) -> str | None:
    """Return the reason why results with `manifest` cannot be added to `directory`, or None."""
    if not has_results(directory):
        owned_files = OwnershipRecord(directory).files
        user_files = [
            name for name in REPORT_FILES if (directory / name).exists() and name not in owned_files
        ]
        if user_files:
            return f"{directory} has files that a run would replace: {', '.join(user_files)}."
        return None
    try:
        differences = find_differences(read_manifest(directory), manifest)
    except InputError as error:
        return str(error)
    if not differences:
        return None
    return f"{directory} holds results that differ from these in {format_differences(differences)}."


def make_conflict_error(reason: str) -> InputError:
    return InputError(f"{reason} Choose another --out, or replace them with --overwrite.")


def _choose_default_directory(default: Path, manifest: Manifest, overwrite: bool) -> Path:
    siblings = sorted(default.parent.glob(f"{glob.escape(default.name)}-[0-9]*"))
    for directory in [default, *siblings]:
        if has_results(directory) and not find_conflict(directory, manifest):
            return directory
    if overwrite or not find_conflict(default, manifest):
        return default
    numbered = (default.with_name(f"{default.name}-{number}") for number in count(2))
    return next(directory for directory in numbered if not directory.exists())
