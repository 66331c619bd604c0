"""Keeping each recording once, so that no audio is in both the training and the test split."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from vqbench.arrays import Array
from vqbench.audio import LOSSY_SUFFIXES
from vqbench.corpus.audio_metadata import AudioMetadata, read_cache_entry, write_cache_entry
from vqbench.corpus.fingerprint import Candidate, find_candidates, slice_landmarks
from vqbench.corpus.model import Clip
from vqbench.corpus.utterance import Utterance
from vqbench.corpus.waveform_matching import find_matching_ranges
from vqbench.files import compute_digest

# What remains of a copy is dropped if it is shorter, since encoders add up to this much padding,
_MIN_REMAINDER_SECONDS = 0.3
# or if its peak is this far below the copy's.
_MAX_REMAINDER_ATTENUATION_DB = 25


class Duplicate(NamedTuple):
    """Audio of `copy` was removed because `original` has it. They are equal for a loop."""

    copy: Clip
    original: Clip


class _Match(NamedTuple):
    """Samples `start` to `stop` of the file of utterance `copy` repeat utterance `original`."""

    copy: int
    original: int
    start: int
    stop: int


def remove_duplicates(
    utterances: Iterable[Utterance], reserved: Sequence[Utterance] = (), *, use_cache: bool = True
) -> tuple[list[Utterance], list[Duplicate]]:
    """Remove every part of `utterances` that repeats another part, or part of `reserved`.

    Of several copies the test clip is kept, then the lossless one, the longer one, and the one
    with the higher rate.

    Returns:
        The remaining parts, in an order that does not depend on the input's, and what was removed.
    """
    distinct, duplicates = _remove_overlaps(sorted(utterances, key=_get_listing_key), reserved)
    ranked = [*reserved, *sorted(distinct, key=_get_priority)]
    key = compute_digest(len(reserved), [(u.span.content_key, _get_name_key(u)) for u in ranked])
    if (matches := read_cache_entry(key)) is None:
        matches = _find_matches(ranked, len(reserved))
        if use_cache:
            write_cache_entry(key, matches)

    removed_ranges = defaultdict(list)
    for copy, original, start, stop in matches:
        removed_ranges[ranked[copy].span].append((start, stop))
        duplicates.append(Duplicate(ranked[copy].clip, ranked[original].clip))
    remaining = []
    for utterance in distinct:
        if ranges := removed_ranges.get(utterance.span):
            parts = _subtract_ranges(utterance, sorted(ranges))
            remaining += [part for part in parts if _is_substantial(part, utterance)]
        else:
            remaining.append(utterance)
    return remaining, list(dict.fromkeys(duplicates))


def _get_listing_key(utterance: Utterance) -> tuple[object, ...]:
    """The order of the result. Stored corpus fingerprints depend on it."""
    clip = utterance.clip
    return (
        clip.split != "test",
        clip.speaker,
        clip.path.stem,
        clip.path.suffix.lower() in LOSSY_SUFFIXES,
        utterance.span.content_key,
        clip.path.parts,
    )


def _get_priority(utterance: Utterance) -> tuple[object, ...]:
    clip, span = utterance.clip, utterance.span
    is_lossy = clip.path.suffix.lower() in LOSSY_SUFFIXES
    return clip.split != "test", is_lossy, -round(span.seconds, 2), -span.rate


def _get_name_key(utterance: Utterance) -> tuple[str, str, float]:
    return utterance.clip.speaker, utterance.clip.path.stem, utterance.clip.start


def _remove_overlaps(
    utterances: Sequence[Utterance], reserved: Sequence[Utterance]
) -> tuple[list[Utterance], list[Duplicate]]:
    """Remove the samples that an earlier utterance of a file with the same digest covers."""
    ordered = [*reserved, *utterances]
    # For each digest, the sorted and disjoint (start, stop, index into `ordered`) in use.
    used_ranges: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
    distinct, duplicates = [], []
    for index, utterance in enumerate(ordered):
        span, ranges = utterance.span, used_ranges[utterance.span.digest]
        first = max(0, bisect_left(ranges, (span.start,)) - 1)
        nearby = ranges[first : bisect_left(ranges, (span.stop,))]
        overlaps = [overlap for overlap in nearby if overlap[1] > span.start]
        parts = list(_subtract_ranges(utterance, [overlap[:2] for overlap in overlaps]))
        for part in parts:
            insort(ranges, (part.span.start, part.span.stop, index))
        if index >= len(reserved):
            distinct += parts
            duplicates += [Duplicate(utterance.clip, ordered[i].clip) for *_, i in overlaps]
    return distinct, duplicates


def _find_matches(utterances: Sequence[Utterance], reserved_count: int) -> list[_Match]:
    decode_landmarks = cache(AudioMetadata.decode_landmarks)
    candidates = find_candidates(
        [_select_landmarks(u, decode_landmarks(u.metadata)) for u in utterances]
    )
    candidates.sort(key=lambda candidate: -candidate.vote_count)
    matches: dict[int, list[_Match]] = defaultdict(list)
    for candidate in [*candidates, *_pair_equal_names(utterances)]:
        if candidate.copy < reserved_count:
            continue
        copy, original = utterances[candidate.copy].span, utterances[candidate.original].span
        start = copy.start + round(candidate.start * copy.rate)
        stop = copy.start + round(candidate.end * copy.rate)
        if any(match.start <= start and stop <= match.stop for match in matches[candidate.copy]):
            continue
        for time_range in find_matching_ranges(copy, original, candidate):
            start, stop = (copy.start + round(seconds * copy.rate) for seconds in time_range)
            matches[candidate.copy].append(_Match(candidate.copy, candidate.original, start, stop))
    return [match for copy in sorted(matches) for match in matches[copy]]


def _select_landmarks(utterance: Utterance, file_landmarks: Array) -> Array:
    start = utterance.signal_offset / utterance.span.rate
    return slice_landmarks(file_landmarks, start, start + utterance.span.seconds)


def _pair_equal_names(utterances: Sequence[Utterance]) -> Iterator[Candidate]:
    """Propose files of one name and length, since a short word may have too few landmarks."""
    first_indices: dict[tuple[str, str, float], int] = {}
    for index, utterance in enumerate(utterances):
        original = first_indices.setdefault(_get_name_key(utterance), index)
        seconds = utterance.span.seconds
        difference = abs(seconds - utterances[original].span.seconds)
        if original != index and difference < _MIN_REMAINDER_SECONDS:
            yield Candidate(index, original, 0.0, seconds / 2, seconds / 2, 0)


def _subtract_ranges(
    utterance: Utterance, ranges: Sequence[tuple[int, int]]
) -> Iterator[Utterance]:
    """Yield the parts of `utterance` outside the sorted sample `ranges`."""
    position, end = utterance.span.start, utterance.span.stop
    for start, stop in [*ranges, (end, end)]:
        if position < min(start, end):
            yield utterance.with_range(position, min(start, end))
        position = max(position, stop)


def _is_substantial(part: Utterance, utterance: Utterance) -> bool:
    threshold_db = int(utterance.frame_energy_db.max()) - _MAX_REMAINDER_ATTENUATION_DB
    is_audible = int(part.frame_energy_db.max()) >= threshold_db
    return is_audible and part.span.seconds >= _MIN_REMAINDER_SECONDS
