"""Decoding with libsndfile."""

import os
from pathlib import Path

import soundfile

from vqbench.arrays import Array
from vqbench.audio.decoder import AudioDecoder, AudioError

# After a seek, the MP3 and Opus decoders must decode this much to reproduce a sequential read.
PREROLL_SECONDS = 30
# libsndfile reports these codecs as seekable, but fails or returns other samples after a seek.
_UNSEEKABLE_SUBTYPES = ("VORBIS", "DWVW", "DPCM")


class SequentialSoundFile(soundfile.SoundFile):  # type: ignore[misc]
    """Disables soundfile's seek after each read, which corrupts MP3's bit reservoir."""

    def seekable(self) -> bool:
        return False

    def supports_exact_seek(self) -> bool:
        return bool(super().seekable()) and not self.subtype.startswith(_UNSEEKABLE_SUBTYPES)

    def is_packet_stream(self) -> bool:
        """Return whether the codec is MPEG audio, Vorbis or Opus."""
        return bool(self.subtype.startswith(("MPEG", "VORBIS", "OPUS")))


class SndfileDecoder(AudioDecoder):
    """Reads a file that libsndfile has opened."""

    def __init__(self, file: SequentialSoundFile) -> None:
        self._file = file
        self.rate = file.samplerate
        self.sample_count = file.frames
        self.channel_count = file.channels

    def read_samples(self, sample_count: int) -> Array:
        sample_count = min(sample_count, self.sample_count - self.position)
        try:
            block: Array = self._file.read(sample_count, dtype="float64", always_2d=True)
        except soundfile.LibsndfileError as error:
            raise _make_damage_error(error) from error
        self.position += len(block)
        return block

    def seek_before(self, target: int) -> None:
        if self._file.is_packet_stream():
            target -= PREROLL_SECONDS * self.rate
        if self.position < target <= self.sample_count and self._file.supports_exact_seek():
            try:
                self.position = self._file.seek(target)
            except soundfile.LibsndfileError as error:
                raise _make_damage_error(error) from error


def encode_path(path: Path | str) -> bytes | str:
    """Return the form of `path` that soundfile accepts even if the name is not valid UTF-8."""
    return str(path) if os.name == "nt" else os.fsencode(path)


def _make_damage_error(error: soundfile.LibsndfileError) -> AudioError:
    return AudioError(f"is truncated or damaged ({error.error_string.rstrip('.')})")
