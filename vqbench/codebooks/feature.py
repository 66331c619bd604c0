"""Features: the vectors that are quantised, and their conversion from and to audio."""

import math
from collections.abc import Set
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from vqbench import tags
from vqbench.arrays import Array
from vqbench.components.validation import Range
from vqbench.errors import PluginError
from vqbench.protocols import Mixture, Training
from vqbench.search.protocols import Mixing
from vqbench.stft import Stft, Window


def compress(magnitudes: Array, exponent: float) -> Array:
    """Return `magnitudes ** exponent`, or their natural logarithm if `exponent` is 0."""
    return _raise_to_power(magnitudes, exponent) if exponent else np.log(magnitudes)


def expand(values: Array, exponent: float) -> Array:
    """Return the magnitudes for which `compress(magnitudes, exponent)` is `values`."""
    return _raise_to_power(values, 1 / exponent) if exponent else np.exp(values)


def _raise_to_power(values: Array, exponent: float) -> Array:
    """NumPy is ten times as fast for the exponents 2 and 1/2, so 4 and 1/4 apply them twice."""
    if exponent in (4, 0.25):
        return (values ** math.sqrt(exponent)) ** math.sqrt(exponent)
    return values**exponent


@dataclass(frozen=True)
class Observation:
    """A mixture in the domain of a feature.

    Attributes:
        frames: Shape (frames, dims).
        offsets: Added to each source's candidates in each frame, shape (2, frames, dims).
    """

    frames: Array
    offsets: Array | None = None


class Feature:
    """The base class of features. A subclass defines at least `encode` and `synthesise`.

    Attributes:
        hop_ms: The interval between frames.
        exponent: The values are proportional to the level to this power; 0 means its logarithm.
        frame_stride: Only every n-th frame is decoded, and the frames between are interpolated.
        decoder: The decoder to use where a combination names none.
        reconstruction: The reconstruction to use where a combination names none.
    """

    provides: ClassVar[Set[str]] = frozenset()
    decoder: ClassVar[str] = ""
    reconstruction: ClassVar[str] = ""
    hop_ms: float = 10
    exponent: float = 1
    frame_stride: int = 1

    def encode(self, audio: Array, rate: int) -> Array:
        """Convert clean audio (samples,), at an RMS near 1, to vectors (frames, dims)."""
        raise NotImplementedError

    def augment_training(self, training: Training) -> Training:
        """Return the audio to train on. An override can add perturbed copies."""
        return training

    def observe(self, mixture: Mixture) -> Observation:
        """Convert a mixture to the frames that the search explains."""
        return Observation(self.encode(mixture.audio, mixture.rate))

    def candidates(self, vectors: Array, gain: float) -> Array:
        """Return codevectors (..., dims) for a source whose amplitude is multiplied by `gain`."""
        return vectors * gain**self.exponent if self.exponent else vectors + float(np.log(gain))

    def synthesise(self, vectors: Array, mixture: Mixture) -> Array:
        """Convert one source's vectors (frames, dims) to audio of the mixture's length."""
        raise NotImplementedError

    def information(self, vectors: Array, rate: int) -> Array:
        """Return the Fisher information of each value of `vectors`, shape (frames, dims)."""
        raise PluginError(f"{type(self).__name__} does not define information().")

    def levels(self, dims: int) -> int:
        """Return how many of `dims` coordinates are levels. The rest are carried coordinates."""
        return dims

    def combine(self, mixing: Mixing) -> Mixing:
        """Extend a mixing model of the levels to whole vectors."""
        return mixing


@dataclass(frozen=True)
class SpectralFeature(Feature):
    """Compressed STFT magnitudes. For another representation, override `encode` and `magnitudes`.

    Every subclass works with masks. One whose values do not each increase with a magnitude, such as
    cepstral coefficients, must replace `provides`.

    Attributes:
        window_ms: The length of the STFT window.
        padding: The FFT size, in window lengths.
        floor_db: The minimum magnitude, relative to a source's mean power in a bin.
    """

    provides: ClassVar[Set[str]] = frozenset({tags.MAGNITUDE})
    implied_tags: ClassVar[Set[str]] = frozenset({tags.SPECTRAL})

    window_ms: Annotated[float, Range(1, 1024)] = 32
    hop_ms: Annotated[float, Range(0.25, 512)] = 10
    padding: Annotated[int, Range(1, 64)] = 2
    window: Window = "hamming"
    floor_db: Annotated[float, Range(-150, 20)] = -40

    def stft(self, rate: int) -> Stft:
        """Return the transform at `rate` Hz."""
        return Stft.from_milliseconds(rate, self.window_ms, self.hop_ms, self.padding, self.window)

    def encode(self, audio: Array, rate: int) -> Array:
        """Convert audio (samples,) to floored, compressed magnitudes (frames, bins)."""
        magnitudes = np.abs(self.stft(rate)(audio))
        return compress(np.maximum(magnitudes, 10 ** (self.floor_db / 20)), self.exponent)

    def candidates(self, vectors: Array, gain: float) -> Array:
        """Apply `gain` to the power above the floor only: the observation's floor is fixed."""
        if not tags.get_provided_tags(self) & {tags.MAGNITUDE, tags.LOG_MAGNITUDE}:
            return super().candidates(vectors, gain)
        powers = expand(vectors, self.exponent) ** 2
        floors = np.minimum(powers, 10 ** (self.floor_db / 10))
        return compress(np.sqrt(gain**2 * (powers - floors) + floors), self.exponent)

    def magnitudes(self, vectors: Array, rate: int) -> Array:
        """Convert vectors (count, dims) to STFT magnitudes (count, bins)."""
        return expand(vectors, self.exponent)

    def synthesise(self, vectors: Array, mixture: Mixture) -> Array:
        """Invert the magnitudes of `vectors` (frames, dims) with the mixture's phase."""
        stft = self.stft(mixture.rate)
        phases = np.exp(1j * np.angle(stft(mixture.audio)))
        return stft.inverse(self.magnitudes(vectors, mixture.rate) * phases, len(mixture.audio))
