"""Audio fingerprints, which propose pairs of utterances that may contain the same recording.

After Wang, "An industrial-strength audio search algorithm" (ISMIR 2003). A landmark is a local
maximum of the spectrogram below 2 kHz, which a change of gain, codec or sample rate preserves. Four
nearby landmarks give the hash (f0, f1, f2, f3, t1 - t0, t2 - t0, t3 - t0), which trimming preserves
too. Two utterances are candidates if several equal hashes have one time offset. Equal hashes are
found by one sort, so the cost is almost linear in the duration of the corpus.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from vqbench.arrays import Array

ANALYSIS_RATE = 4000
TICKS_PER_SECOND = 500
"""The resolution of a landmark's time."""
MIN_REPEAT_SECONDS = 0.3
"""A shorter offset within one utterance is periodicity or an echo, not a repetition."""

_WINDOW_LENGTH, _HOP_LENGTH = 256, 40
_WINDOW = np.hanning(_WINDOW_LENGTH).astype(np.float32)
_FIRST_BIN, _STOP_BIN = 10, 116  # 156 to 1812 Hz: above mains hum, and inside every codec's band
_PEAK_RADIUS_BINS, _PEAK_RADIUS_FRAMES = 4, 4
# A landmark is at most 18 dB below the maximum within 0.15 s, since codecs alter weaker peaks.
_MIN_RELATIVE_MAGNITUDE, _LEVEL_RADIUS_FRAMES = 10 ** (-18 / 20), 15

_FREQUENCY_BITS = 7
_NEIGHBOUR_COUNT = 4  # A hash takes 3 of the next 4 landmarks, so it survives one spurious peak.
_TICKS_PER_TIME_STEP = 10
_INDEX_BITS = 28  # The low bits of a sort key hold the landmark's index, and the rest its hash.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 / golden ratio (Fibonacci hashing)
_HASH_BATCH_SIZE = 1 << 16
_OFFSET_TOLERANCE_TICKS = 4
_MAX_GAP_TICKS = 5 * TICKS_PER_SECOND
_MIN_VOTES = 2
_SHORT_UTTERANCE_LANDMARKS = 100  # With fewer (about 3 s), a single vote suffices.
# Equal hashes of unrelated syllables are rejected by the landmarks around them, without decoding.
_CONTEXT_SECONDS, _MIN_COMMON_COUNT, _MIN_COMMON_FRACTION = 1.0, 13, 0.33


class Candidate(NamedTuple):
    """A hypothesis that part of utterance `copy` repeats part of utterance `original`.

    Times are in seconds from the start of `copy`. Time t in it is t + `offset` in `original`.
    """

    copy: int
    original: int
    offset: float
    start: float
    end: float
    vote_count: int


def extract_landmarks(audio: Array, rate: int, start_seconds: float = 0.0) -> Array:
    """Return the landmarks of `audio` (samples,), which begins `start_seconds` into its file.

    Returns:
        uint32 (landmarks,), sorted: the time in ticks, above `_FREQUENCY_BITS` of frequency bin.
    """
    samples = (audio - audio.mean()).astype(np.float32)
    samples = soxr.resample(samples, rate, ANALYSIS_RATE, quality="LQ")
    padded = np.zeros(len(samples) + _WINDOW_LENGTH, np.float32)
    padded[_WINDOW_LENGTH // 2 : -_WINDOW_LENGTH // 2] = samples
    frames = sliding_window_view(padded, _WINDOW_LENGTH)[::_HOP_LENGTH]
    # With a normalisation, NumPy computes the transform of float32 in single precision.
    spectra = np.fft.rfft(frames * _WINDOW, norm="forward")
    magnitudes = np.abs(spectra[:, _FIRST_BIN:_STOP_BIN])

    time_maxima = _compute_running_maximum(magnitudes, _PEAK_RADIUS_FRAMES)
    local_maxima = _compute_running_maximum(time_maxima.T, _PEAK_RADIUS_BINS).T
    levels = _compute_running_maximum(magnitudes.max(axis=1), _LEVEL_RADIUS_FRAMES)
    frame, frequency = np.divmod(
        np.flatnonzero((magnitudes == local_maxima)[1:-1]), magnitudes.shape[1]
    )
    frame += 1
    is_strong = magnitudes[frame, frequency] > _MIN_RELATIVE_MAGNITUDE * levels[frame]
    frame, frequency = frame[is_strong], frequency[is_strong]

    # Parabolic interpolation makes the time independent of the alignment of the frames.
    before, peak, after = (magnitudes[frame + shift, frequency] for shift in (-1, 0, 1))
    fraction = 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-30)
    seconds = start_seconds + (frame + fraction.clip(-0.5, 0.5)) * _HOP_LENGTH / ANALYSIS_RATE
    ticks = np.rint(seconds * TICKS_PER_SECOND).astype(np.uint32)
    return np.sort(ticks << _FREQUENCY_BITS | frequency.astype(np.uint32))


