"""The short-time Fourier transform, with frame t centred on sample t * hop."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqbench.arrays import Array
from vqbench.errors import InputError

Window: TypeAlias = Literal["hamming", "hann", "sqrt-hann"]
MAX_FFT_SIZE = 16384


def overlap_add(frames: Array, hop: int) -> Array:
    """Sum frames (..., count, length) that start `hop` samples apart. Returns (..., samples)."""
    *leading_shape, frame_count, frame_length = frames.shape
    block_count = -(-frame_length // hop)
    sums = np.zeros((*leading_shape, frame_count + block_count - 1, hop), frames.dtype)
    for index in range(block_count):
        block = frames[..., index * hop : (index + 1) * hop]
        sums[..., index : index + frame_count, : block.shape[-1]] += block
    return sums.reshape(*leading_shape, -1)


@dataclass(frozen=True)
class Stft:
    """An STFT, scaled so that white noise of RMS 1 has power 1 in each bin.

    Attributes:
        length: The window length in samples.
        hop: The interval between frames in samples, at most half of `length`.
        size: The FFT size, from `length` to 16384.
        shape: The window function.
    """

    length: int
    hop: int
    size: int
    shape: Window = "hamming"

    def __post_init__(self) -> None:
        if not 2 <= 2 * self.hop <= self.length <= self.size <= MAX_FFT_SIZE:
            raise InputError(
                f"The hop ({self.hop} samples) must be from 1 to half the window ({self.length} "
                f"samples), and the FFT size ({self.size}) from the window to {MAX_FFT_SIZE}. "
                "Change hop_ms, window_ms or padding."
            )

    @classmethod
    def from_milliseconds(
        cls, rate: int, window_ms: float, hop_ms: float, padding: int = 1, shape: Window = "hamming"
    ) -> "Stft":
        """Return the transform at `rate` Hz, with an FFT size of `padding` window lengths."""
        length = 2 * round(rate * window_ms / 2000)
        return cls(length, round(rate * hop_ms / 1000), length * padding, shape)

    @property
    def bins(self) -> int:
        """The number of frequency bins."""
        return self.size // 2 + 1

    @cached_property
    def window(self) -> Array:
        """The periodic window with unit norm, shape (length,)."""
        periodic = (np.hamming if self.shape == "hamming" else np.hanning)(self.length + 1)[:-1]
        window: Array = np.sqrt(periodic) if self.shape == "sqrt-hann" else periodic
        return window / float(np.linalg.norm(window))

    def split_frames(self, audio: Array) -> Array:
        """Split audio (..., samples) into unwindowed frames (..., frames, length)."""
        left_padding = self.length // 2
        right_padding = self.length - left_padding + -audio.shape[-1] % self.hop
        padded = np.pad(audio, [(0, 0)] * (audio.ndim - 1) + [(left_padding, right_padding)])
        return sliding_window_view(padded, self.length, axis=-1)[..., :: self.hop, :]

    def __call__(self, audio: Array) -> Array:
        """Transform audio (..., samples) to complex (..., frames, bins), in the same precision."""
        window = self.window.astype(np.result_type(audio, np.float32))
        return np.fft.rfft(self.split_frames(audio) * window, self.size)

    def inverse(self, spectra: Array, sample_count: int) -> Array:
        """Transform complex spectra (..., frames, bins) to audio (..., sample_count)."""
        return self.join_frames(np.fft.irfft(spectra, self.size)[..., : self.length], sample_count)

    def join_frames(self, windowed_frames: Array, sample_count: int) -> Array:
        """Return the least-squares audio (..., sample_count) for frames (..., frames, length)."""
        unpadded = slice(self.length // 2, self.length // 2 + sample_count)
        squared_windows = np.broadcast_to(self.window**2, windowed_frames.shape[-2:])
        sums = overlap_add(windowed_frames * self.window, self.hop)[..., unpadded]
        audio: Array = sums / overlap_add(squared_windows, self.hop)[unpadded]
        return audio
