"""Writing results to their directory: first the stored files, then the reports."""

import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import tomli_w

from vqbench.errors import InputError
from vqbench.files import LOCK_FILE, compute_digest, lock_directory
from vqbench.reports.audio_examples import EXAMPLES_DIRECTORY, AudioProvider, restrict_provider
from vqbench.reports.labels import format_list
from vqbench.results import storage
from vqbench.results.manifest import Manifest
from vqbench.results.merging import canonicalise_results, join_results
from vqbench.results.output_directory import find_conflict, make_conflict_error
from vqbench.results.ownership import (
    RECORD,
    FileKind,
    OwnershipRecord,
    back_up_files,
    compute_file_digest,
    compute_text_digest,
)
from vqbench.results.results import Results
from vqbench.results.storage import EXPERIMENT, MANIFEST, SCORES, STORED_FILES


def write_results(
    results: Results,
    directory: Path,
    *,
    overwrite: bool = False,
    example_audio: AudioProvider | None = None,
    combined_manifest: Manifest | None = None,
    supersedes: bool = False,
    derived_from: Sequence[str] = (),
) -> Results:
    """Join `results` with those in `directory`, and bring all its files up to date.

    Args:
        results: the new results.
        directory: the results directory, which is created if necessary.
        overwrite: discard stored results that cannot be joined with `results`.
        example_audio: the audio of the page's examples. Without it, only stored ones are shown.
        combined_manifest: the protocol, methods and scores of this and the following runs, which
            the stored results must all be compatible with.
        supersedes: `results` already include the stored results, so they replace them.
        derived_from: for a selection, `identify_source` of its sources. It replaces an earlier
            selection from the same sources.

    Returns:
        The joined results. Their manifest's `notes` also name any replaced rows and files.

    Raises:
        InputError: if the directory holds conflicting results, and `overwrite` is False.
    """
    with lock_directory(directory):
        storage.complete_pending_commit(directory)
        record = OwnershipRecord(directory)
        joined = canonicalise_results(results)
        messages: list[str] = []
        if not derived_from or record.derived_from != list(derived_from):
            manifest = combined_manifest or results.manifest
            stored = _read_compatible_results(record, manifest, overwrite)
            if stored is None:
                record.delete_attachments()
            else:
                joined, messages = _join_stored_results(record, stored, joined, supersedes)
                derived_from = ()
        joined.directory = directory
        messages += _store_results(record, joined, list(derived_from))
        state = _compute_report_state(directory, has_audio=example_audio is not None)
        if state != record.report_state or not _has_all_reports(record):
            provider = example_audio and restrict_provider(results, example_audio)
            messages += _write_reports(record, joined, provider, state)
    joined.manifest["notes"] = [*joined.manifest.get("notes", []), *messages]
    return joined


def rebuild_reports(directory: Path) -> Results:
    """Write all the reports of a results directory again. Its scores and manifest are unchanged.

    Raises:
        InputError: if `directory` holds no valid results.
    """
    storage.read_manifest(directory)  # Raises before the lock creates the directory.
    with lock_directory(directory):
        storage.complete_pending_commit(directory)
        results, record = Results.read(directory), OwnershipRecord(directory)
        if not (directory / EXPERIMENT).exists():
            text = tomli_w.dumps(results.experiment)
            with record.replace_files({EXPERIMENT: compute_text_digest(text)}, FileKind.STORED):
                storage.commit_stored_files(directory, {EXPERIMENT: text})
        state = _compute_report_state(directory, has_audio=False)
        messages = _write_reports(record, results, None, state)
    results.manifest["notes"] = [*results.manifest.get("notes", []), *messages]
    return results


def replace_reports(record: OwnershipRecord, generate: Callable[[Path], list[str]]) -> list[str]:
    """Replace all the reports of a directory, whose lock the caller holds. Return the messages.

    `generate` writes the new reports to the directory that it is given, and returns the names of
    the existing reports to keep.
    """
    staging_directory = record.directory / ".staging-reports"
    shutil.rmtree(staging_directory, ignore_errors=True)
    record.report_state = None
    try:
        current_names = set(generate(staging_directory))
        record.delete_files(
            lambda name, entry: (
                entry.kind == FileKind.REPORT
                and name not in current_names
                and not (staging_directory / name).exists()
            )
        )
        return record.move_files(staging_directory, FileKind.REPORT)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)


def _read_compatible_results(
    record: OwnershipRecord, manifest: Manifest, overwrite: bool
) -> Results | None:
    """Return the stored results, or None if there are none or they are to be overwritten."""
    directory, stored = record.directory, None
    conflict = find_conflict(directory, manifest)
    if storage.has_results(directory):
        try:
            stored = Results.read(directory)
        except InputError as error:
            conflict = conflict or str(error)
    if conflict and not overwrite:
        raise make_conflict_error(conflict)
    if stored is not None:
        # Results that were copied without their record have just been verified.
        expected_digest = compute_text_digest(tomli_w.dumps(stored.experiment))
        if compute_file_digest(directory / EXPERIMENT) == expected_digest:
            record.adopt(EXPERIMENT, FileKind.STORED)
        for name in {SCORES, MANIFEST} - record.files.keys():
            record.adopt(name, FileKind.STORED)
    return None if conflict else stored


