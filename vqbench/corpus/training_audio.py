"""The training audio of `vqbench train`, prepared by the same steps as that of `vqbench run`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import convert_to_mono, write_audio
from vqbench.corpus.generated_files import is_generated_file, list_recordings
from vqbench.corpus.inventory import create_inventory
from vqbench.corpus.model import Clip, Corpus
from vqbench.corpus.split import segment_for_training
from vqbench.corpus.training import TrainingSpec, select_training_spans
from vqbench.corpus.validation import validate_corpus
from vqbench.errors import InputError

logger = logging.getLogger(__name__)

_SOURCE_NAME = "source"


def load_training_audio(
    inputs: Sequence[os.PathLike[str] | str | Array],
    *,
    rate: int,
    train_minutes: float,
    seed: int = 0,
    channel: int | None = None,
    skip_bad: bool = False,
) -> list[Array]:
    """Return one source's training utterances (samples,), without duplicates or generated files.

    Args:
        inputs: Files, directories, or arrays that are already at `rate`.
        rate: The sample rate of the result, in Hz.
        train_minutes: The maximum total duration.
        seed: Selects the utterances, if there are more than `train_minutes`.
        channel: The channel to read, counted from 1.
        skip_bad: Log unusable files as warnings, and continue without them.

    Raises:
        InputError: An input is unusable, or no audio remains.
    """
    arrays = [item for item in inputs if isinstance(item, np.ndarray)]
    paths = _list_files([item for item in inputs if not isinstance(item, np.ndarray)])
    with TemporaryDirectory() as directory:
        for index, array in enumerate(arrays, 1):
            samples = convert_to_mono(array, rate, channel=channel)
            if np.ptp(samples) > 0:
                paths.append(Path(directory, f"array-{index}.wav"))
                write_audio(paths[-1], samples, rate)
        corpus = Corpus("the training audio", [Clip(path, _SOURCE_NAME) for path in paths])
        inventory = create_inventory(validate_corpus(corpus, channel), use_cache=not arrays)
        if inventory.problems and not skip_bad:
            listing = "".join(f"\n  {problem}" for problem in inventory.problems)
            raise InputError(f"Cannot train on these files in {inventory.root}:{listing}")
        for problem in inventory.problems:
            logger.warning("Skipped %s", problem)
        if duplicates := inventory.describe_duplicates():
            logger.warning("Clips that repeat audio, which is used only once: %d.", len(duplicates))
        utterances = segment_for_training(_SOURCE_NAME, inventory.list_utterances(), seed)
        spans = select_training_spans({_SOURCE_NAME: utterances}, 60 * train_minutes, seed)
        if not (audio := TrainingSpec(_SOURCE_NAME, spans, rate).load()):
            raise InputError("There is no sound to train on.")
        return audio


def _list_files(inputs: Sequence[object]) -> list[Path]:
    """A shell pattern also names generated files, so those are excluded unless all are."""
    paths: list[Path] = []
    generated_paths = []
    for item in inputs:
        if not isinstance(item, str | os.PathLike):
            raise InputError(f"Audio must be a path or a NumPy array, not {type(item).__name__}.")
        path = Path(item).expanduser().absolute()
        if path.is_dir():
            recordings, notes = list_recordings(path)
            if not recordings:
                raise InputError(f"Found no audio in {item}.")
            paths += recordings
            for note in notes:
                logger.warning(note)
        elif is_generated_file(path, Path(path.anchor)):
            generated_paths.append(path)
        else:
            paths.append(path)
    if paths and generated_paths:
        logger.warning("Left out, as vqbench's own output: %d files.", len(generated_paths))
    return paths or generated_paths
