"""Separating users' own recordings with trained models."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, TypeAlias, overload

import numpy as np

from vqbench.arrays import Array
from vqbench.audio import audio_files, open_audio_writer, read_comment
from vqbench.components.registry import Registry
from vqbench.components.validation import Range, validate_value
from vqbench.corpus.generated_files import SEPARATED_COMMENT
from vqbench.errors import InputError
from vqbench.files import require_writable
from vqbench.runner.worker_process import get_core_count
from vqbench.separation.arguments import PathLike, convert_to_paths, ensure_list
from vqbench.separation.recording import Recording
from vqbench.separation.separator import Separator
from vqbench.separation.source_model import MAX_SOURCES, SourceModel, load_models

Models: TypeAlias = Sequence[SourceModel | PathLike]
ProgressCallback: TypeAlias = Callable[[float], None]
IdentificationCallback: TypeAlias = Callable[[Path, list[int]], None]

_SOURCE_DIRECTORY_NAMES = [f"s{number}" for number in range(1, MAX_SOURCES + 1)]
_MIXTURE_REQUIREMENT = "The mixture must be one NumPy array, or paths"


@overload
def separate(
    mixture: Array,
    models: Models,
    *,
    rate: int,
    num_speakers: int | None = ...,
    channel: int | None = ...,
    method: Any = ...,
    jobs: int | None = ...,
    plugin: Sequence[PathLike] = ...,
) -> Array: ...
@overload
def separate(
    mixture: PathLike | Sequence[PathLike],
    models: Models,
    out: PathLike,
    *,
    num_speakers: int | None = ...,
    channel: int | None = ...,
    method: Any = ...,
    jobs: int | None = ...,
    plugin: Sequence[PathLike] = ...,
    progress: ProgressCallback | None = ...,
    on_identified: IdentificationCallback | None = ...,
) -> list[Path]: ...
def separate(
    mixture: Array | PathLike | Sequence[PathLike],
    models: Models,
    out: PathLike | None = None,
    *,
    rate: int | None = None,
    num_speakers: int | None = None,
    channel: int | None = None,
    method: Any = None,
    jobs: int | None = None,
    plugin: Sequence[PathLike] = (),
    progress: ProgressCallback | None = None,
    on_identified: IdentificationCallback | None = None,
) -> Array | list[Path]:
    """Separate an array or files of any length, sample rate and level. A DC offset is removed.

    Args:
        mixture: An array, (samples,) or (samples, channels), or audio files and directories.
        models: Two or more model files, or results of `train`. Outputs are in this order.
        out: For files, the directory that receives `s1/NAME.wav`, `s2/NAME.wav` and so on.
        rate: For an array, its sample rate in Hz.
        num_speakers: Identify this many speakers among `models`, in each recording, and separate
            only those and any noise. By default all models are active.
        channel: The channel to read from multichannel audio, counted from 1.
        method: The method object that the models were trained with, if no plugin registers it.
        jobs: The number of threads. The default is one for each core.
        plugin: Plugin files to load.
        progress: For files, called with the completed fraction of the audio.
        on_identified: For files, called with each file and the indices of its active models, if
            `num_speakers` is given.

    Returns:
        For an array, the estimates (sources, samples). For files, the paths that were written.

    Raises:
        InputError: The models do not match, the audio cannot be read, or an output would replace
            a file that `separate` did not write.
        PluginError: The method raised an exception or broke its contract.
    """
    thread_count = validate_value("jobs", jobs, Annotated[int | None, Range(1)]) or get_core_count()
    registry = Registry(ensure_list(plugin))
    separator = Separator(load_models(models, registry, method), registry, num_speakers)
    if isinstance(mixture, np.ndarray):
        if out is not None:
            raise InputError("out= is for files. An array's estimates are returned.")
        recording = Recording.from_array(mixture, rate, channel)
        model_indices = separator.select_models(recording)
        return np.hstack(list(separator.iterate_estimates(recording, model_indices, thread_count)))

    input_paths = convert_to_paths(mixture, _MIXTURE_REQUIREMENT)
    if out is None:
        raise InputError("Files need an output directory, as out=.")
    names = _list_recordings(input_paths, Path(out))
    _validate_output_paths(names, Path(out), separator.source_count)
    recordings = {path: Recording.from_file(path, channel) for path in names}
    total_samples = sum(recording.sample_count for recording in recordings.values())
    completed_samples, written_paths = 0, []
    for path, recording in recordings.items():
        model_indices = separator.select_models(recording)
        if on_identified and num_speakers:
            on_identified(path, model_indices)
        output_paths = _get_output_paths(Path(out), names[path])
        with ExitStack() as stack:
            writers = [
                stack.enter_context(
                    open_audio_writer(
                        output_path,
                        recording.rate,
                        recording.sample_count,
                        comment=SEPARATED_COMMENT,
                    )
                )
                for output_path in output_paths[: separator.source_count]
            ]
            for estimates in separator.iterate_estimates(recording, model_indices, thread_count):
                for write_samples, estimate in zip(writers, estimates, strict=True):
                    write_samples(estimate)
                completed_samples += estimates.shape[1]
                if progress:
                    progress(completed_samples / total_samples)
        written_paths += output_paths[: separator.source_count]
        _remove_stale_outputs(output_paths[separator.source_count :], list(recordings))
    return written_paths


def identify(
    mixture: Array | PathLike,
    models: Models,
    num_speakers: int = 2,
    *,
    rate: int | None = None,
    channel: int | None = None,
    method: Any = None,
    plugin: Sequence[PathLike] = (),
) -> list[int]:
    """Return the ascending indices of the `models` that are active in one file or array.

    They are those of `num_speakers` speakers and of any noise, and the order of the outputs of
    `separate` with the same arguments. The arguments and exceptions are as for `separate`.
    """
    registry = Registry(ensure_list(plugin))
    separator = Separator(load_models(models, registry, method), registry, num_speakers)
    return separator.select_models(open_recording(mixture, rate, channel))


def open_recording(mixture: Array | PathLike, rate: int | None, channel: int | None) -> Recording:
    """Return one file, or one array at `rate` Hz, as a `Recording`."""
    if isinstance(mixture, np.ndarray):
        return Recording.from_array(mixture, rate, channel)
    return Recording.from_file(convert_to_paths([mixture], _MIXTURE_REQUIREMENT)[0], channel)


def _get_output_paths(output_directory: Path, name: Path) -> list[Path]:
    """Return the output path of each possible source of the recording `name`."""
    return [
        output_directory / source / name.with_suffix(".wav") for source in _SOURCE_DIRECTORY_NAMES
    ]


def _list_recordings(input_paths: Sequence[Path], output_directory: Path) -> dict[Path, Path]:
    """Map each recording to its name: its file name, or its path relative to a given directory."""
    source_directories = [(output_directory / name).resolve() for name in _SOURCE_DIRECTORY_NAMES]
    names: dict[Path, Path] = {}
    for input_path in input_paths:
        if not input_path.is_dir():
            names[input_path] = Path(input_path.name)
            continue
        # Outputs that an earlier call wrote below the input directory are not recordings.
        excluded = [path for path in source_directories if input_path.resolve() in path.parents]
        files = [
            path
            for path in audio_files(input_path)
            if not (any(map(path.resolve().is_relative_to, excluded)) and _is_earlier_output(path))
        ]
        if not files:
            raise InputError(f"Found no audio in {input_path}.")
        names |= {path: path.relative_to(input_path) for path in files}
    return names


def _validate_output_paths(
    names: dict[Path, Path], output_directory: Path, source_count: int
) -> None:
    """Raise `InputError` if an output would replace anything but an earlier output."""
    # Keys are in lower case, because a file system may ignore case.
    owner_by_key = {str(path.resolve()).lower(): f"the recording {path}" for path in names}
    for input_path, name in names.items():
        for path in _get_output_paths(output_directory, name)[:source_count]:
            require_writable(path.parent)
            if (key := str(path.resolve()).lower()) in owner_by_key:
                raise InputError(f"{path}, from {input_path}, would replace {owner_by_key[key]}.")
            if os.path.lexists(path) and not _is_earlier_output(path):
                raise InputError(f"{path} is not an earlier output. Choose another --out.")
            owner_by_key[key] = f"the output of {input_path}"


def _is_earlier_output(path: Path) -> bool:
    return path.is_file() and read_comment(path) == SEPARATED_COMMENT


def _remove_stale_outputs(paths: Sequence[Path], input_paths: Sequence[Path]) -> None:
    """Delete the surplus outputs of an earlier separation of one recording into more sources."""
    for path in filter(_is_earlier_output, paths):
        if not any(map(path.samefile, input_paths)):
            path.unlink()
