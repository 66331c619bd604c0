"""Sinusoids: the strongest peak in each of a set of mel bands."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, ClassVar, Literal

import numpy as np

from vqbench import (
    Array,
    Mixing,
    Mixture,
    Range,
    SpectralFeature,
    Stft,
    compress,
    expand,
    marginal_information,
    tags,
)
from vqbench_plugins import citations
from vqbench_plugins.distances.fisher import sinusoid_information


@dataclass(frozen=True)
class Sinusoidal(SpectralFeature):
    """An amplitude and a frequency for each mel band (after Mowlaee).

    A vector holds `order` compressed amplitudes, then `order` frequencies in radians per sample.

    Attributes:
        order: The number of bands.
        exponent: The power to which amplitudes are raised.
        amplitudes: "single" fits each sinusoid alone; "joint" fits all of a frame's together.
        variances: The noise variance in eq. 16 follows a constant ("white"), each band's RMS
            amplitude ("band"), or the sinusoid's own amplitude ("local").
        variance_exponent: The variance is that amplitude to this power.
        cap_hz: A band's typical frequency error costs at most as much as an error of this size.
        skirt: The magnitude between peaks relative to the band's peak, for masks.
    """

    provides: ClassVar = {tags.MAGNITUDE, tags.FISHER_INFORMATION, tags.CARRIED}
    reconstruction: ClassVar = "wiener-mask"
    citation: ClassVar = citations.CHRISTENSEN

    hop_ms: Annotated[float, Range(0.25, 512)] = 8
    padding: Annotated[int, Range(1, 64)] = 4
    order: Annotated[int, Range(2, 512)] = 50
    exponent: Annotated[float, Range(above=0, maximum=4)] = 1
    amplitudes: Literal["single", "joint"] = "single"
    variances: Literal["white", "band", "local"] = "local"
    variance_exponent: Annotated[float, Range(0, 4)] = 1
    cap_hz: Annotated[float, Range(minimum=0)] | None = 12
    skirt: Annotated[float, Range(0, 1)] = 0.1

    def levels(self, dims: int) -> int:
        return self.order

    def compute_band_edges(self, rate: int) -> Array:
        """Return each band's first bin and the last band's end, shape (order + 1,).

        Raises ValueError if a band has no bin.
        """
        stft = self.stft(rate)
        edges_hz = np.geomspace(700 + 50, 700 + rate / 2, self.order + 1) - 700
        edges: Array = np.round(edges_hz * stft.size / rate).astype(int)
        if (np.diff(edges) < 1).any():
            raise ValueError(
                f"order={self.order} leaves a band without a bin in an FFT of {stft.size} points. "
                "Lower order, or raise window_ms or padding."
            )
        return edges

    def encode(self, audio: Array, rate: int) -> Array:
        stft = self.stft(rate)
        spectra = stft(audio)
        periodogram = np.abs(spectra)
        peaks = np.column_stack(
            [
                low + periodogram[:, low:high].argmax(axis=1)
                for low, high in pairwise(self.compute_band_edges(rate))
            ]
        )
        # For one sinusoid, the windowed least-squares amplitude is the transform at its peak.
        amplitudes = np.take_along_axis(periodogram, peaks, axis=1)
        if self.amplitudes == "joint":
            amplitudes = _fit_joint_amplitudes(stft, spectra, periodogram, peaks)
        levels = compress(np.maximum(amplitudes, 10 ** (self.floor_db / 20)), self.exponent)
        return np.hstack([levels, 2 * np.pi * peaks / stft.size])

    def candidates(self, vectors: Array, gain: float) -> Array:
        levels, frequencies = np.split(vectors, 2, axis=-1)
        return np.concatenate([super().candidates(levels, gain), frequencies], axis=-1)

    def combine(self, mixing: Mixing) -> Mixing:
        return SinusoidMixing(mixing)

    def information(self, vectors: Array, rate: int) -> Array:
        """Return eq. 16 with the phase marginalised and a noise variance for each band."""
        stft, levels = self.stft(rate), vectors[:, : self.order].astype(float)
        amplitudes = expand(levels, self.exponent)
        amplitude_information, _, frequency_information = marginal_information(
            sinusoid_information(1, stft.length)
        )
        noise_levels = {
            "white": 1,
            "band": np.sqrt(np.mean(amplitudes**2, axis=0)),
            "local": amplitudes,
        }[self.variances]
        slope = amplitudes / (self.exponent * levels)  # d amplitude / d level
        frequency_weights = frequency_information / amplitude_information * amplitudes**2
        if self.cap_hz:
            # Two frequencies drawn uniformly from a band differ by its width / sqrt(6).
            errors_hz = np.diff(self.compute_band_edges(rate)) * rate / stft.size / np.sqrt(6)
            frequency_weights *= np.minimum(1, self.cap_hz / errors_hz) ** 2
        variances = noise_levels**self.variance_exponent
        return np.hstack([slope**2 / variances, frequency_weights / variances])

    def magnitudes(self, vectors: Array, rate: int) -> Array:
        """Return the maximum of the main lobes: a sum would count a peak in two bands twice."""
        stft = self.stft(rate)
        amplitudes, bins = self._split_vectors(vectors, stft)
        edges = self.compute_band_edges(rate)
        band_indices = np.clip(
            np.searchsorted(edges, np.arange(stft.bins), "right") - 1, 0, self.order - 1
        )
        magnitudes: Array = self.skirt * amplitudes[:, band_indices]
        lobe, rows = np.abs(_compute_window_transform(stft)), np.arange(len(vectors))[:, None]
        lobe_offsets = np.arange(-2 * self.padding, 2 * self.padding + 1)
        for amplitude, centre in zip(amplitudes.T, bins.T, strict=True):
            lobe_bins = np.clip(centre[:, None] + lobe_offsets, 0, stft.bins - 1)
            heights = amplitude[:, None] * lobe[np.abs(lobe_bins - centre[:, None])]
            magnitudes[rows, lobe_bins] = np.maximum(magnitudes[rows, lobe_bins], heights)
        return magnitudes

    def synthesise(self, vectors: Array, mixture: Mixture) -> Array:
        """Sum the sinusoids, each with the mixture's phase at the centre of the frame."""
        stft = self.stft(mixture.rate)
        amplitudes, bins = self._split_vectors(vectors, stft)
        # A weaker neighbour within the main lobe is the same harmonic, in the next band.
        is_adjacent = np.abs(bins[:, :, None] - bins[:, None]) < 1.5 * self.padding
        is_duplicate = (is_adjacent & (amplitudes[:, :, None] < amplitudes[:, None])).any(axis=2)
        phases = np.angle(np.take_along_axis(stft(mixture.audio), bins, axis=1))
        line_spectra = np.zeros((len(vectors), stft.bins), complex)
        peaks = np.where(is_duplicate, 0, amplitudes) * np.exp(1j * phases)
        np.add.at(line_spectra, (np.arange(len(vectors))[:, None], bins), peaks)
        frames = np.fft.irfft(line_spectra)[:, : stft.length] * stft.size / stft.window.sum()
        return stft.join_frames(frames * stft.window, len(mixture.audio))

    def _split_vectors(self, vectors: Array, stft: Stft) -> tuple[Array, Array]:
        """Return the amplitudes and the nearest FFT bins, each of shape (count, order)."""
        levels, frequencies = np.split(vectors, 2, axis=-1)
        bins = np.clip(np.round(frequencies * stft.size / (2 * np.pi)), 0, stft.bins - 1)
        return expand(levels, self.exponent), bins.astype(int)


