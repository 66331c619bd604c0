"""References to parts of audio files, which are small enough to send to a worker."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from vqbench.arrays import Array
from vqbench.audio import read_spans


@dataclass(frozen=True, slots=True)
class AudioSpan:
    """Samples `start` to `stop` of a file, counted at the file's own `rate`."""

    path: Path
    digest: str
    """The digest of the file's decoded samples."""
    rate: int
    start: int
    stop: int
    channel: int | None = None

    @property
    def sample_count(self) -> int:
        return self.stop - self.start

    @property
    def seconds(self) -> float:
        return self.sample_count / self.rate

    @property
    def content_key(self) -> tuple[str, int, int]:
        """Equal for spans with equal samples, whatever the files' names."""
        return self.digest, self.start, self.stop

    def with_range(self, start: int, stop: int) -> "AudioSpan":
        """Return samples `start` to `stop` of the same file."""
        return AudioSpan(self.path, self.digest, self.rate, start, stop, self.channel)


def sum_seconds(spans: Iterable[AudioSpan]) -> float:
    """Return the total duration of `spans`."""
    return sum(span.seconds for span in spans)


def truncate_spans(spans: Iterable[AudioSpan], seconds: float) -> tuple[AudioSpan, ...]:
    """Return the first `seconds` of the concatenation of `spans`."""
    truncated = []
    for span in spans:
        if (remaining_samples := round(seconds * span.rate)) <= 0:
            break
        stop = min(span.stop, span.start + remaining_samples)
        truncated.append(span.with_range(span.start, stop))
        seconds -= span.seconds
    return tuple(truncated)


def load_spans(spans: Sequence[AudioSpan]) -> list[Array]:
    """Return each span's samples (samples,) at its own rate, decoding each file once if possible.

    Raises:
        InputError: A file cannot be read.
    """
    # `read_spans` needs sorted, disjoint ranges, so an overlapping span starts another pass.
    passes: dict[tuple[Path, int | None], list[list[AudioSpan]]] = defaultdict(list)
    for span in sorted(set(spans), key=lambda span: span.start):
        file_passes = passes[span.path, span.channel]
        if file_passes and file_passes[-1][-1].stop <= span.start:
            file_passes[-1].append(span)
        else:
            file_passes.append([span])
    samples: dict[AudioSpan, Array] = {}
    for (path, channel), file_passes in passes.items():
        for group in file_passes:
            ranges = [(span.start, span.stop) for span in group]
            samples.update(zip(group, read_spans(path, ranges, channel=channel), strict=True))
    return [samples[span] for span in spans]


def remove_dc_offset(audio: Array) -> Array:
    """Return `audio` (samples,) minus its mean."""
    return audio - float(audio.mean())
