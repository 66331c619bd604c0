"""Atomic file writes, directory locks, and digests and seeds that are derived from names."""

import hashlib
import json
import os
import re
import sys
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from vqbench.errors import InputError

LOCK_FILE = ".lock"


def get_cache_directory() -> Path:
    """Return `$VQBENCH_CACHE`, or else the platform's cache directory for vqbench."""
    return Path(os.environ.get("VQBENCH_CACHE") or user_cache_path("vqbench")).absolute()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` when the `with` block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".partial-{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically, with the same line endings on every platform."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


@contextmanager
def hold_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on the file `path`, whose directory is created. Not reentrant.

    Without `flock`, as on Lustre, the lock is the existence of a second file. filelock's own
    fallback uses `path` for that, and blocks if an earlier `flock` has left the file behind.
    """
    from filelock import FileLock, SoftFileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path) if _supports_native_lock(path) else SoftFileLock(f"{path}.held"):
        yield


def lock_directory(directory: Path) -> AbstractContextManager[None]:
    """Create `directory`, and hold the lock that guards the files which vqbench owns in it."""
    return hold_lock(directory / LOCK_FILE)


def _supports_native_lock(path: Path) -> bool:
    if sys.platform == "win32":
        return True
    import fcntl

    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_UN)
        except OSError:
            return False
    return True


def compute_digest(*parts: object) -> str:
    """Return a hash of JSON-serialisable values that is the same in every process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*names: object) -> int:
    """Return a 60-bit seed that depends only on `names`, and not on the order of execution."""
    return int(compute_digest(*names)[:15], 16)


def sanitise_filename(text: str) -> str:
    """Return one safe path component. A digest is appended if `text` had to be changed."""
    safe_text = re.sub(r"[^A-Za-z0-9_.+-]+", "_", text).strip("._+-")[:80]
    return (
        text
        if safe_text == text and text
        else f"{safe_text}-{compute_digest(text)[:8]}".lstrip("-")
    )


def require_writable(directory: Path) -> None:
    """Raise an InputError unless `directory`, or its nearest existing parent, is writable."""
    existing = next(filter(os.path.lexists, [directory, *directory.absolute().parents]))
    if not existing.is_dir():
        raise InputError(
            f"Cannot write to {directory}: {existing} is a file. Choose another --out."
        )
    if not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {directory}: {existing} is not writable.")
