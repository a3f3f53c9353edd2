"""Whether a file breaks off inside one of its container's parts. FFmpeg takes that for the end of the video."""

import struct
from collections.abc import Callable
from uuid import UUID

Read = Callable[[int, int], bytes]
"""A function that reads from an offset and a length. Past the end of the file it gives zeros."""
_ASF_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_SEGMENT = b"\x18\x53\x80\x67"
_TAIL = 2**17


def is_cut(container: str, read: Read, size: int) -> bool:
    return container in _IS_CUT and _IS_CUT[container](read, size)


def _is_mp4_cut(read: Read, size: int) -> bool:
    """Whether an MP4 ends early.

    A fragmented file's index lacks the fragments that are gone, so the last box must tell.
    """
    position, kind = 0, b""
    while position + 8 <= size:
        length, kind, long_length = struct.unpack(">L4sQ", read(position, 16))
        if (length := long_length if length == 1 else length) < 8:  # 0 means up to the end of the file.
            return False
        position += length
    return kind == b"moof" or (position > size and kind in (b"mdat", b"moov"))


def _is_avi_cut(read: Read, size: int) -> bool:
    position = 0
    while (head := read(position, 8))[:4] == b"RIFF":
        if (length := int.from_bytes(head[4:], "little")) in (0, 2**32 - 1):  # It was written to a pipe.
            return False
        position += 8 + length
    return position > size


def _is_matroska_cut(read: Read, size: int) -> bool:
    position = 0
    while position < size:
        # An element's name and its length each have one byte more than their first has leading zeros.
        head = read(position, 24)
        start = 9 - head[0].bit_length()
        if start > 4 or (width := 9 - head[start].bit_length()) > 8:
            return False
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[start : start + width]) & unknown
        position += start + width
        if head.startswith(_SEGMENT) and length not in (0, unknown):
            return position + length > size
        position += 0 if length == unknown else length  # A live recording leaves lengths open, so its parts must tell.
    return position > size


def _is_asf_cut(read: Read, size: int) -> bool:
    head = read(0, 2**16)
    if (properties := head.find(_ASF_FILE_PROPERTIES, 0, -92)) < 0:
        return False
    is_broadcast = head[properties + 88] & 1
    return not is_broadcast and int.from_bytes(head[properties + 40 : properties + 48], "little") > size


def _is_flv_cut(read: Read, size: int) -> bool:
    """Whether an FLV ends early. Each tag is followed by its length."""
    length = int.from_bytes(read(size - 4, 4))
    return not 11 <= length < size - 4 or int.from_bytes(read(size - 3 - length, 3)) != length - 11


def _is_transport_stream_cut(read: Read, size: int) -> bool:
    tail = _tail(read, size)
    for length in (188, 192, 204):
        for rest in range(1, length + 1):
            if tail[-rest : -rest - 8 * length : -length] == b"\x47" * 8:  # The sync bytes of the last packets.
                return rest < 188
    return False


def _is_program_stream_cut(read: Read, size: int) -> bool:
    tail = _tail(read, size)
    if (position := tail.rfind(b"\0\0\1\xba", 0, -14)) < 0:
        return False
    is_mpeg2 = tail[position + 4] >> 6 == 1
    position += 14 + (tail[position + 13] & 7) if is_mpeg2 else 12
    while b"\0\0\1\xbb" <= (head := tail[position : position + 6]) < b"\0\0\2":
        position += 6 + int.from_bytes(head[4:])
    return position > len(tail)


def _is_ogg_cut(read: Read, size: int) -> bool:
    tail = _tail(read, size)
    if (page := tail.rfind(b"OggS\0", 0, -22)) < 0:
        return False
    lengths = tail[page + 27 : page + 27 + tail[page + 26]]
    is_last = tail[page + 5] & 4
    return not is_last or page + 27 + len(lengths) + sum(lengths) > len(tail)


def _tail(read: Read, size: int) -> bytes:
    return read(max(0, size - _TAIL), min(size, _TAIL))


def _lacks(ending: bytes) -> Callable[[Read, int], bool]:
    return lambda read, size: not _tail(read, size).rstrip(b"\0").endswith(ending)


_IS_CUT: dict[str, Callable[[Read, int], bool]] = {
    "mov": _is_mp4_cut,
    "avi": _is_avi_cut,
    "matroska": _is_matroska_cut,
    "asf": _is_asf_cut,
    "flv": _is_flv_cut,
    "mpegts": _is_transport_stream_cut,
    "mpeg": _is_program_stream_cut,
    "ogg": _is_ogg_cut,
    "dv": lambda _, size: bool(size % 120_000 and size % 144_000),
    "gif": _lacks(b";"),
    "mjpeg": _lacks(b"\xff\xd9"),
    "jpeg_pipe": _lacks(b"\xff\xd9"),
}
