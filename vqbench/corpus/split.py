"""Dividing each speaker's audio into a training split and a test split."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vqbench.corpus.audio_metadata import FRAMES_PER_SECOND
from vqbench.corpus.spans import sum_seconds
from vqbench.corpus.utterance import Utterance
from vqbench.files import derive_seed

SPLIT_MODES = ("files", "sessions")
TEST_FRACTION = 0.2
MAX_UTTERANCE_SECONDS = 20.0
MIN_TEST_SECONDS = 0.2
_SMOOTHING_FRAMES = 9


@dataclass(frozen=True)
class TrainTestSplit:
    """Both lists are in a seeded order, so that any prefix of one is an unbiased sample."""

    train: list[Utterance]
    test: list[Utterance]


def split_by_files(
    speaker: str, utterances: Sequence[Utterance], seed: int, *, use_prescribed: bool = True
) -> TrainTestSplit:
    """Hold out about `TEST_FRACTION` of a speaker's audio, by complete clips if they are short.

    With `use_prescribed`, a clip whose `split` is set stays in that split.
    """
    units = _shuffle_units(speaker, utterances, seed)
    prescribed = [unit.clip.split if use_prescribed else None for unit in units]
    prescribed_test = [u for u, split in zip(units, prescribed, strict=True) if split == "test"]
    missing_seconds = TEST_FRACTION * get_duration(utterances) - get_duration(prescribed_test)
    training_count = len(units) - len(prescribed_test)
    train, test = [], []
    for unit, split in zip(units, prescribed, strict=True):
        seconds = unit.span.seconds
        is_eligible = split is None and training_count > 1 and seconds >= MIN_TEST_SECONDS
        is_test_empty = training_count == len(units)
        if split == "test":
            test.append(unit)
        elif is_eligible and (is_test_empty or seconds / 2 <= missing_seconds):
            test.append(unit)
            missing_seconds -= seconds
            training_count -= 1
        else:
            train.append(unit)
    return TrainTestSplit(_limit_durations(train), test)


def split_by_sessions(
    speaker: str, utterances: Sequence[Utterance], seed: int, *, use_prescribed: bool = True
) -> TrainTestSplit:
    """Hold out complete sessions: at least one, and about `TEST_FRACTION` of the audio.

    A speaker with one session has no test split. With `use_prescribed`, the sessions of prescribed
    test clips are the ones held out, and no prescribed training clip is tested.
    """
    sessions = defaultdict(list)
    for utterance in utterances:
        sessions[utterance.clip.session].append(utterance)
    prescribed = {u.clip.session for u in utterances if use_prescribed and u.clip.split == "test"}
    test_sessions = set(prescribed)
    if len(sessions) == 1:
        test_sessions = set()
    elif not prescribed:
        total_seconds, test_seconds = get_duration(utterances), 0.0
        for session in sorted(sessions, key=lambda name: derive_seed(seed, speaker, name)):
            seconds = get_duration(sessions[session])
            is_needed = test_seconds + seconds / 2 <= TEST_FRACTION * total_seconds
            if seconds <= total_seconds / 2 and (is_needed or not test_sessions):
                test_sessions.add(session)
                test_seconds += seconds
    units = _shuffle_units(speaker, utterances, seed)
    train = [unit for unit in units if unit.clip.session not in test_sessions]
    test = [unit for unit in units if unit.clip.session in test_sessions]
    if use_prescribed:
        train = [unit for unit in train if unit.clip.split != "test"]
        test = [unit for unit in test if unit.clip.split != "train"]
    return TrainTestSplit(_limit_durations(train), test)


def segment_for_training(
    speaker: str, utterances: Sequence[Utterance], seed: int
) -> list[Utterance]:
    """Return all of a speaker's audio as training utterances, in a seeded order."""
    return _limit_durations(_shuffle_units(speaker, utterances, seed))


def split_at_pauses(utterance: Utterance, max_seconds: float) -> Iterator[Utterance]:
    """Yield chunks of at most `max_seconds`, each cut at the minimum energy of its second half."""
    if utterance.span.seconds <= max_seconds:
        yield utterance
        return
    energy_db, max_frames = utterance.frame_energy_db, int(max_seconds * FRAMES_PER_SECOND)
    smoothed_db = np.convolve(energy_db, np.ones(_SMOOTHING_FRAMES), mode="same")
    first = 0
    while first < len(energy_db):
        stop = len(energy_db)
        if stop - first > max_frames:
            earliest = first + max_frames // 2
            latest = min(first + max_frames, stop - max_frames // 4)
            stop = earliest + int(np.argmin(smoothed_db[earliest:latest]))
        if energy_db[first:stop].any():
            yield utterance.slice_frames(first, stop)
        first = stop


def get_duration(utterances: Iterable[Utterance]) -> float:
    """Return the total duration in seconds."""
    return sum_seconds(utterance.span for utterance in utterances)


def _shuffle_units(speaker: str, utterances: Sequence[Utterance], seed: int) -> list[Utterance]:
    """Cut long recordings, and order all units by a seed of the speaker's and the file's names."""
    total_seconds = get_duration(utterances)
    max_seconds = max(MAX_UTTERANCE_SECONDS, total_seconds / 10)
    if len(utterances) == 1:
        max_seconds = min(max_seconds, max(4.0, total_seconds / 4))
    units = [unit for utterance in utterances for unit in split_at_pauses(utterance, max_seconds)]
    return sorted(
        units,
        key=lambda u: derive_seed(seed, speaker, u.span.path.stem, u.signal_offset // u.span.rate),
    )


def _limit_durations(units: Iterable[Utterance]) -> list[Utterance]:
    return [chunk for unit in units for chunk in split_at_pauses(unit, MAX_UTTERANCE_SECONDS)]