def slice_landmarks(landmarks: Array, start_seconds: float, end_seconds: float) -> Array:
    """Return the landmarks in a time range, with times counted from `start_seconds`."""
    start, end = (
        np.uint32(round(seconds * TICKS_PER_SECOND) << _FREQUENCY_BITS)
        for seconds in (start_seconds, end_seconds)
    )
    return np.asarray(
        landmarks[landmarks.searchsorted(start) : landmarks.searchsorted(end)] - start
    )


def find_candidates(utterance_landmarks: Sequence[Array]) -> list[Candidate]:
    """Return the candidates among utterances, where `original` never follows `copy` in the list."""
    landmarks = np.concatenate([np.empty(0, np.uint32), *utterance_landmarks])
    counts = np.array([len(part) for part in utterance_landmarks], int)
    owners = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    ticks = (landmarks >> _FREQUENCY_BITS).astype(np.int32)
    frequencies = (landmarks & (1 << _FREQUENCY_BITS) - 1).astype(np.uint8)
    copies, originals = _pair_equal_hashes(_compute_sort_keys(ticks, frequencies, owners))

    offsets = ticks[originals] - ticks[copies]
    is_separate = (owners[copies] != owners[originals]) | (
        offsets < -MIN_REPEAT_SECONDS * TICKS_PER_SECOND
    )
    votes = np.stack([owners[copies], owners[originals], offsets, ticks[copies]])
    candidates = _cluster_votes(votes[:, is_separate], counts < _SHORT_UTTERANCE_LANDMARKS)
    return [
        candidate
        for candidate in chain(candidates, _pair_equal_frequencies(utterance_landmarks))
        if _has_common_landmarks(candidate, utterance_landmarks)
    ]


def _compute_running_maximum(values: Array, radius: int) -> Array:
    """Return the maximum over +-`radius` along axis 0 of non-negative values, by doubling."""
    maxima = np.zeros((len(values) + 2 * radius, *values.shape[1:]), values.dtype)
    maxima[radius:-radius] = values
    width = 1
    while width < 2 * radius + 1:
        shift = min(width, 2 * radius + 1 - width)
        maxima = np.maximum(maxima[:-shift], maxima[shift:])
        width += shift
    return maxima


def _compute_sort_keys(ticks: Array, frequencies: Array, owners: Array) -> Array:
    """Return uint64 keys, each a hash above the index of its first landmark."""
    patterns = list(combinations(range(1, _NEIGHBOUR_COUNT + 1), 3))
    keys = np.empty(len(patterns) * len(ticks), np.uint64)
    key_count = 0
    for pattern in patterns:
        anchor_count = len(ticks) - pattern[-1]
        for first in range(0, anchor_count, _HASH_BATCH_SIZE):
            anchors = np.arange(first, min(anchor_count, first + _HASH_BATCH_SIZE))
            anchors = anchors[owners[anchors] == owners[anchors + pattern[-1]]]
            hashes = frequencies[anchors].astype(np.int64)
            for distance in pattern:
                steps = (ticks[anchors + distance] - ticks[anchors]) // _TICKS_PER_TIME_STEP
                hashes = hashes << 8 | np.minimum(steps, 255)
                hashes = hashes << _FREQUENCY_BITS | frequencies[anchors + distance]
            high_bits = hashes.view(np.uint64) * _HASH_MULTIPLIER >> _INDEX_BITS << _INDEX_BITS
            keys[key_count : key_count + len(anchors)] = high_bits | anchors.astype(np.uint64)
            key_count += len(anchors)
    return keys[:key_count]


