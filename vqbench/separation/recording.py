"""A mixture to separate: a file or an array, read block by block without its DC offset."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import convert_to_mono, read_audio_info, read_blocks
from vqbench.components.validation import Range, validate_value
from vqbench.errors import InputError

EXCERPT_BLOCK_SECONDS, EXCERPT_BLOCK_COUNT = 2, 15


@dataclass(frozen=True)
class Recording:
    """Mono audio of any length. Memory use does not depend on the length of a file."""

    sample_count: int
    rate: int
    read_stored_blocks: Callable[[int], Iterable[Array]]
    """Returns consecutive blocks of a given number of samples, with the DC offset."""

    @classmethod
    def from_file(cls, path: Path, channel: int | None) -> "Recording":
        reader = partial(read_blocks, path, channel=channel, allow_silence=True)
        return cls(*read_audio_info(path), reader)

    @classmethod
    def from_array(cls, audio: Array, rate: int | None, channel: int | None) -> "Recording":
        if rate is None:
            raise InputError("An array needs its sample rate, as rate=.")
        rate = int(validate_value("rate", rate, Annotated[int, Range(1000)]))
        mono = convert_to_mono(audio, rate, channel=channel, name="The mixture")
        return cls(len(mono), rate, lambda length: np.split(mono, range(length, len(mono), length)))

    @cached_property
    def dc_offset(self) -> float:
        blocks = self.read_stored_blocks(EXCERPT_BLOCK_SECONDS * self.rate)
        return sum(float(block.sum()) for block in blocks) / self.sample_count

    def iterate_blocks(self, seconds: int) -> Iterator[Array]:
        """Yield consecutive blocks of `seconds`, the last one shorter, without the DC offset."""
        dc_offset = self.dc_offset
        return (block - dc_offset for block in self.read_stored_blocks(seconds * self.rate))

    def read_excerpt(self) -> Array:
        """Return at most 30 s that represent the recording: the loudest 2 s of each 15th of it."""
        block_count = -(-self.sample_count // (EXCERPT_BLOCK_SECONDS * self.rate))
        loudest_blocks: dict[int, Array] = {}
        for block_index, block in enumerate(self.iterate_blocks(EXCERPT_BLOCK_SECONDS)):
            section_index = block_index * EXCERPT_BLOCK_COUNT // block_count
            loudest = loudest_blocks.get(section_index, block)
            loudest_blocks[section_index] = max(loudest, block, key=lambda audio: audio @ audio)
        return np.concatenate(list(loudest_blocks.values()))
