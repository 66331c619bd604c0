"""Reading audio files as mono float64 samples.

libsndfile decodes every file that it can read to the end, and FFmpeg decodes the others. Every
function raises InputError, with the path and the cause, for a file that cannot be used.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile
import soxr

from vqbench.arrays import Array
from vqbench.audio import channels
from vqbench.audio.decoder import (
    BLOCK_LENGTH,
    TRUNCATED_MESSAGE,
    AudioDecoder,
    AudioError,
    validate_duration,
)
from vqbench.audio.headers import is_truncated
from vqbench.audio.sndfile import SequentialSoundFile, SndfileDecoder, encode_path
from vqbench.errors import InputError
from vqbench.files import compute_digest

if TYPE_CHECKING:
    from vqbench.audio.ffmpeg import StreamIndex

# libsndfile reports a larger length for a stream whose header has none.
_UNKNOWN_LENGTH = 1 << 62
# A multi-channel file up to this size (32 MiB) is analysed in memory, and so decoded only once.
_MAX_BUFFERED_SAMPLES = 1 << 22


class _FileVersion(NamedTuple):
    """A key for the in-process caches, which changes whenever the file does."""

    path: Path
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def read_audio(
    path: Path | str,
    rate: int | None = None,
    *,
    channel: int | None = None,
    allow_silence: bool = False,
) -> tuple[Array, int]:
    """Read a complete audio file.

    Args:
        path: A file in any supported format, whatever its suffix.
        rate: The sample rate to convert to, in Hz. The default is the file's own.
        channel: The channel to read, counted from 1, and ignored for a mono file. By default
            the channels must hold one signal: equal, opposed, silent or slightly delayed.
        allow_silence: Accept a file whose samples are all zero.

    Returns:
        The samples as float64 (samples,), and their rate in Hz.

    Raises:
        InputError: The file is missing, damaged, truncated, silent or longer than 12 hours, holds
            NaN, lacks `channel`, or has channels with different signals and `channel` is None.
    """
    with _inspect_file(path) as version, _open_decoder(version) as decoder:
        blocks = _iterate_mono_blocks(version, decoder, BLOCK_LENGTH, channel, allow_silence)
        audio = np.concatenate(list(blocks))
    output_rate = rate or decoder.rate
    return resample(audio, decoder.rate, output_rate), output_rate


def read_blocks(
    path: Path | str, block_length: int, *, channel: int | None = None, allow_silence: bool = False
) -> Iterator[Array]:
    """Yield the samples of `read_audio` as (block_length,) arrays, the last one shorter.

    Raises:
        InputError: As `read_audio`, possibly only after the last block.
    """
    with _inspect_file(path) as version, _open_decoder(version) as decoder:
        yield from _iterate_mono_blocks(version, decoder, block_length, channel, allow_silence)


def read_spans(
    path: Path | str, spans: Iterable[tuple[int, int]], *, channel: int | None = None
) -> Iterator[Array]:
    """Yield `read_audio(path)[0][start:stop]` for each (start, stop), seeking where possible.

    Args:
        path: The audio file.
        spans: Sample indices at the file's own rate, sorted and not overlapping.
        channel: As in `read_audio`.

    Raises:
        InputError: The file cannot be read, or ends before a span does.
        ValueError: The spans are not sorted, or overlap.
    """
    with _inspect_file(path) as version, _open_decoder(version) as decoder:
        weights = _get_channel_weights(version, decoder, channel)
        for start, stop in spans:
            if start < decoder.position:
                raise ValueError(f"spans must be sorted: start={start} < {decoder.position}")
            decoder.skip_to(start)
            block = decoder.read_samples(stop - start)
            if len(block) < stop - start:
                raise AudioError("has become shorter since the run began")
            yield channels.apply_weights(block, weights)


def read_audio_info(path: Path | str) -> tuple[int, int]:
    """Return (sample_count, rate in Hz), from the header where that is exact.

    Raises:
        InputError: The file is missing, empty, not audio, truncated or longer than 12 hours.
    """
    with _inspect_file(path) as version, _open_decoder(version) as decoder:
        return decoder.sample_count, decoder.rate


def resample(audio: Array, rate: int, new_rate: int) -> Array:
    """Convert `audio` (samples,) from `rate` to `new_rate`, both in Hz, with no delay."""
    if rate == new_rate:
        return audio
    return np.asarray(soxr.resample(audio, rate, new_rate, quality="HQ"))


@cache
def get_decoder_version() -> str:
    """Return a digest of the code and libraries that determine decoded samples, for cache keys."""
    from importlib.metadata import version

    paths = sorted(Path(__file__).parent.glob("*.py"))
    sources = [path.read_text(encoding="utf-8") for path in paths]
    return compute_digest(sources, soundfile.__libsndfile_version__, version("av"))


@contextmanager
def _inspect_file(path: Path | str) -> Iterator[_FileVersion]:
    """Validate the file's size and header, and convert errors in the context to InputError."""
    file_path = Path(path)
    try:
        if not file_path.is_file():
            raise AudioError("is not a file" if file_path.exists() else "does not exist")
        status = file_path.stat()
        if status.st_size == 0:
            raise AudioError("is an empty file")
        with file_path.open("rb") as file:
            if is_truncated(file):
                raise AudioError(TRUNCATED_MESSAGE)
        yield _FileVersion(
            file_path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        )
    except AudioError as error:
        raise InputError(f"{path}: {error}.") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from error


