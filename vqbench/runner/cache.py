"""Files of arrays and of JSON records, by key. Any number of runs can share the directory."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vqbench.arrays import Model
from vqbench.errors import InputError, VqbenchError
from vqbench.files import compute_digest, get_cache_directory, write_atomically

CACHE_ENTRY_KINDS = ("estimates", "models", "scores", "surveys", "plugins")
DEFAULT_LIMIT_GB = 5
MAX_WRITE_SECONDS = 600  # An older temporary file was left by a process that was killed.
_TEMPORARY_PREFIX = ".partial-"
_ENTRY_PATTERN = re.compile(r"([0-9a-f]{2}/)?(\.partial-)?[0-9a-f]{32}(\.npz|\.json|/.+\.py)")


class CacheEntry(NamedTuple):
    last_used: float
    size_bytes: int
    path: Path


@dataclass(frozen=True)
class Cache:
    """A directory of entries. A damaged entry reads as absent, and so is computed again."""

    directory: Path
    limit_bytes: float

    @classmethod
    def open_default(cls) -> "Cache":
        """Return the cache that VQBENCH_CACHE and VQBENCH_CACHE_GB describe."""
        limit_gb = os.environ.get("VQBENCH_CACHE_GB") or DEFAULT_LIMIT_GB
        with suppress(ValueError):
            if float(limit_gb) >= 0:
                return cls(get_cache_directory(), float(limit_gb) * 1e9)
        raise InputError(f"VQBENCH_CACHE_GB must be a number of at least 0, not '{limit_gb}'.")

    def load_arrays(
        self, kind: str, key: str, metadata_only: bool = False
    ) -> tuple[Model, Any] | None:
        """Return the arrays and the metadata of an entry, or None."""
        path = self._get_path(kind, key, "npz")
        try:
            with np.load(path) as archive:
                stored_key, names, metadata = json.loads(archive["metadata"].tobytes())
                arrays = {name: archive[f"_{name}"] for name in ([] if metadata_only else names)}
        except Exception:  # zipfile, zlib and NumPy each report damage with their own exceptions.
            return None
        _mark_used(path)
        return (arrays, metadata) if stored_key == key else None

    def store_arrays(self, kind: str, key: str, arrays: Model, metadata: Any) -> None:
        """Store arrays with JSON metadata. Raises VqbenchError if the cache cannot be written."""
        members: dict[str, Any] = {f"_{name}": array for name, array in arrays.items()}
        header = json.dumps([key, list(arrays), metadata]).encode()
        with self._write(self._get_path(kind, key, "npz")) as temporary_path:
            np.savez(temporary_path, metadata=np.frombuffer(header, np.uint8), **members)

    def load_record(self, kind: str, key: str) -> Any:
        """Return the JSON value of an entry, or None."""
        path = self._get_path(kind, key, "json")
        try:
            checksum, record = json.loads(path.read_bytes())
        except (OSError, ValueError, TypeError):
            return None
        _mark_used(path)
        return record if checksum == compute_digest(key, record) else None

    def store_record(self, kind: str, key: str, record: Any) -> None:
        """Store a JSON value. Raises VqbenchError if the cache cannot be written."""
        text = json.dumps([compute_digest(key, record), record])
        with self._write(self._get_path(kind, key, "json")) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")

    def list_entries(self, kind: str) -> list[CacheEntry]:
        """Return the cache's own files of one kind. The directory may hold the user's too."""
        entries, root = [], self.directory / kind
        for parent, _, names in os.walk(root):
            prefix = "".join(f"{part}/" for part in Path(parent).relative_to(root).parts)
            for name in names:
                if _ENTRY_PATTERN.fullmatch(prefix + name):
                    with suppress(OSError):  # Another run has just removed it.
                        status = (path := Path(parent, name)).stat()
                        entries.append(CacheEntry(status.st_mtime, status.st_size, path))
        return entries

    def trim(self, limit_bytes: float | None = None) -> None:
        """Remove the least recently used entries until the rest fit the limit.

        Estimates go first: they are large, and their scores remain valid without them.
        """
        entries = [(kind, entry) for kind in CACHE_ENTRY_KINDS for entry in self.list_entries(kind)]
        entries.sort(key=lambda item: (item[0] != "estimates", item[1].last_used))
        limit_bytes = self.limit_bytes if limit_bytes is None else limit_bytes
        excess_bytes = sum(entry.size_bytes for _, entry in entries) - limit_bytes
        for _, entry in entries:
            is_recent = entry.last_used > time.time() - MAX_WRITE_SECONDS
            is_being_written = is_recent and entry.path.name.startswith(_TEMPORARY_PREFIX)
            if excess_bytes > 0 and not is_being_written:
                entry.path.unlink(missing_ok=True)
                excess_bytes -= entry.size_bytes

    @contextmanager
    def _write(self, path: Path) -> Iterator[Path]:
        try:
            with write_atomically(path) as temporary_path:
                yield temporary_path
        except OSError as error:
            raise VqbenchError(
                f"Cannot write to the cache {self.directory}: {error.strerror or error}. Free some "
                "space (`vqbench cache --clear`), or set VQBENCH_CACHE to a writable directory. "
                "The same command then resumes."
            ) from error

    def _get_path(self, kind: str, key: str, suffix: str) -> Path:
        return self.directory / kind / key[:2] / f"{key}.{suffix}"


def _mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)
