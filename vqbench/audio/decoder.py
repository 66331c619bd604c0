"""The interface that the libsndfile and FFmpeg decoders share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from vqbench.arrays import Array

MAX_HOURS = 12
BLOCK_LENGTH = 1 << 17
TRUNCATED_MESSAGE = "is truncated: it ends before the length that it declares"


class AudioError(Exception):
    """Audio cannot be used. The message is a predicate, to which the caller prefixes the path."""


class AudioDecoder(ABC):
    """A forward-only reader of one open file.

    Attributes:
        rate: The sample rate in Hz.
        sample_count: The length of each channel.
        channel_count: The number of channels.
        position: The index of the next sample that `read_samples` returns.
    """

    rate: int
    sample_count: int
    channel_count: int
    position = 0

    @abstractmethod
    def read_samples(self, sample_count: int) -> Array:
        """Return float64 (sample_count, channel_count), with fewer rows at the end of the file."""

    @abstractmethod
    def seek_before(self, target: int) -> None:
        """Advance `position` as close to `target` as the codec can seek exactly, if at all."""

    def skip_to(self, target: int) -> None:
        """Advance `position` to `target`, or to the end of a shorter file."""
        self.seek_before(target)
        for offset in range(self.position, target, BLOCK_LENGTH):
            self.read_samples(min(BLOCK_LENGTH, target - offset))

    def iterate_blocks(self, block_length: int) -> Iterator[Array]:
        """Yield the remaining samples as (block_length, channel_count), the last block shorter."""
        while len(block := self.read_samples(block_length)):
            yield block
        if self.position < self.sample_count:
            raise AudioError(f"is truncated: it ends after {self.position / self.rate:.2f} s")


def validate_duration(seconds: float) -> None:
    """Raise AudioError if `seconds` exceeds MAX_HOURS."""
    if seconds > MAX_HOURS * 3600:
        raise AudioError(
            f"is longer than the limit of {MAX_HOURS} hours. Cut it into shorter files"
        )