@dataclass(frozen=True)
class SinusoidMixing:
    """Mixes amplitudes by `level_mixing`, and takes each frequency from the stronger source."""

    level_mixing: Mixing

    def __call__(self, first: Array, second: Array) -> Array:
        order = first.shape[-1] // 2
        a, b = first[..., :order], second[..., :order]
        frequencies = np.where(a >= b, first[..., order:], second[..., order:])
        return np.concatenate([self.level_mixing(a, b), frequencies], axis=-1)


def _compute_centring_phasors(stft: Stft) -> Array:
    """Return the factors (bins,) that move the phase reference to the frame's centre."""
    return np.exp(1j * np.pi * np.arange(stft.bins) * stft.length / stft.size)


def _compute_window_transform(stft: Stft) -> Array:
    """Return the centred window's real transform at each bin, with a peak of 1."""
    transform: Array = (np.fft.rfft(stft.window, stft.size) * _compute_centring_phasors(stft)).real
    return transform / float(transform[0])


def _fit_joint_amplitudes(stft: Stft, spectra: Array, periodogram: Array, peaks: Array) -> Array:
    """Fit a frame's local maxima jointly (eq. 12). Other bands get an amplitude of 0."""
    left, centre, right = (
        np.take_along_axis(periodogram, np.clip(peaks + step, 0, stft.bins - 1), axis=1)
        for step in (-1, 0, 1)
    )
    is_local_maximum = (centre > left) & (centre >= right)
    gram = _compute_window_transform(stft)[np.abs(peaks[:, :, None] - peaks[:, None])]
    gram = np.where(
        is_local_maximum[:, :, None] & is_local_maximum[:, None], gram, 0
    ) + 1e-3 * np.eye(peaks.shape[1])
    values = is_local_maximum * np.take_along_axis(
        spectra * _compute_centring_phasors(stft), peaks, axis=1
    )
    components = np.linalg.solve(gram, np.stack([values.real, values.imag], axis=-1))
    amplitudes: Array = np.linalg.norm(components, axis=-1)
    return amplitudes
