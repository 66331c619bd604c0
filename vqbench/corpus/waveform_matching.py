"""Confirming a fingerprint candidate by the correlation of the two waveforms.

Two readings of one sentence can share landmarks, but their waveforms have unrelated phases. A copy
keeps a correlation near 1 at one constant delay, whatever its gain, codec or sample rate.
"""

from collections.abc import Iterator

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import read_spans, resample
from vqbench.corpus.fingerprint import MIN_REPEAT_SECONDS, Candidate
from vqbench.corpus.spans import AudioSpan, remove_dc_offset

# The band is oversampled, so that a delay of half a sample barely reduces the correlation.
_RATE, _BAND_HZ = 8000, (200, 1800)
_BLOCK_SECONDS = 0.05
_BLOCK_LENGTH = round(_BLOCK_SECONDS * _RATE)
_CHUNK_SECONDS = 10
_CONTEXT_SECONDS = 4.0  # compared before and after the candidate's landmarks
_MAX_DELAY_SECONDS = 0.02  # the error of the candidate's offset

# A steady tone correlates with itself at every period. A copy has one distinct peak, which is
# compared with the correlation at these distances from it.
_SIDELOBE_SECONDS = (0.06, 0.25)
_MAX_SIDELOBE_RATIO = 0.8

_MIN_BLOCK_CORRELATION = 0.7
_MIN_MATCH_CORRELATION = 0.85
_MIN_ACTIVE_ENERGY = 10 ** (-20 / 10)  # relative to the 90th percentile of the blocks
_MAX_MISMATCHED_BLOCKS = 3  # consecutive active blocks
# A shorter match counts only if it is most of the shorter utterance, such as one word.
_MIN_MATCH_SECONDS, _MIN_MATCH_FRACTION = 0.5, 0.7


def find_matching_ranges(
    copy: AudioSpan, original: AudioSpan, candidate: Candidate
) -> list[tuple[float, float]]:
    """Return the (start, end) ranges, in seconds from its start, where `copy` repeats `original`.

    Raises:
        InputError: A file cannot be read.
    """
    start = max(0.0, -candidate.offset, candidate.start - _CONTEXT_SECONDS)
    end = min(copy.seconds, original.seconds - candidate.offset, candidate.end + _CONTEXT_SECONDS)
    block_count = int((end - start) / _BLOCK_SECONDS)
    if block_count < 2:
        return []
    chunk_count = max(1, round((end - start) / _CHUNK_SECONDS))
    boundaries = start + _BLOCK_SECONDS * np.linspace(0, block_count, chunk_count + 1).round()
    chunk_pairs = zip(
        _read_chunks(copy, boundaries),
        _read_chunks(original, boundaries + candidate.offset),
        strict=True,
    )
    products, copy_energies, original_energies = np.hstack(
        [_compare_chunks(*chunks) for chunks in chunk_pairs]
    )

    is_active = _detect_activity(copy_energies) | _detect_activity(original_energies)
    norms = np.sqrt(copy_energies * original_energies)
    is_match = np.abs(products) > _MIN_BLOCK_CORRELATION * norms
    covers_utterance = end - start >= min(copy.seconds, original.seconds) - MIN_REPEAT_SECONDS
    min_match_count = _MIN_MATCH_SECONDS / _BLOCK_SECONDS
    if covers_utterance:
        min_match_count = min(min_match_count, _MIN_MATCH_FRACTION * is_active.sum())

    ranges = []
    for first, stop in _find_runs(is_match & is_active, ~is_match & is_active):
        run = slice(first, stop)
        if (is_match & is_active)[run].sum() >= min_match_count and (
            np.abs(products[run]).sum() >= _MIN_MATCH_CORRELATION * norms[run].sum()
        ):
            ranges.append(
                (start + (first - 1) * _BLOCK_SECONDS, start + (stop + 1) * _BLOCK_SECONDS)
            )
    return ranges


def _read_chunks(span: AudioSpan, boundaries: Array) -> Iterator[Array]:
    """Yield the audio between consecutive `boundaries` (seconds), as (blocks, _BLOCK_LENGTH)."""
    edges = (span.start + np.rint(boundaries * span.rate)).clip(span.start, span.stop).astype(int)
    ranges = zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
    block_counts = np.rint(np.diff(boundaries) / _BLOCK_SECONDS).astype(int)
    chunks = read_spans(span.path, ranges, channel=span.channel)
    for chunk, block_count in zip(chunks, block_counts, strict=True):
        samples = resample(remove_dc_offset(chunk).astype(np.float32), span.rate, _RATE)
        yield np.resize(samples, (block_count, _BLOCK_LENGTH))


def _compare_chunks(copy: Array, original: Array) -> Array:
    """Align two chunks, and return each block's inner product and two energies, as (3, blocks)."""
    nearest, farthest = (round(seconds * _RATE) for seconds in _SIDELOBE_SECONDS)
    fft_length = 1 << (copy.size + 2 * farthest).bit_length()
    frequencies = np.fft.rfftfreq(fft_length, 1 / _RATE)
    in_band = (frequencies > _BAND_HZ[0]) & (frequencies < _BAND_HZ[1])
    copy_spectrum, original_spectrum = (
        np.fft.rfft(chunk.ravel(), fft_length, norm="ortho") * in_band for chunk in (copy, original)
    )
    correlation = np.abs(np.fft.irfft(copy_spectrum * original_spectrum.conj()))
    max_delay = round(_MAX_DELAY_SECONDS * _RATE)
    delay = int(correlation[np.arange(-max_delay, max_delay + 1)].argmax()) - max_delay
    distances = np.arange(nearest, farthest)
    sidelobe = correlation[delay + np.append(distances, -distances)].max()

    first = np.fft.irfft(copy_spectrum, norm="ortho")[: copy.size].reshape(copy.shape)
    second = np.roll(np.fft.irfft(original_spectrum, norm="ortho"), delay)[: copy.size].reshape(
        copy.shape
    )
    statistics = np.stack([first * second, first**2, second**2]).sum(axis=2, dtype=float)
    if sidelobe > _MAX_SIDELOBE_RATIO * correlation[delay]:
        statistics[0] = 0
    return np.asarray(statistics)


def _detect_activity(energies: Array) -> Array:
    return np.asarray(energies > _MIN_ACTIVE_ENERGY * np.sort(energies)[len(energies) * 9 // 10])


def _find_runs(is_match: Array, is_mismatch: Array) -> Iterator[tuple[int, int]]:
    """Yield the (first, stop) blocks of each run of matches, with the pauses on both sides."""
    matches, mismatches = np.flatnonzero(is_match), np.flatnonzero(is_mismatch)
    if not len(matches):
        return
    preceding_counts = mismatches.searchsorted(matches)
    breaks = np.flatnonzero(np.diff(preceding_counts) > _MAX_MISMATCHED_BLOCKS)
    limits = np.concatenate([[-1], mismatches, [len(is_match)]])
    for first, last in zip(np.append(0, breaks + 1), np.append(breaks, -1), strict=True):
        yield int(limits[preceding_counts[first]]) + 1, int(limits[preceding_counts[last] + 1])
