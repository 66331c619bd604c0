"""One cached pass over each file, for its digest, length, frame energies and landmarks."""

import base64
import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vqbench import audio
from vqbench.arrays import Array
from vqbench.corpus.fingerprint import extract_landmarks
from vqbench.corpus.spans import AudioSpan
from vqbench.errors import InputError
from vqbench.files import compute_digest, get_cache_directory, write_text

FRAMES_PER_SECOND = 50
_FLOOR_DB = -160
_FRAMES_PER_BLOCK = 1024
# Recordings often begin or end with a few equal samples, which are not padding.
_MIN_PADDING_SECONDS = 0.1
_MAX_THREADS = 8


class AudioFile(NamedTuple):
    """A file and the channel to read from it. None means its only signal."""

    path: Path
    channel: int | None = None


@dataclass(frozen=True)
class AudioMetadata:
    """The result of decoding one file. If `error` is set, the other fields are empty."""

    digest: str = ""
    """The digest of the decoded samples and their rate."""
    sample_count: int = 0
    rate: int = 0
    signal_start: int = 0
    signal_stop: int = 0
    """Samples outside `signal_start` to `signal_stop` are constant padding."""
    encoded_energies: str = ""
    encoded_landmarks: str = ""
    error: str = ""

    @property
    def hop_length(self) -> int:
        return _get_hop_length(self.rate)

    @cached_property
    def frame_energy_db(self) -> Array:
        """uint8 dB above the floor for each frame from `signal_start`. Digital silence is 0."""
        return np.frombuffer(base64.b64decode(self.encoded_energies), np.uint8)

    def decode_landmarks(self) -> Array:
        """Return the landmarks, with times counted from `signal_start`."""
        return np.frombuffer(base64.b64decode(self.encoded_landmarks), "<u4")

    def create_span(self, file: AudioFile) -> AudioSpan:
        """Return the span of the complete `file`, padding included."""
        return AudioSpan(file.path, self.digest, self.rate, 0, self.sample_count, file.channel)


def scan_files(
    files: Iterable[AudioFile], *, use_cache: bool = True
) -> dict[AudioFile, AudioMetadata]:
    """Return each file's metadata, decoding only the files that changed since the last scan."""
    files_by_directory = defaultdict(list)
    for file in dict.fromkeys(files):
        files_by_directory[file.path.parent].append(file)
    pool = ThreadPoolExecutor(min(_MAX_THREADS, os.cpu_count() or 1))
    try:
        cached = {
            directory: dict(read_cache_entry(str(directory)) or {})
            for directory in files_by_directory
        }
        jobs = {}
        for directory, directory_files in files_by_directory.items():
            for file in directory_files:
                file_version = _get_file_version(file.path)
                if cached[directory].get(_format_key(file), [None])[0] != file_version:
                    jobs[file] = file_version, pool.submit(_scan_file, file)
        metadata = {}
        for directory, directory_files in files_by_directory.items():
            entries = cached.pop(directory)
            changed_files = [file for file in directory_files if file in jobs]
            for file in changed_files:
                file_version, job = jobs.pop(file)
                entries[_format_key(file)] = [file_version, *astuple(job.result())]
            if changed_files and use_cache:
                write_cache_entry(str(directory), entries)
            for file in directory_files:
                metadata[file] = AudioMetadata(*entries[_format_key(file)][1:])
        return metadata
    finally:
        pool.shutdown(cancel_futures=True)


def read_cache_entry(key: str) -> Any:
    """Return the JSON value cached under `key`, or None if it is absent, damaged or outdated."""
    with suppress(OSError, ValueError):
        checksum, _, text = _get_entry_path(key).read_text(encoding="utf-8").partition("\n")
        if checksum == _compute_checksum(text):
            return json.loads(text)
    return None


def write_cache_entry(key: str, value: Any) -> None:
    """Cache a JSON value. A full or read-only cache is ignored, since it only costs time."""
    text = json.dumps(value)
    with suppress(OSError):
        write_text(_get_entry_path(key), f"{_compute_checksum(text)}\n{text}")


def _scan_file(file: AudioFile) -> AudioMetadata:
    try:
        sample_count, rate = audio.read_audio_info(file.path)
        block_length = _FRAMES_PER_BLOCK * _get_hop_length(rate)
        digest = hashlib.sha256(str(rate).encode())
        analyses = []
        start, stop, position, previous_sample = sample_count, 0, 0, None
        for block in audio.read_blocks(file.path, block_length, channel=file.channel):
            digest.update(block.astype("<f4").tobytes())
            analyses.append(_analyse_block(block, rate, position))
            changes = np.empty(len(block), bool)
            changes[0] = previous_sample is not None and block[0] != previous_sample
            np.not_equal(block[1:], block[:-1], out=changes[1:])
            if changes.any():
                start = min(start, position + int(changes.argmax()))
                stop = position + len(block) - 1 - int(changes[::-1].argmax())
            position, previous_sample = position + len(block), block[-1]

        min_padding = _MIN_PADDING_SECONDS * rate
        start = start if start >= min_padding else 0
        stop = stop if sample_count - stop >= min_padding else sample_count
        if start >= stop:
            return AudioMetadata(error="is silent (a constant value).")
        if stop - start < sample_count:
            # Frames are aligned to the signal, so that padding does not move any boundary.
            ranges = [(i, min(stop, i + block_length)) for i in range(start, stop, block_length)]
            blocks = audio.read_spans(file.path, ranges, channel=file.channel)
            analyses = [_analyse_block(b, rate, i * block_length) for i, b in enumerate(blocks)]
    except InputError as error:
        return AudioMetadata(error=str(error).removeprefix(f"{file.path}: "))
    energies, landmarks = (
        base64.b64encode(b"".join(parts)).decode() for parts in zip(*analyses, strict=True)
    )
    digest_text = digest.hexdigest()[:32]
    return AudioMetadata(digest_text, sample_count, rate, start, stop, energies, landmarks)


def _analyse_block(block: Array, rate: int, position: int) -> tuple[bytes, bytes]:
    """Return the frame energies and the landmarks of a block that starts at sample `position`."""
    hop_length = _get_hop_length(rate)
    frames = np.append(block, np.full(-len(block) % hop_length, block[-1])).reshape(-1, hop_length)
    energy_db = 10 * np.log10(frames.var(axis=1) + 1e-30)  # The variance ignores a DC offset.
    energies = np.rint(energy_db - _FLOOR_DB).clip(0, 255).astype(np.uint8)
    landmarks = extract_landmarks(block, rate, position / rate)
    return energies.tobytes(), landmarks.astype("<u4").tobytes()


def _get_hop_length(rate: int) -> int:
    return max(2, rate // FRAMES_PER_SECOND)


def _format_key(file: AudioFile) -> str:
    return f"{file.path.name}/{file.channel}"


def _get_file_version(path: Path) -> list[int]:
    try:
        status = path.stat()
    except OSError:
        return []
    # The change time reveals a repaired permission, or a copy that kept its modification time.
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@cache
def get_code_version() -> str:
    """Return a digest of the code that decodes and prepares audio, for cache keys."""
    paths = sorted(Path(__file__).parent.glob("*.py"))
    sources = [path.read_text(encoding="utf-8") for path in paths]
    return compute_digest(sources, audio.get_decoder_version())


def _compute_checksum(text: str) -> str:
    return hashlib.sha256((get_code_version() + text).encode()).hexdigest()


def _get_entry_path(key: str) -> Path:
    return get_cache_directory() / "surveys" / f"{compute_digest(key)}.json"
