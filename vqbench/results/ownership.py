"""The record of the files that vqbench wrote in a directory, with their digests.

A file is deleted or replaced only while it has the recorded content. Any other file is the user's:
it is never deleted, and is copied to `previous/` before a file of the same name replaces it.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from vqbench.conditions import Condition
from vqbench.files import compute_digest, lock_directory, write_text
from vqbench.results.row_key import RowKey, format_row_key
from vqbench.results.storage import MANIFEST, SCORES

RECORD = ".vqbench-files.json"
_FORMAT_1_REPORTS, _FORMAT_1_ATTACHMENTS = ".reports.json", ".extras.json"

logger = logging.getLogger(__name__)


class FileKind(StrEnum):
    """What a file depends on, which decides when it is deleted."""

    STORED = "stored"
    """The scores, the manifest or the experiment."""
    REPORT = "report"
    """Derived from all the scores."""
    ATTACHMENT = "attachment"
    """Saved audio, a model or a claim, which depends on some rows and cannot be rebuilt."""


@dataclass
class OwnedFile:
    kind: FileKind
    digests: list[str | None]
    """The content's digest. During a replacement there are two: the old and the new."""
    rows: list[str] = field(default_factory=list)


class OwnershipRecord:
    """The record of one directory. Hold the directory's lock while changing it."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.files: dict[str, OwnedFile] = {}
        self.report_state: str | None = None
        """A digest of the results that the reports show, or None while they are incomplete."""
        self.derived_from: list[str] = []
        """For a selection or summary, `identify_source` of each results directory that it shows."""
        try:
            record = json.loads((directory / RECORD).read_bytes())
            self.files = {name: OwnedFile(**entry) for name, entry in record["files"].items()}
            self.report_state, self.derived_from = record["report_state"], record["derived_from"]
        except FileNotFoundError:
            self.files = _read_format_1_records(directory)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            self.files = {}  # Without a valid record, every file is the user's.
        self.files = {name: entry for name, entry in self.files.items() if _is_relative(name)}

    def save(self) -> None:
        record = {
            "files": {name: asdict(entry) for name, entry in sorted(self.files.items())},
            "report_state": self.report_state,
            "derived_from": self.derived_from,
        }
        write_text(self.directory / RECORD, json.dumps(record))
        for name in (_FORMAT_1_REPORTS, _FORMAT_1_ATTACHMENTS):
            (self.directory / name).unlink(missing_ok=True)

    def is_unmodified(self, name: str) -> bool:
        """Return whether the file `name` exists with the content that vqbench wrote."""
        digest = compute_file_digest(self.directory / name)
        return digest is not None and name in self.files and digest in self.files[name].digests

    def adopt(self, name: str, kind: FileKind) -> None:
        """Record an existing file, which the caller has verified that vqbench wrote."""
        self.files[name] = OwnedFile(kind, [compute_file_digest(self.directory / name)])

    @contextmanager
    def replace_files(
        self, digests: Mapping[str, str | None], kind: FileKind, rows: Collection[RowKey] = ()
    ) -> Iterator[list[str]]:
        """Record the files that the `with` block writes, given their names and new digests.

        Yields messages about the user's files of those names, which are first copied to
        `previous/`. The record is valid if the process is killed at any point.
        """
        old_digests = {name: compute_file_digest(self.directory / name) for name in digests}
        user_files = [
            name
            for name, digest in old_digests.items()
            if digest not in (None, digests[name]) and not self.is_unmodified(name)
        ]
        messages = []
        if user_files:
            backup_directory = back_up_files(self.directory, user_files)
            names = ", ".join(user_files[:3]) + (", ..." if len(user_files) > 3 else "")
            messages.append(
                f"Replaced {names}, which vqbench has no record of writing in that form. "
                f"A copy is in {backup_directory}."
            )
        row_names = sorted(map(format_row_key, rows))
        for name, digest in digests.items():
            self.files[name] = OwnedFile(kind, [digest, old_digests[name]], row_names)
        self.save()
        yield messages
        for name, digest in digests.items():
            self.files[name].digests = [digest]
        self.save()

    def move_files(
        self, staging_directory: Path, kind: FileKind, rows: Collection[RowKey] = ()
    ) -> list[str]:
        """Move every file of `staging_directory` into the directory. Return the messages."""
        digests = {
            path.relative_to(staging_directory).as_posix(): compute_file_digest(path)
            for path in sorted(staging_directory.rglob("*"))
            if path.is_file()
        }
        with self.replace_files(digests, kind, rows) as messages:
            for name in digests:
                (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
                (staging_directory / name).replace(self.directory / name)
        return messages

    def delete_files(self, predicate: Callable[[str, OwnedFile], bool]) -> None:
        """Delete the unmodified files that match `predicate`, and directories that become empty."""
        for name in [name for name, entry in self.files.items() if predicate(name, entry)]:
            if self.is_unmodified(name):
                (self.directory / name).unlink()
                with suppress(OSError):  # rmdir raises at the first directory that is not empty.
                    for parent in Path(name).parents[:-1]:
                        (self.directory / parent).rmdir()
            del self.files[name]

    def delete_attachments(self, rows: Collection[RowKey] | None = None) -> None:
        """Delete the attachments that depend on any of `rows`. None deletes all attachments."""
        row_names = set(map(format_row_key, rows or ()))
        self.delete_files(
            lambda _, entry: (
                entry.kind == FileKind.ATTACHMENT
                and (rows is None or not row_names.isdisjoint(entry.rows))
            )
        )


def install_files(
    staging_directory: Path, directory: Path, rows: Collection[RowKey] = ()
) -> list[str]:
    """Move every file of `staging_directory` into a results directory, as attachments.

    They are deleted when any of `rows` is replaced, or when all the results are. Returns messages
    about the user's files that were copied to `previous/`.
    """
    with lock_directory(directory):
        return OwnershipRecord(directory).move_files(staging_directory, FileKind.ATTACHMENT, rows)


@contextmanager
def stage_files(directory: Path, rows: Collection[RowKey] = ()) -> Iterator[Path]:
    """Yield an empty directory, then pass its files to `install_files` and log the messages."""
    directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".staging-", dir=directory) as staging_directory:
        yield Path(staging_directory)
        for message in install_files(Path(staging_directory), directory, rows):
            logger.warning("%s", message)


def identify_source(source_directory: Path, derived_directory: Path) -> str:
    """Return `..` for the parent, a child's name, or else a digest of the absolute path."""
    source, derived = source_directory.resolve(), derived_directory.resolve()
    if source == derived.parent:
        return ".."
    return source.name if source.parent == derived else compute_digest(str(source))


