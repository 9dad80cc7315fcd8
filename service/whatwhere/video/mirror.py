"""Whether an MP4 or QuickTime file asks to be shown mirrored, as some front cameras' do.

OpenCV reads only the angle of a track's display matrix, and would show such a video upside down.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


def is_mirrored(path: Path) -> bool:
    with path.open("rb") as file:
        for start in _boxes(file, 0, path.stat().st_size, b"moov", b"trak", b"tkhd"):
            file.seek(start)
            header = file.read(96)
            matrix = header[52:] if header.startswith(b"\1") else header[40:84]
            if len(matrix) == 44:
                a, b, _, c, d, _, _, _, _, width, _ = struct.unpack(">11i", matrix)
                if width:  # A sound track has none.
                    return a * d < b * c
    return False


def _boxes(file: BinaryIO, position: int, end: int, kind: bytes, *inner: bytes) -> Iterator[int]:
    """Where the content starts of each box at this path."""
    while position + 16 <= end:
        file.seek(position)
        length, found, long_length = struct.unpack(">I4sQ", file.read(16))
        start, length = (position + 16, long_length) if length == 1 else (position + 8, length)
        if length < 8 or not found.isascii():
            return
        position += length
        if found == kind:
            yield from _boxes(file, start, min(position, end), *inner) if inner else [start]
