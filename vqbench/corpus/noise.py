"""Noise recordings as sources: the start of each file is for training, and the end for testing."""

from pathlib import Path

from vqbench.corpus.generated_files import list_recordings
from vqbench.corpus.inventory import Inventory
from vqbench.corpus.model import Clip, Corpus
from vqbench.corpus.segments import count_window_frames
from vqbench.corpus.split import MAX_UTTERANCE_SECONDS, TrainTestSplit, split_at_pauses
from vqbench.corpus.utterance import Utterance
from vqbench.errors import InputError
from vqbench.files import derive_seed

MIN_NOISE_SECONDS = 2.0
_MIN_TEST_FRACTION, _MAX_TEST_FRACTION = 0.3, 0.6
_ONSET_FRAMES = 20


def list_noise_corpus(path: Path) -> Corpus:
    """Return a corpus in which each file is one noise, named by its relative path and stem.

    Raises:
        InputError: `path` does not exist, or has no audio.
    """
    path = Path(path).expanduser().absolute()
    if not path.exists():
        raise InputError(f"The noise file or directory {path} does not exist.")
    root = path if path.is_dir() else path.parent
    files, notes = list_recordings(path) if path.is_dir() else ([path], [])
    if not files:
        raise InputError(f"Found no audio in the noise directory {path}.")
    clips = [Clip(file, file.relative_to(root).with_suffix("").as_posix()) for file in files]
    return Corpus(path.stem, clips, notes=notes)


def split_noises(inventory: Inventory, max_seconds: float, seed: int) -> dict[str, TrainTestSplit]:
    """Split each noise. One that is too short is added to `inventory.problems`.

    Raises:
        InputError: Two different files have one name.
    """
    splits = {}
    partial_paths = {duplicate.copy.path for duplicate in inventory.duplicates}
    for name, parts in inventory.speakers.items():
        if len({part.span.path for part in parts}) > 1:
            raise InputError(f"Two different noise files are both named '{name}'. Rename one.")
        recording = max(parts, key=lambda part: part.span.sample_count)
        if split := split_noise(name, recording, max_seconds, seed):
            splits[name] = split
        else:
            qualifier = (
                " that is not repeated audio" if recording.span.path in partial_paths else ""
            )
            inventory.problems.append(
                f"{inventory.format_path(recording.span.path)}: has too little sound{qualifier} "
                f"to train on its start and test on its end: a noise needs {MIN_NOISE_SECONDS:g} s."
            )
    return splits


def split_noise(
    name: str, recording: Utterance, max_seconds: float, seed: int
) -> TrainTestSplit | None:
    """Hold out the last 30%, or up to 60% if `max_seconds` needs it, as shuffled windows.

    Returns:
        None if the recording is too short.
    """
    audible_frames = recording.frame_energy_db.nonzero()[0]
    recording = recording.slice_frames(int(audible_frames[0]), int(audible_frames[-1]) + 1)
    if recording.span.seconds < MIN_NOISE_SECONDS:
        return None
    frame_count = len(recording.frame_energy_db)
    window = min(count_window_frames(recording, max_seconds), int(_MAX_TEST_FRACTION * frame_count))
    boundary = frame_count - max(window, int(_MIN_TEST_FRACTION * frame_count))
    windows = [
        recording.slice_frames(first, first + window)
        for first in range(boundary, frame_count - window + 1, window)
    ]
    # A mixture may use only the start of a window, so the start must not be digital silence.
    test = [part for part in windows if part.frame_energy_db[:_ONSET_FRAMES].any()]
    test.sort(key=lambda part: derive_seed(seed, "noise", name, part.signal_offset))
    train = split_at_pauses(recording.slice_frames(0, boundary), MAX_UTTERANCE_SECONDS)
    return TrainTestSplit(list(train), test) if test else None
