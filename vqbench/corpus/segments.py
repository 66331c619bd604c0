"""Test segments: the parts of the test split from which mixtures are built."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vqbench.arrays import Array
from vqbench.corpus.audio_metadata import FRAMES_PER_SECOND
from vqbench.corpus.spans import AudioSpan, sum_seconds, truncate_spans
from vqbench.corpus.split import MIN_TEST_SECONDS, get_duration
from vqbench.corpus.utterance import Utterance

MIN_SEGMENT_SECONDS = 0.5
_LONG_PAUSE_FRAMES, _SHORT_PAUSE_FRAMES, _MARGIN_FRAMES = 50, 10, 3


@dataclass(frozen=True)
class Segment:
    """One source of a mixture: the concatenation of `spans`."""

    spans: tuple[AudioSpan, ...]
    sentences: frozenset[str] = frozenset()
    text: str | None = None
    """The transcript, if the segment is a complete utterance."""

    @property
    def seconds(self) -> float:
        return sum_seconds(self.spans)


def extract_speech_segments(utterances: Sequence[Utterance], max_seconds: float) -> list[Segment]:
    """Return segments of up to `max_seconds` that are mostly speech, in order of preference.

    Full-length segments come first, one from each utterance in turn; then shorter ones; then
    concatenations of the fragments that are too short alone.
    """
    min_seconds = min(max_seconds, max(1.5, 0.375 * max_seconds))
    ranked_phrases, fragments = [], []
    for utterance in utterances:
        phrases = sorted(
            _iterate_phrases(utterance, max_seconds), key=lambda p: p.span.seconds < max_seconds
        )
        for index, phrase in enumerate(phrases):
            if phrase.span.seconds >= min_seconds:
                ranked_phrases.append(((phrase.span.seconds < max_seconds, index), phrase))
            elif phrase.span.seconds >= MIN_TEST_SECONDS:
                fragments.append(phrase)
    ranked_phrases.sort(key=lambda entry: entry[0])
    segments = [_create_segment([phrase], max_seconds) for _, phrase in ranked_phrases]
    group: list[Utterance] = []
    for fragment in fragments:
        group.append(fragment)
        if get_duration(group) >= max_seconds:
            segments.append(_create_segment(group, max_seconds))
            group = []
    remainder = _create_segment(group, max_seconds)
    if remainder.seconds >= (min_seconds if segments else MIN_SEGMENT_SECONDS):
        segments.append(remainder)
    return segments


def extract_transcribed_segments(utterances: Sequence[Utterance]) -> list[Segment]:
    """Return one segment for each of `utterances` that is a complete clip with a transcript."""
    return [
        Segment((utterance.span,), _collect_sentences([utterance]), utterance.clip.text)
        for utterance in utterances
        if utterance.clip.text and utterance.span == utterance.get_complete_clip().span
    ]


def detect_speech(utterance: Utterance) -> Array:
    """Return bool (frames,): whether each frame is well above the noise floor of its clip."""
    clip, metadata = utterance.clip, utterance.metadata
    frame_rate = metadata.rate / metadata.hop_length
    padding_seconds = metadata.signal_start / metadata.rate
    first = max(0, int((clip.start - padding_seconds) * frame_rate))
    stop = None if clip.end is None else math.ceil((clip.end - padding_seconds) * frame_rate) + 1
    clip_db = np.sort(metadata.frame_energy_db[first:stop])
    clip_db = clip_db[np.count_nonzero(clip_db == 0) :]
    if not len(clip_db):
        return np.zeros(len(utterance.frame_energy_db), bool)
    floor_db, peak_db = int(clip_db[len(clip_db) // 20]), int(clip_db[len(clip_db) * 49 // 50])
    range_db = min(30.0, max(10.0, 0.7 * (peak_db - floor_db)))
    return np.asarray(utterance.frame_energy_db > max(0.0, peak_db - range_db))


def count_window_frames(utterance: Utterance, seconds: float) -> int:
    """Return a frame count that covers `seconds`, even if the utterance starts inside a frame."""
    return math.ceil(seconds * utterance.span.rate / utterance.metadata.hop_length) + 1


def _iterate_phrases(utterance: Utterance, max_seconds: float) -> Iterator[Utterance]:
    is_speech = detect_speech(utterance)
    window_frames = count_window_frames(utterance, max_seconds)
    for start, stop in _find_speech_runs(is_speech, _LONG_PAUSE_FRAMES):
        for first in range(start, stop, window_frames):
            window = is_speech[first : min(stop, first + window_frames)]
            # A mixture may use only the start of a segment, so the start must contain speech.
            if window.mean() >= 0.5 and window[: FRAMES_PER_SECOND // 2].any():
                yield utterance.slice_frames(first, first + len(window))
            else:
                for run_start, run_stop in _find_speech_runs(window, _SHORT_PAUSE_FRAMES):
                    yield utterance.slice_frames(first + run_start, first + run_stop)


def _find_speech_runs(is_speech: Array, max_pause_frames: int) -> list[tuple[int, int]]:
    """Return the (start, stop) frames, with a margin, of the runs that have no longer pause."""
    frames = np.flatnonzero(is_speech)
    if not len(frames):
        return []
    breaks = np.flatnonzero(np.diff(frames) > max_pause_frames)
    starts = frames[np.append(0, breaks + 1)].tolist()
    ends = frames[np.append(breaks, -1)].tolist()
    return [
        (max(0, start - _MARGIN_FRAMES), min(len(is_speech), end + 1 + _MARGIN_FRAMES))
        for start, end in zip(starts, ends, strict=True)
    ]


def _create_segment(parts: Sequence[Utterance], max_seconds: float) -> Segment:
    spans = truncate_spans((part.span for part in parts), max_seconds)
    return Segment(spans, _collect_sentences(parts))


def _collect_sentences(parts: Sequence[Utterance]) -> frozenset[str]:
    return frozenset(part.clip.sentence for part in parts if part.clip.sentence)