def back_up_files(directory: Path, names: Collection[str]) -> Path:
    """Copy the files `names` to a new directory `previous/<number>`, and return its path."""
    candidates = (directory / "previous" / str(number) for number in count(1))
    backup_directory = next(path for path in candidates if not path.exists())
    for name in names:
        (backup_directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(directory / name, backup_directory / name)
    return backup_directory


def compute_file_digest(path: Path) -> str | None:
    """Return the digest of a file's content, or None if `path` is not a file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def compute_text_digest(text: str) -> str:
    """Return the digest of the file that `write_text` writes for `text`."""
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _is_relative(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _read_format_1_records(directory: Path) -> dict[str, OwnedFile]:
    """Convert the two records of format 1. Its list of reports has no digests."""
    files = {}
    invalid_record = (OSError, ValueError, KeyError, TypeError, AttributeError)
    with suppress(*invalid_record):
        reports = json.loads((directory / _FORMAT_1_REPORTS).read_bytes())["files"]
        for name in filter(_is_relative, [*reports, SCORES, MANIFEST]):
            kind = FileKind.REPORT if name in reports else FileKind.STORED
            files[name] = OwnedFile(kind, [compute_file_digest(directory / name)])
    with suppress(*invalid_record):
        for name, entry in json.loads((directory / _FORMAT_1_ATTACHMENTS).read_bytes()).items():
            rows = [
                format_row_key(RowKey(method, scenario, Condition(ssr_db)))
                for method, scenario, ssr_db in entry["rows"]
            ]
            files[name] = OwnedFile(FileKind.ATTACHMENT, [entry["digest"]], rows)
    return files
