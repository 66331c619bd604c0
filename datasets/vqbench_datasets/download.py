"""Downloading open corpora, with retries, resumption, checksums and atomic extraction."""

import hashlib
import logging
import shutil
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from vqbench import InputError, get_cache_directory, hold_lock

TIMEOUT_SECONDS = 30.0
"""The limit for connecting, and for each interval in which no data arrives."""
RETRY_DELAYS_SECONDS: Sequence[float] = (1, 2, 4, 8)
"""The delays after consecutive failed attempts. An attempt that makes progress resets them."""
_RETRY_STATUSES = {408, 429, 500, 502, 503, 504}
_MAX_RETRY_AFTER_SECONDS = 60
_CHUNK_BYTES = 1 << 16
# Zenodo can answer 403 to an HTTP library's default User-Agent. Without compression, byte ranges
# refer to the file itself.
_REQUEST_HEADERS = {"User-Agent": "vqbench (corpus download)", "Accept-Encoding": "identity"}

logger = logging.getLogger("vqbench.datasets")


@dataclass(frozen=True)
class RemoteFile:
    """A ZIP archive, tar archive or plain file to download.

    Attributes:
        url: Its address, which ends in its file name.
        checksum: "sha256:<hex digest>" or "md5:<hex digest>".
    """

    url: str
    checksum: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def matches_checksum(self, path: Path) -> bool:
        """Return whether the file at `path` has this checksum."""
        algorithm, _, expected_digest = self.checksum.partition(":")
        with path.open("rb") as file:
            digest = hashlib.file_digest(
                file, lambda: hashlib.new(algorithm, usedforsecurity=False)
            )
        return digest.hexdigest() == expected_digest


class _TransferError(Exception):
    """An attempt failed. `min_delay_seconds` is None if another attempt would fail too."""

    def __init__(self, cause: str, min_delay_seconds: float | None = 0) -> None:
        super().__init__(cause)
        self.min_delay_seconds = min_delay_seconds


def fetch_corpus(name: str, remote_files: Sequence[RemoteFile], cache_name: str = "") -> Path:
    """Return a directory in the cache with the contents of `remote_files`, downloading them once.

    Args:
        name: The corpus's registered name, for messages.
        remote_files: Archives are extracted, and other files are copied.
        cache_name: The directory's name, if it differs from `name`.

    Raises:
        InputError: A download fails, or a file has the wrong checksum or cannot be extracted.
    """
    directory = get_cache_directory() / "corpora" / (cache_name or name)
    if directory.is_dir():
        return directory
    download_directory = directory.with_name(f"{directory.name}-archives")
    download_directory.mkdir(parents=True, exist_ok=True)
    with hold_lock(directory.with_name(f"{directory.name}.lock")):
        if directory.is_dir():  # Another process completed the download while this one waited.
            return directory
        missing_files = [f for f in remote_files if not (download_directory / f.name).exists()]
        for remote_file in remote_files:
            path = download_directory / remote_file.name
            if remote_file in missing_files:
                _download_verified(name, remote_file, path, missing_files)
            elif not remote_file.matches_checksum(path):
                raise InputError(
                    f"{path} does not have the checksum {remote_file.checksum}. Delete it, or "
                    f"extract it yourself and give the directory as {name}:PATH."
                )
        with tempfile.TemporaryDirectory(dir=download_directory) as temporary_directory:
            staging_directory = Path(temporary_directory, "corpus")
            staging_directory.mkdir()
            for remote_file in remote_files:
                _extract_file(download_directory / remote_file.name, staging_directory)
            staging_directory.rename(directory)
        for remote_file in missing_files:  # Files that the user supplied are not deleted.
            (download_directory / remote_file.name).unlink()
    return directory


def _download_verified(
    name: str, remote_file: RemoteFile, path: Path, missing_files: Sequence[RemoteFile]
) -> None:
    """Create `path`. After a failure, `path`.part remains for the next run to resume."""
    partial_path = path.with_name(f"{path.name}.part")
    try:
        was_resumed = partial_path.exists()
        _download_with_retries(remote_file.url, partial_path)
        is_valid = remote_file.matches_checksum(partial_path)
        if was_resumed and not is_valid:  # The part from an earlier run may be corrupt.
            partial_path.unlink()
            _download_with_retries(remote_file.url, partial_path)
            is_valid = remote_file.matches_checksum(partial_path)
    except _TransferError as error:
        urls = "".join(f"\n  {f.url}" for f in missing_files if not path.with_name(f.name).exists())
        raise InputError(
            f"Cannot download {name} ({error}). Run again to resume, or fetch{urls}\n"
            f"into {path.parent}, or give an extracted copy as {name}:PATH."
        ) from error
    if not is_valid:
        partial_path.unlink()
        raise InputError(
            f"{remote_file.url} arrived without the checksum {remote_file.checksum}, and was "
            f"discarded. Try again, or give an extracted copy as {name}:PATH."
        )
    partial_path.rename(path)


def _download_with_retries(url: str, path: Path) -> None:
    delays, largest_size = iter(RETRY_DELAYS_SECONDS), _get_size(path)
    while True:
        try:
            return _transfer_remainder(url, path)
        except _TransferError as error:
            if _get_size(path) > largest_size:
                delays, largest_size = iter(RETRY_DELAYS_SECONDS), _get_size(path)
            if error.min_delay_seconds is None or (delay := next(delays, None)) is None:
                raise
            delay = max(delay, error.min_delay_seconds)
            logger.warning("Downloading %s failed (%s). Retrying in %g s.", url, error, delay)
            time.sleep(delay)


def _transfer_remainder(url: str, path: Path) -> None:
    """Append the rest of `url` to `path`, or replace `path` if the server ignores the range."""
    import requests
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    offset = _get_size(path)
    headers = _REQUEST_HEADERS | ({"Range": f"bytes={offset}-"} if offset else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if offset and response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # The file is complete, or else fails its checksum.
            if not response.ok:
                cause = f"HTTP {response.status_code} {response.reason}"
                retry_after = response.headers.get("Retry-After", "")
                delay = (
                    min(int(retry_after), _MAX_RETRY_AFTER_SECONDS)
                    if retry_after.isdecimal()
                    else 0
                )
                raise _TransferError(
                    cause, delay if response.status_code in _RETRY_STATUSES else None
                )
            if response.status_code != HTTPStatus.PARTIAL_CONTENT:
                offset = 0
            size = offset + int(response.headers.get("Content-Length", 0))
            description = url.rpartition("/")[2]
            with (
                path.open("ab" if offset else "wb") as file,
                tqdm(
                    desc=description, initial=offset, total=size, unit="B", unit_scale=True
                ) as bar,
            ):
                for chunk in response.iter_content(_CHUNK_BYTES):
                    bar.update(file.write(chunk))
    except requests.RequestException as error:
        if "timed out" in str(error):  # requests reports a stalled body as a ConnectionError.
            raise _TransferError(f"timed out: no data for {TIMEOUT_SECONDS:g} s") from error
        raise _TransferError(f"the connection failed: {type(error).__name__}") from error
    if _get_size(path) < size:
        raise _TransferError("the connection closed before the end of the file")


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _extract_file(path: Path, directory: Path) -> None:
    """Neither extractor writes outside `directory`."""
    try:
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as zip_archive:
                zip_archive.extractall(directory)
        elif ".tar" in path.suffixes:
            with tarfile.open(path) as tar_archive:
                tar_archive.extractall(directory, filter="data")
        else:
            shutil.copy(path, directory)
    except (tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be extracted: {error}.") from error
