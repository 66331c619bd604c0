"""Writing 32-bit float WAV files."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import soundfile

from vqbench.arrays import Array
from vqbench.audio.sndfile import encode_path
from vqbench.files import write_atomically

# WAV's 32-bit size field holds 4 GiB, and a sample takes 4 bytes.
_MAX_WAV_SAMPLES = 1_000_000_000


def write_audio(path: Path | str, audio: Array, rate: int) -> None:
    """Atomically write a 32-bit float WAV file, in which peaks above 1 are not clipped.

    Args:
        path: The output file. Missing parent directories are created.
        audio: (samples,) or (samples, channels).
        rate: The sample rate in Hz.

    Raises:
        OSError: The disk is full or not writable.
    """
    channel_count = 1 if audio.ndim == 1 else audio.shape[1]
    with open_audio_writer(path, rate, len(audio), channel_count) as write_block:
        write_block(audio)


@contextmanager
def open_audio_writer(
    path: Path | str, rate: int, samples: int, channels: int = 1, comment: str = ""
) -> Iterator[Callable[[Array], None]]:
    """Yield a function that appends a block to a file, which is written as by `write_audio`.

    Args:
        path: The output file, which appears when the context exits without an exception.
        rate: The sample rate in Hz.
        samples: The expected length. A file that would exceed 4 GiB is written as RF64.
        channels: The number of channels.
        comment: Stored in the file's metadata, for `read_comment`.

    Raises:
        OSError: The disk is full or not writable.
    """
    file_format = "WAV" if samples * channels < _MAX_WAV_SAMPLES else "RF64"
    with write_atomically(Path(path)) as temporary_path:
        try:
            with soundfile.SoundFile(
                encode_path(temporary_path), "w", rate, channels, "FLOAT", format=file_format
            ) as file:
                if comment:
                    file.comment = comment
                yield file.write
        except soundfile.LibsndfileError as error:
            raise OSError(f"Cannot write {path}: the disk is full or not writable.") from error


def read_comment(path: Path) -> str:
    """Return the `comment` that `open_audio_writer` stored, or "" if there is none."""
    # soundfile raises TypeError for the suffix .raw.
    with (
        suppress(soundfile.LibsndfileError, TypeError),
        soundfile.SoundFile(encode_path(path)) as file,
    ):
        return str(file.comment)
    return ""