def _join_stored_results(
    record: OwnershipRecord, stored: Results, new: Results, supersedes: bool
) -> tuple[Results, list[str]]:
    """Return the results to store, after a backup of the stored files if any row is replaced."""
    joined, replaced_rows = join_results(stored, new)
    if supersedes:
        joined, replaced_rows = new, replaced_rows | (stored.rows.keys() - new.rows.keys())
    messages = []
    if replaced_rows:
        names = [name for name in STORED_FILES if (record.directory / name).is_file()]
        backup_directory = back_up_files(record.directory, names)
        for name in names:
            record.adopt(name, FileKind.STORED)  # They need no second backup.
        record.delete_attachments(replaced_rows)
        methods = format_list(sorted({row.method for row in replaced_rows}), 4)
        messages.append(
            f"New scores replace those of {methods}: their code, files or names changed. "
            f"The earlier results are in {backup_directory}."
        )
    return canonicalise_results(joined), messages


def _store_results(record: OwnershipRecord, results: Results, derived_from: list[str]) -> list[str]:
    """Commit the stored files. Reports of the old scores are deleted first."""
    directory = record.directory
    texts = storage.serialise_results(results, results.experiment)
    digests = {name: compute_text_digest(text) for name, text in texts.items()}
    changed = {name for name in texts if compute_file_digest(directory / name) != digests[name]}
    if not changed:
        for name in texts:  # After an interrupted commit, the record also has the old digests.
            record.adopt(name, FileKind.STORED)
        return []
    messages = []
    record.derived_from = derived_from
    if changed & {SCORES, MANIFEST}:
        messages += _delete_selections(directory)
        _delete_parent_summary(directory)
        record.report_state = None
        # An example's name has a digest of its origin, so an example is reused or deleted later.
        record.delete_files(
            lambda name, entry: (
                entry.kind == FileKind.REPORT and Path(name).parts[0] != EXAMPLES_DIRECTORY
            )
        )
    with record.replace_files(digests, FileKind.STORED) as backup_messages:
        storage.commit_stored_files(directory, texts)
    return messages + backup_messages


def _delete_selections(directory: Path) -> list[str]:
    """Delete the subdirectories that `report` derived from the scores in `directory`."""
    messages = []
    for path in sorted(directory.glob(f"*/{MANIFEST}")):
        record = OwnershipRecord(path.parent)
        if ".." not in record.derived_from and not _is_format_1_selection(record):
            continue
        messages += _delete_selections(path.parent)
        if EXPERIMENT not in record.files:
            record.adopt(EXPERIMENT, FileKind.STORED)
        record.delete_files(lambda *_: True)
        record.save()
        for name in (RECORD, LOCK_FILE):
            (path.parent / name).unlink(missing_ok=True)
        with suppress(OSError):  # The user's files stay.
            path.parent.rmdir()
        messages.append(
            f"Removed the selection {path.parent}, which showed the earlier scores. Run its "
            "`vqbench report` command again."
        )
    return messages


def _is_format_1_selection(record: OwnershipRecord) -> bool:
    """Format 1 did not record a selection's source, so it is recognised by its directory's name."""
    if not record.files or (record.directory / RECORD).exists():
        return False
    try:
        scores = "|".join(map(re.escape, storage.read_manifest(record.directory)["scores"]))
    except InputError:
        return False
    part = rf"source-\d|(same|mixed)-sex|(by-)?({scores})"
    return bool(re.fullmatch(rf"({part})(-({part}))*", record.directory.name))


def _delete_parent_summary(directory: Path) -> None:
    parent, name = directory.resolve().parent, directory.resolve().name
    if name in OwnershipRecord(parent).derived_from:
        with lock_directory(parent):
            record = OwnershipRecord(parent)
            record.delete_files(lambda _, entry: entry.kind == FileKind.REPORT)
            record.derived_from = []
            record.save()


def _compute_report_state(directory: Path, *, has_audio: bool) -> str:
    digests = [compute_file_digest(directory / name) for name in (SCORES, MANIFEST)]
    return compute_digest(digests, has_audio)


def _has_all_reports(record: OwnershipRecord) -> bool:
    reports = [name for name, entry in record.files.items() if entry.kind == FileKind.REPORT]
    return all((record.directory / name).is_file() for name in reports)


def _write_reports(
    record: OwnershipRecord, results: Results, audio: AudioProvider | None, state: str
) -> list[str]:
    from vqbench.reports.outputs import generate_reports

    messages = replace_reports(
        record, lambda staging: generate_reports(results, record.directory, staging, audio)
    )
    record.report_state = state
    record.save()
    return messages