@contextmanager
def _open_decoder(version: _FileVersion) -> Iterator[AudioDecoder]:
    file = None
    with suppress(soundfile.LibsndfileError, TypeError):  # TypeError: the suffix .raw
        file = SequentialSoundFile(encode_path(version.path))
    if file is not None:
        with file:
            if _has_reliable_length(file, version):
                validate_duration(file.frames / file.samplerate)
                yield SndfileDecoder(file)
                return
    from vqbench.audio import ffmpeg

    index = _build_index(version)
    with ffmpeg.open_packets(version.path) as packets:
        yield ffmpeg.FfmpegDecoder(packets, index)


def _has_reliable_length(file: SequentialSoundFile, version: _FileVersion) -> bool:
    """A file that was written to a pipe has a length of 0, or none, in its header."""
    if not 0 < file.frames < _UNKNOWN_LENGTH:
        return False
    return not file.is_packet_stream() or _matches_packets(version, file.frames, file.samplerate)


@lru_cache(maxsize=4096)
def _matches_packets(version: _FileVersion, sample_count: int, rate: int) -> bool:
    from vqbench.audio import ffmpeg

    return ffmpeg.matches_packets(version.path, sample_count, rate)


@lru_cache(maxsize=128)
def _build_index(version: _FileVersion) -> "StreamIndex":
    from vqbench.audio import ffmpeg

    return ffmpeg.build_index(version.path)


def _get_channel_weights(
    version: _FileVersion, decoder: AudioDecoder, channel: int | None
) -> Array:
    weights = channels.select_channel(decoder.channel_count, channel)
    return _compute_downmix_weights(version, decoder.rate) if weights is None else weights


@lru_cache(maxsize=4096)
def _compute_downmix_weights(version: _FileVersion, rate: int) -> Array:
    """The complete file determines the weights, so that all spans of it are consistent."""

    def read_windows(length: int) -> Iterator[Array]:
        with _open_decoder(version) as decoder:
            yield from decoder.iterate_blocks(length)

    return channels.compute_downmix_weights(read_windows, rate)


def _iterate_mono_blocks(
    version: _FileVersion,
    decoder: AudioDecoder,
    block_length: int,
    channel: int | None,
    allow_silence: bool,
) -> Iterator[Array]:
    needs_analysis = channel is None and decoder.channel_count > 1
    if needs_analysis and decoder.sample_count * decoder.channel_count <= _MAX_BUFFERED_SAMPLES:
        (samples,) = decoder.iterate_blocks(decoder.sample_count)
        audio = channels.downmix_array(samples, decoder.rate, channel)
        blocks = (audio[i : i + block_length] for i in range(0, len(audio), block_length))
    else:
        weights = _get_channel_weights(version, decoder, channel)
        blocks = (channels.apply_weights(b, weights) for b in decoder.iterate_blocks(block_length))
    has_signal = False
    for block in blocks:
        if not np.isfinite(block).all():
            raise AudioError(channels.NON_FINITE_MESSAGE)
        has_signal = has_signal or bool(block.any())
        yield block
    if not (has_signal or allow_silence):
        raise AudioError("is silent (all zeros)")
