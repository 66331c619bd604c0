"""Compressed powers in bands that widen with frequency."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np

from vqbench import Array, Range, SpectralFeature, Training, compress, expand, resample, tags
from vqbench_plugins import citations


@dataclass(frozen=True)
class BandSpectrum(SpectralFeature):
    """A root of the power in bands: single bins up to `knee_hz`, and log-spaced above it."""

    provides: ClassVar = {tags.MAGNITUDE, tags.POSITIVE}
    reconstruction: ClassVar = "wiener-mask"
    citation: ClassVar = f"{citations.PLP}\n\n{citations.SPEED_PERTURBATION}"

    window_ms: Annotated[float, Range(8, 256)] = 64
    hop_ms: Annotated[float, Range(0, 128)] = 0  # 0 selects window_ms / 4
    padding: Annotated[int, Range(1, 8)] = 1
    window: Literal["hamming", "hann", "sqrt-hann"] = "hann"
    floor_db: Annotated[float, Range(-150, 20)] = -100
    exponent: Annotated[float, Range(0.1, 4)] = 0.25  # of the magnitude
    knee_hz: Annotated[float, Range(250, 48000)] = 500
    frame_stride: Annotated[int, Range(1, 8)] = 2
    speed_change: Annotated[float, Range(0, 0.5)] = 0.05  # also train at 1 -/+ this speed

    def __post_init__(self) -> None:
        object.__setattr__(self, "hop_ms", self.hop_ms or self.window_ms / 4)

    def assign_bands(self, rate: int) -> Array:
        """Return the band index of each STFT bin, shape (bins,)."""
        stft = self.stft(rate)
        bins, knee_bin = np.arange(stft.bins), self.knee_hz * self.window_ms * self.padding / 1000
        warped = np.minimum(bins, knee_bin) + knee_bin * np.log(np.maximum(bins / knee_bin, 1))
        bands: Array = np.rint(warped).astype(int)
        return bands

    def augment_training(self, training: Training) -> Training:
        rate = training.rate
        utterances = [
            resample(audio, rate, round(rate / speed))
            for speed in sorted({1 - self.speed_change, 1, 1 + self.speed_change})
            for audio in training.utterances
        ]
        return replace(training, utterances=utterances)

    def encode(self, audio: Array, rate: int) -> Array:
        bin_powers = np.abs(self.stft(rate)(audio.astype(np.float32))) ** 2
        first_bins = np.unique(self.assign_bands(rate), return_index=True)[1]
        powers = np.add.reduceat(bin_powers, first_bins, axis=1)
        return compress(np.sqrt(np.maximum(powers, 10 ** (self.floor_db / 10))), self.exponent)

    def magnitudes(self, vectors: Array, rate: int) -> Array:
        bands = self.assign_bands(rate)
        widths = np.bincount(bands).astype(np.float32)
        magnitudes: Array = (expand(vectors, self.exponent) / np.sqrt(widths))[:, bands]
        return magnitudes
