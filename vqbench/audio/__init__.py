"""Audio files: listing, decoding to mono, resampling and writing."""

from vqbench.audio.channels import convert_to_mono
from vqbench.audio.listing import (
    AUDIO_SUFFIXES,
    LOSSY_SUFFIXES,
    DirectoryListing,
    audio_files,
    walk_directories,
)
from vqbench.audio.reading import (
    get_decoder_version,
    read_audio,
    read_audio_info,
    read_blocks,
    read_spans,
    resample,
)
from vqbench.audio.writing import open_audio_writer, read_comment, write_audio

__all__ = [
    "AUDIO_SUFFIXES",
    "LOSSY_SUFFIXES",
    "DirectoryListing",
    "audio_files",
    "convert_to_mono",
    "get_decoder_version",
    "open_audio_writer",
    "read_audio",
    "read_audio_info",
    "read_blocks",
    "read_comment",
    "read_spans",
    "resample",
    "walk_directories",
    "write_audio",
]
