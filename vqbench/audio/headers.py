"""Container structure that neither decoding library reports: truncation, and Ogg chaining."""

import mmap
import os
import re
import struct
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple


class _ChunkLayout(NamedTuple):
    first_offset: int
    header: struct.Struct
    """Unpacks to (chunk ID, chunk size)."""
    alignment: int
    data_id: bytes
    size_includes_header: bool = False


_CHUNK_LAYOUTS = {
    b"RIFF": _ChunkLayout(12, struct.Struct("<4sI"), 2, b"data"),
    b"RIFX": _ChunkLayout(12, struct.Struct(">4sI"), 2, b"data"),
    b"FORM": _ChunkLayout(12, struct.Struct(">4sI"), 2, b"SSND"),
    b"caff": _ChunkLayout(8, struct.Struct(">4sq"), 1, b"data"),
    b"riff": _ChunkLayout(40, struct.Struct("<4s12xQ"), 8, b"data", size_includes_header=True),
}
_MAX_CHUNK_COUNT = 1000
_HEADER_BYTES = 1024
# An encoder that writes to a pipe cannot update the header, and declares about 2 or 4 GiB.
_PLACEHOLDER_SIZES = (range(0x7F000000, 0x80000100), range(0xFFFFF000, 1 << 32))
# The capture pattern, version 0 and the beginning-of-stream flag.
_OGG_FIRST_PAGE = b"OggS\x00\x02"
_OGG_HEADER_BYTES = 27
_MAX_OGG_PAGE_BYTES = _OGG_HEADER_BYTES + 255 + 255 * 255


def is_truncated(file: BinaryIO) -> bool:
    """Return whether a WAV, RF64, W64, AIFF, CAF, AU, SPHERE or Ogg file ends prematurely."""
    file_size = file.seek(0, os.SEEK_END)
    file.seek(0)
    header = file.read(_HEADER_BYTES)
    if header.startswith(b"OggS"):
        return _has_partial_ogg_page(file, file_size)
    offset, size = _find_sample_data(file, header)
    if any(size in placeholder for placeholder in _PLACEHOLDER_SIZES):
        return False
    return offset + size > file_size + 1  # Some encoders count a pad byte that they omit.


def find_ogg_links(path: Path) -> list[int]:
    """Return the size in bytes of each chained stream in an Ogg file, or [] for another format."""
    with path.open("rb") as file:
        if file.read(len(_OGG_FIRST_PAGE)) != _OGG_FIRST_PAGE:
            return []
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            first_pages = [match.start() for match in re.finditer(_OGG_FIRST_PAGE, content)]
            # Consecutive first pages begin multiplexed streams, which belong to one link.
            link_offsets = [
                offset
                for previous, offset in pairwise(first_pages)
                if content.rfind(b"OggS", 0, offset) != previous
            ]
            return [end - start for start, end in pairwise([0, *link_offsets, len(content)])]


def is_shorten_sphere(path: Path) -> bool:
    """Return whether `path` is a NIST SPHERE file with shorten compression."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    return header.startswith(b"NIST_1A") and b"shorten" in header


def _find_sample_data(file: BinaryIO, header: bytes) -> tuple[int, int]:
    """Return the declared (offset, size) of the samples in bytes, or (0, 0) if unknown."""
    magic = header[:4]
    if magic in _CHUNK_LAYOUTS:
        return _find_data_chunk(file, _CHUNK_LAYOUTS[magic])
    if magic == b"RF64":
        offset, _ = _find_data_chunk(file, _CHUNK_LAYOUTS[b"RIFF"])
        return offset, int.from_bytes(header[28:36], "little")  # The ds64 chunk's dataSize.
    if magic == b".snd":
        return int.from_bytes(header[4:8], "big"), int.from_bytes(header[8:12], "big")
    if magic == b"NIST" and b"embedded-" not in header:  # Compressed SPHERE has no fixed size.
        fields = dict(re.findall(rb"(\w+) -(?:i|s\d) (\d+)", header))
        size = int(fields.get(b"sample_count", 0)) * int(fields.get(b"sample_n_bytes", 1))
        return _HEADER_BYTES, size * int(fields.get(b"channel_count", 1))
    return 0, 0


def _find_data_chunk(file: BinaryIO, layout: _ChunkLayout) -> tuple[int, int]:
    offset, file_size = layout.first_offset, file.seek(0, os.SEEK_END)
    for _ in range(_MAX_CHUNK_COUNT):
        if not 0 <= offset <= file_size - layout.header.size:
            break
        file.seek(offset)
        chunk_id, size = layout.header.unpack(file.read(layout.header.size))
        offset += layout.header.size
        if layout.size_includes_header:
            size -= layout.header.size
        if chunk_id == layout.data_id:
            return offset, size
        offset += size + -size % layout.alignment
    return 0, 0


def _has_partial_ogg_page(file: BinaryIO, file_size: int) -> bool:
    """The end-of-stream flag is no evidence of truncation, since some encoders never set it."""
    file.seek(max(0, file_size - _MAX_OGG_PAGE_BYTES))
    _, capture_pattern, remainder = file.read().rpartition(b"OggS")
    page = capture_pattern + remainder
    if len(page) < _OGG_HEADER_BYTES:
        return True
    payload_offset = _OGG_HEADER_BYTES + page[_OGG_HEADER_BYTES - 1]
    return payload_offset + sum(page[_OGG_HEADER_BYTES:payload_offset]) > len(page)
