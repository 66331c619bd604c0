"""The unprocessed mixture and the ideal masks, which every leaderboard includes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import Array, Mixture, Model, Range, Stft, tags
from vqbench_plugins.reconstructions.masks import BinaryMask, WienerMask


@dataclass(frozen=True)
class Unprocessed:
    """The mixture itself, as every estimate."""

    baseline: ClassVar = True
    max_sources: ClassVar = None
    ordered_outputs: ClassVar = True

    def separate(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        return np.tile(mixture.audio, (mixture.source_count, 1))


@dataclass(frozen=True)
class IdealBinaryMask:
    """Assign each bin to the clean source that is loudest in it."""

    baseline: ClassVar = True
    max_sources: ClassVar = None
    needs: ClassVar = {tags.CLEAN_SOURCES}
    mask: ClassVar[BinaryMask | WienerMask] = BinaryMask()

    window_ms: Annotated[float, Range(1, 1024)] = 32
    hop_ms: Annotated[float, Range(0.25, 512)] = 10

    def stft(self, rate: int) -> Stft:
        return Stft.from_milliseconds(rate, self.window_ms, self.hop_ms, padding=2)

    def separate(self, mixture: Mixture, models: Sequence[Model]) -> Array:
        assert mixture.sources is not None
        stft = self.stft(mixture.rate)
        masks = self.mask(*np.abs(stft(mixture.sources)))
        return stft.inverse(masks * stft(mixture.audio), len(mixture.audio))


@dataclass(frozen=True)
class IdealWiener(IdealBinaryMask):
    """Divide each bin in proportion to the clean sources' powers."""

    mask: ClassVar[BinaryMask | WienerMask] = WienerMask()
