"""Decoding with FFmpeg, through PyAV: containers, and streams that libsndfile would truncate."""

import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any

import av
import numpy as np
import soxr

from vqbench.arrays import Array
from vqbench.audio.channels import scale_samples
from vqbench.audio.decoder import TRUNCATED_MESSAGE, AudioDecoder, AudioError, validate_duration
from vqbench.audio.headers import find_ogg_links, is_shorten_sphere

# After skipping packets, a lossy decoder must decode this much to converge.
PREROLL_SECONDS = 2
# Demuxers whose duration comes from the header. The others estimate it from the bit rate.
_EXACT_DURATION_DEMUXERS = ("mov", "matroska", "asf", "flac", "wv", "ape", "nistsphere")
# Playlist demuxers such as hls and concat are excluded: they open other files and URLs.
_DEMUXERS = (
    *_EXACT_DURATION_DEMUXERS,
    *("aac", "ac3", "aiff", "amr", "au", "avi", "caf", "eac3", "flv", "mp3", "mpeg", "mpegts"),
    *("ogg", "shn", "w64", "wav"),
)
# Versions of PyAV that have this option raise UnicodeDecodeError for a Latin-1 tag without it.
_OPEN_KEYWORDS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if hasattr(av.container.Container, "metadata_errors") else {}
)
_DURATION_TOLERANCE_SECONDS = 0.25
# The encoder delay and final padding, which packets contain and a declared length excludes.
_MAX_PADDING_SAMPLES = 3 * 1152


@dataclass(frozen=True)
class StreamIndex:
    """The result of decoding a file's first audio stream once.

    Attributes:
        rate: The sample rate of the first frame, in Hz.
        sample_count: The decoded length at `rate`.
        channel_count: The maximum over all frames.
        packet_offsets: (packet_count,), the index of the first sample that each packet decodes
            to. None if packets cannot be skipped.
    """

    rate: int
    sample_count: int
    channel_count: int
    packet_offsets: Array | None


@contextmanager
def open_packets(path: Path) -> Iterator[Iterator[Any]]:
    """Yield an iterator over the packets of the first audio stream in `path`.

    Raises:
        AudioError: FFmpeg fails anywhere in the context.
    """
    try:
        with closing(_iterate_packets(path)) as packets:
            yield packets
    except av.FFmpegError as error:
        if is_shorten_sphere(path):
            raise AudioError(
                "is shorten-compressed SPHERE that FFmpeg cannot decode. Convert it with "
                "`sph2pipe -f wav IN OUT.wav`"
            ) from error
        raise AudioError("is not audio, or is truncated or damaged") from error


def matches_packets(path: Path, sample_count: int, rate: int) -> bool:
    """Return whether libsndfile's length of an MP3 or Ogg file covers all its packets.

    It does not for an MP3 without a length frame, for joined MP3s or for chained Ogg streams.
    """
    if ogg_links := find_ogg_links(path):
        return len(ogg_links) == 1
    with open_packets(path) as packets:
        first_packet = next(packets)
        # An MP3's start time is the encoder delay, which only a length frame declares.
        has_length_frame = bool(first_packet.stream.start_time)
        time_base = first_packet.stream.time_base
        duration = sum(packet.duration or 0 for packet in chain([first_packet], packets))
    excess_samples: int = round(duration * time_base * rate) - sample_count
    return excess_samples <= _MAX_PADDING_SAMPLES if has_length_frame else excess_samples == 0


def build_index(path: Path) -> StreamIndex:
    """Decode `path` once to measure it.

    Raises:
        AudioError: It is not audio, or is empty, truncated, damaged or longer than MAX_HOURS.
    """
    seconds, end_seconds, declared_seconds, channel_count = 0.0, 0.0, 0.0, 0
    packet_seconds, rates = list[float](), dict[int, None]()
    with open_packets(path) as packets:
        for packet in packets:
            if not packet_seconds:
                declared_seconds = _get_declared_seconds(packet.stream)
            validate_duration(max(seconds, declared_seconds))
            packet_seconds.append(seconds)
            if packet.pts is not None:
                end_timestamp = packet.pts + (packet.duration or 0)
                end_seconds = max(end_seconds, float(end_timestamp * packet.time_base))
            for frame in _decode_packet(packet):
                seconds += frame.samples / frame.sample_rate
                rates[frame.sample_rate] = None
                channel_count = max(channel_count, frame.layout.nb_channels)
    if max(seconds, end_seconds) + _DURATION_TOLERANCE_SECONDS < declared_seconds:
        raise AudioError(TRUNCATED_MESSAGE)
    if not rates:
        raise AudioError("holds no samples")
    rate = next(iter(rates))
    # A decoder that starts in the middle of an Ogg link would discard the encoder delay there.
    is_seekable = len(rates) == 1 and not find_ogg_links(path)
    offsets = np.rint(np.array(packet_seconds) * rate).astype(np.int64) if is_seekable else None
    return StreamIndex(rate, round(seconds * rate), channel_count, offsets)


