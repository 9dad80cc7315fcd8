"""Whether a video file is all there, judged from its container.

A decoder stops quietly where a file does, and a header's frame count or duration is too often wrong to
judge by. But a container is a chain of pieces that each state their length, and in a file that was cut
short the chain runs past the end.
"""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

Step = Callable[[bytes], int | None]
"""From the first bytes of a piece to how far on the next piece starts. None ends the walk, as at a
trailer that some program has appended."""

_HEAD = 288  # The longest header of a piece: an Ogg page's.
_BROKEN = 2**64
_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_ASF = b"\x30\x26\xb2\x75\x8e\x66\xcf\x11"
_MXF = b"\x06\x0e\x2b\x34"


def _mp4(head: bytes) -> int | None:
    kind, length = head[4:8], int.from_bytes(head[:4])
    if kind not in b"ftyp moov mdat moof mfra sidx styp emsg prft meta free skip wide uuid".split():
        return None
    return int.from_bytes(head[8:16]) if length == 1 else length


def _matroska(head: bytes) -> int | None:
    # An identifier, then a length. The leading zero bits of each say how many more bytes it has.
    name = 9 - head[0].bit_length()
    if name > 4 or len(head) <= name or not head[name]:
        return _BROKEN
    width = 9 - head[name].bit_length()
    unknown = 2 ** (7 * width) - 1  # Written by live recorders, which cannot go back.
    length = int.from_bytes(head[name : name + width]) & unknown
    if head.startswith(_CLUSTER) or length == unknown:  # Step inside.
        return name + width
    return name + width + length


def _avi(head: bytes) -> int | None:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length if head.startswith(b"RIFF") and length != 0xFFFFFFFF else None


def _avi_chunk(head: bytes) -> int | None:
    if head.startswith((b"RIFF", b"LIST")):
        return 12  # Step inside.
    length = int.from_bytes(head[4:8], "little")
    return 8 + length + length % 2 if head[:4].replace(b" ", b"").isalnum() else _BROKEN


def _asf(head: bytes) -> int | None:
    return int.from_bytes(head[16:24], "little") if head[1:8] == _ASF[1:] else None


def _flv(head: bytes) -> int | None:
    if head.startswith(b"FLV"):
        return int.from_bytes(head[5:9]) + 4
    return 15 + int.from_bytes(head[1:4]) if head[0] in (8, 9, 18) else None


def _ogg(head: bytes) -> int | None:
    count = int.from_bytes(head[26:27])
    return 27 + count + sum(head[27 : 27 + count]) if head.startswith(b"OggS") else None


def _mxf(head: bytes) -> int | None:
    if not head.startswith(_MXF):
        return None
    first = int.from_bytes(head[16:17])
    return 17 + first if first < 128 else first - 111 + int.from_bytes(head[17 : first - 111])


def _program_stream(head: bytes) -> int | None:
    if len(head) < 14 or not head.startswith(b"\0\0\1") or head[3] < 0xBA:
        return None
    if head[3] == 0xBA:
        return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
    return 6 + int.from_bytes(head[4:6])


_STEPS: dict[bytes, Step] = {
    b"RIFF": _avi,
    _ASF: _asf,
    b"FLV": _flv,
    b"OggS": _ogg,
    _MXF: _mxf,
    b"\0\0\1\xba": _program_stream,
}
_ENDINGS = {b"GIF8": b";", b"\x89PNG": b"IEND\xae\x42\x60\x82", b"\xff\xd8": b"\xff\xd9"}


def _read(file: BinaryIO, position: int, count: int = _HEAD) -> bytes:
    file.seek(max(0, position))
    return file.read(count)


def _overruns(file: BinaryIO, step: Step, position: int, end: int) -> bool:
    while position < end and (length := step(_read(file, position))):
        position += length
    return position > end


def _matroska_overruns(file: BinaryIO, size: int) -> bool:
    """The segment's own pieces are walked, since a demuxer passes over a hole among them in silence."""
    start = _matroska(_read(file, 0)) or 0
    head = _read(file, min(start, size))
    if len(head) < 12 or not head.startswith(_SEGMENT):
        return False
    inside, end = start + 13 - head[4].bit_length(), start + (_matroska(head) or 0)
    return end > size or _overruns(file, _matroska, inside, size if end == inside else end)


def is_incomplete(path: Path, *, frames_missing: bool) -> bool:
    """Whether a file's end, or a stretch of it, is missing.

    `frames_missing` says that fewer frames were decoded than the header counts. Alone that proves nothing.
    """
    size = path.stat().st_size
    with path.open("rb") as file:
        head, tail = _read(file, 0, 1024), _read(file, size - 1024, 1024)
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            return _matroska_overruns(file, size)
        for magic, ending in _ENDINGS.items():
            if head.startswith(magic):
                return not tail.rstrip(b"\0\r\n").endswith(ending)
        if head.startswith(b"RIFF") and frames_missing and _overruns(file, _avi_chunk, 0, size):
            return True
        for first, packet in ((0, 188), (4, 192)):  # MPEG transport streams.
            if head[first::packet][:4] == b"GGGG":
                return size % packet != 0 or tail[first - packet] != ord("G")
        if frames_missing and not any(tail):  # A download that reserved its space, then stopped.
            return True
        step = next((step for magic, step in _STEPS.items() if head.startswith(magic)), _mp4)
        return _overruns(file, step, 0, size)
