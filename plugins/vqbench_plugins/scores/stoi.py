"""Short-time objective intelligibility (STOI) and its extended form (ESTOI).

Both compare the one-third-octave band envelopes of the reference, X, and of the estimate, Y, in
every segment of 30 frames (384 ms), after removing the frames where the reference is silent:

    STOI  = mean over segments and bands of corr(X, min(Y |X| / |Y|, (1 + 10^(15/20)) X))
    ESTOI = mean over segments and frames of corr(X', Y')

STOI correlates along time. ESTOI correlates along the bands, and ' standardises each band in time.
The values are pystoi's, whose resampler and filter bank are used. Unlike pystoi, this analyses a
reference once for all its estimates.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vqbench import Array, References, Unscorable, overlap_add
from vqbench_plugins import citations
from vqbench_plugins.scores.ratios import require_nonzero

ANALYSIS_RATE = 10000
FRAME_LENGTH, HOP_LENGTH, FFT_SIZE = 256, 128, 512
BAND_COUNT, LOWEST_BAND_HZ = 15, 150
SEGMENT_FRAMES = 30
DYNAMIC_RANGE_DB = 40
CLIPPING_FACTOR = 1 + 10 ** (15 / 20)
MIN_SECONDS = 0.4

_SEGMENTS_PER_BLOCK = 1024  # bounds the memory for long files
_EPSILON = np.finfo(float).eps
_WINDOW = np.hanning(FRAME_LENGTH + 2)[1:-1]
_TOO_SHORT_CAUSE = f"STOI needs at least {MIN_SECONDS} s of speech"


@dataclass(frozen=True)
class _ReferenceAnalysis:
    is_speech: Array  # (frames,), before the silent frames are removed
    segments: Array  # (segments, bands, SEGMENT_FRAMES), a view of the band envelopes


@dataclass(frozen=True)
class Stoi:
    """Predicted intelligibility, from 0 to 1."""

    citation: ClassVar = citations.STOI

    def __call__(self, references: References, source: int, estimate: Array) -> float:
        require_nonzero(reference=references.sources[source])
        analysis = references.once(_analyse_reference, source)
        estimate_frames = _split_frames(_resample_signal(estimate, references.rate))
        estimate_segments = _compute_segments(estimate_frames[analysis.is_speech])
        correlations = [
            self._correlate_segments(
                analysis.segments[start : start + _SEGMENTS_PER_BLOCK],
                estimate_segments[start : start + _SEGMENTS_PER_BLOCK],
            )
            for start in range(0, len(estimate_segments), _SEGMENTS_PER_BLOCK)
        ]
        return float(np.concatenate(correlations).mean())

    def _correlate_segments(self, reference: Array, estimate: Array) -> Array:
        """Return the correlations, (segments, bands), of envelopes (segments, bands, frames)."""
        gains = _compute_norms(reference) / (_compute_norms(estimate) + _EPSILON)
        clipped = np.minimum(estimate * gains, reference * CLIPPING_FACTOR)
        return _correlate_rows(reference, clipped)


@dataclass(frozen=True)
class Estoi(Stoi):
    """Extended STOI, which suits a fluctuating masker such as a second speaker."""

    citation: ClassVar = citations.ESTOI

    def _correlate_segments(self, reference: Array, estimate: Array) -> Array:
        """Return the correlations, (segments, frames), of envelopes (segments, bands, frames)."""
        return _correlate_rows(_standardise_rows(reference).mT, _standardise_rows(estimate).mT)


def _analyse_reference(references: References, source: int) -> _ReferenceAnalysis:
    reference = references.sources[source]
    if len(reference) < MIN_SECONDS * references.rate:
        raise Unscorable(_TOO_SHORT_CAUSE)
    frames = _split_frames(_resample_signal(reference, references.rate))
    levels_db = 20 * np.log10(np.linalg.norm(frames, axis=1) + _EPSILON)
    is_speech = levels_db > levels_db.max() - DYNAMIC_RANGE_DB
    if is_speech.sum() <= SEGMENT_FRAMES:
        raise Unscorable(_TOO_SHORT_CAUSE)
    return _ReferenceAnalysis(is_speech, _compute_segments(frames[is_speech]))


def _resample_signal(signal: Array, rate: int) -> Array:
    from pystoi.utils import resample_oct

    return (
        signal if rate == ANALYSIS_RATE else np.asarray(resample_oct(signal, ANALYSIS_RATE, rate))
    )


def _split_frames(signal: Array) -> Array:
    """Return windowed frames, (frames, FRAME_LENGTH). The definition omits the last sample."""
    frames: Array = sliding_window_view(signal[:-1], FRAME_LENGTH)[::HOP_LENGTH] * _WINDOW
    return frames


def _compute_segments(speech_frames: Array) -> Array:
    """Join the frames, and return their band envelopes, (segments, bands, SEGMENT_FRAMES)."""
    from pystoi.utils import thirdoct

    band_matrix, _ = thirdoct(ANALYSIS_RATE, FFT_SIZE, BAND_COUNT, LOWEST_BAND_HZ)
    spectra = np.fft.rfft(_split_frames(overlap_add(speech_frames, HOP_LENGTH)), FFT_SIZE)
    envelopes = np.sqrt(band_matrix @ (spectra.real**2 + spectra.imag**2).T)
    return sliding_window_view(envelopes, SEGMENT_FRAMES, axis=1).swapaxes(0, 1)


def _compute_norms(rows: Array) -> Array:
    norms: Array = np.sqrt(np.vecdot(rows, rows))[..., None]
    return norms


def _standardise_rows(rows: Array) -> Array:
    """Give each row zero mean and unit norm. A constant row becomes zeros."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    standardised: Array = centred / (_compute_norms(centred) + _EPSILON)
    return standardised


def _correlate_rows(first: Array, second: Array) -> Array:
    correlations: Array = np.vecdot(_standardise_rows(first), _standardise_rows(second))
    return correlations