class FfmpegDecoder(AudioDecoder):
    """Decodes the packets from `open_packets`, given the file's `build_index`."""

    def __init__(self, packets: Iterator[Any], index: StreamIndex) -> None:
        self.rate = index.rate
        self.sample_count = index.sample_count
        self.channel_count = index.channel_count
        self._packet_offsets = index.packet_offsets
        self._packets = packets
        self._packet_index = 0
        self._chunks = self._iterate_chunks()
        self._buffer: Array = np.empty((0, self.channel_count))

    def read_samples(self, sample_count: int) -> Array:
        sample_count = min(sample_count, self.sample_count - self.position)
        chunks, buffered_count = [self._buffer], len(self._buffer)
        while buffered_count < sample_count and (chunk := next(self._chunks, None)) is not None:
            chunks.append(chunk)
            buffered_count += len(chunk)
        block, self._buffer = np.split(np.concatenate(chunks), [sample_count])
        self.position += len(block)
        return block

    def seek_before(self, target: int) -> None:
        if (offsets := self._packet_offsets) is None:
            return
        preroll_start = target - PREROLL_SECONDS * self.rate
        preroll_index, target_index = np.searchsorted(offsets, [preroll_start, target], "right") - 1
        if preroll_index <= self._packet_index:
            return
        for _ in islice(self._packets, preroll_index - self._packet_index):
            pass  # Demuxing without decoding.
        for packet in islice(self._packets, target_index - preroll_index):
            with suppress(av.InvalidDataError):  # It may depend on a skipped packet.
                packet.decode()
        self._packet_index, self.position = int(target_index), int(offsets[target_index])
        self._chunks, self._buffer = self._iterate_chunks(), self._buffer[:0]

    def _iterate_frames(self) -> Iterator[Any]:
        while (packet := next(self._packets, None)) is not None:
            self._packet_index += 1
            yield from _decode_packet(packet)

    def _iterate_chunks(self) -> Iterator[Array]:
        """Yield (samples, channel_count) at `rate`. Joined MP3s may change both in midstream."""
        for rate, frames in groupby(self._iterate_frames(), lambda frame: frame.sample_rate):
            chunks = map(self._convert_frame, frames)
            if rate == self.rate:
                yield from chunks
                continue
            resampler = soxr.ResampleStream(rate, self.rate, self.channel_count, "float64")
            yield from (resampler.resample_chunk(np.ascontiguousarray(chunk)) for chunk in chunks)
            # One extra input sample, so that rounding never leaves the output short.
            yield resampler.resample_chunk(np.zeros((1, self.channel_count)), last=True)

    def _convert_frame(self, frame: Any) -> Array:
        samples = scale_samples(frame.to_ndarray())
        samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
        if samples.shape[1] < self.channel_count:
            return samples[:, np.arange(self.channel_count) % samples.shape[1]]
        return samples


def _iterate_packets(path: Path) -> Generator[Any, None, None]:
    """FFmpeg cannot change codec parameters within an Ogg file, so each link is opened alone."""
    options = {"format_whitelist": ",".join(_DEMUXERS), "protocol_whitelist": "file"}
    link_sizes = find_ogg_links(path)
    # A file object without a name has no suffix, so only its content selects the demuxer.
    with path.open("rb") as named_file, open(named_file.fileno(), "rb", closefd=False) as file:
        links = (io.BytesIO(file.read(size)) for size in link_sizes)
        for source in links if len(link_sizes) > 1 else [file]:
            with av.open(source, "r", options=options, **_OPEN_KEYWORDS) as container:
                if not container.streams.audio:
                    raise AudioError("has no audio stream")
                yield from container.demux(container.streams.audio[0])


def _decode_packet(packet: Any) -> list[Any]:
    try:
        return list(packet.decode())
    except av.InvalidDataError:
        # The tags between joined MP3 or AAC files reach the decoder as invalid packets.
        if packet.stream.container.format.name in ("mp3", "aac"):
            return []
        raise


def _get_declared_seconds(stream: Any) -> float:
    """Return the stream's duration according to the header, or 0 if the header has none."""
    container = stream.container
    if not container.format.name.startswith(_EXACT_DURATION_DEMUXERS):
        return 0.0
    if len(container.streams) > 1 and not container.format.name.startswith("mov"):
        return 0.0  # Only MP4 declares a duration for each stream, and a video may be longer.
    if stream.duration:
        return float(stream.duration * stream.time_base)
    return float((container.duration or 0) / av.time_base)