def _pair_equal_hashes(keys: Array) -> tuple[Array, Array]:
    """Pair each landmark with the previous and the first one of equal hash. Sorts `keys`.

    Two pairs for each key, not all pairs, keep the cost linear for a recording with many copies.
    """
    keys.sort()
    repeats = np.flatnonzero(keys[1:] ^ keys[:-1] < 1 << _INDEX_BITS) + 1
    firsts = keys.searchsorted(keys[repeats] >> _INDEX_BITS << _INDEX_BITS)
    is_distinct = firsts < repeats - 1
    copies = np.concatenate([repeats, repeats[is_distinct]])
    originals = np.concatenate([repeats - 1, firsts[is_distinct]])
    index_mask = (1 << _INDEX_BITS) - 1
    return (keys[copies] & index_mask).astype(int), (keys[originals] & index_mask).astype(int)


def _cluster_votes(votes: Array, is_short: Array) -> Iterator[Candidate]:
    """Group the columns (copy, original, offset, time) of `votes` by offset, then by time."""
    votes = votes[:, np.lexsort(votes[2::-1])]
    starts_group = np.ones(votes.shape[1], bool)
    differences = np.diff(votes[:3])
    starts_group[1:] = differences[:2].any(axis=0) | (differences[2] > _OFFSET_TOLERANCE_TICKS)
    votes = votes[:, np.lexsort([votes[3], starts_group.cumsum()])]
    starts_group[1:] |= np.diff(votes[3]) > _MAX_GAP_TICKS
    boundaries = np.append(np.flatnonzero(starts_group), votes.shape[1])
    has_short_copy = is_short[votes[0, boundaries[:-1]]]
    for index in np.flatnonzero((np.diff(boundaries) >= _MIN_VOTES) | has_short_copy):
        copies, originals, offsets, times = votes[:, boundaries[index] : boundaries[index + 1]]
        offset = float(np.sort(offsets)[len(offsets) // 2]) / TICKS_PER_SECOND
        start, end = float(times[0]) / TICKS_PER_SECOND, float(times[-1]) / TICKS_PER_SECOND
        yield Candidate(int(copies[0]), int(originals[0]), offset, start, end, len(times))


def _pair_equal_frequencies(utterance_landmarks: Sequence[Array]) -> Iterator[Candidate]:
    """Pair utterances with too few landmarks for reliable hashes by their sorted frequencies."""
    indices: dict[bytes, list[int]] = defaultdict(list)
    for index, landmarks in enumerate(utterance_landmarks):
        if 0 < len(landmarks) <= 2 * _NEIGHBOUR_COUNT:
            earlier = indices[np.sort(landmarks % (1 << _FREQUENCY_BITS)).tobytes()]
            for original in earlier[-_NEIGHBOUR_COUNT:]:
                start, original_start = (
                    int(utterance_landmarks[i][0] >> _FREQUENCY_BITS) / TICKS_PER_SECOND
                    for i in (index, original)
                )
                yield Candidate(index, original, original_start - start, start, start, 1)
            earlier.append(index)


def _has_common_landmarks(candidate: Candidate, utterance_landmarks: Sequence[Array]) -> bool:
    """Return whether enough landmarks near the candidate's first vote are in both utterances."""
    if candidate.vote_count >= 2 * _MIN_COMMON_COUNT:
        return True
    start = max(0.0, -candidate.offset, candidate.start - _CONTEXT_SECONDS)
    copy_end, original_end = (
        float(utterance_landmarks[index][-1] >> _FREQUENCY_BITS) / TICKS_PER_SECOND
        for index in (candidate.copy, candidate.original)
    )
    margin = _OFFSET_TOLERANCE_TICKS / TICKS_PER_SECOND
    end = min(candidate.start + 2 * _CONTEXT_SECONDS, copy_end, original_end - candidate.offset)
    end += 2 * margin
    copy, original = (
        slice_landmarks(utterance_landmarks[index], start + offset, end + offset).astype(int)
        for index, offset in ((candidate.copy, 0.0), (candidate.original, candidate.offset))
    )
    copy_ticks, copy_bins = np.divmod(copy[:, None], 1 << _FREQUENCY_BITS)
    original_ticks, original_bins = np.divmod(original, 1 << _FREQUENCY_BITS)
    is_common = (np.abs(copy_ticks - original_ticks) <= _OFFSET_TOLERANCE_TICKS) & (
        np.abs(copy_bins - original_bins) <= 1
    )
    required_count = min(_MIN_COMMON_COUNT, _MIN_COMMON_FRACTION * max(len(copy), len(original)))
    return bool(is_common.any(axis=1).sum() >= required_count)
