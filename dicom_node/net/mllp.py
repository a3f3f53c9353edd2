"""MLLP framing."""

import codecs
from collections.abc import Iterable, Iterator

_START, _END = b"\x0b", b"\x1c"
_PADDING = b"\r\n\0 " + codecs.BOM_UTF8
"""The bytes that some engines write around a frame."""
LONGEST_MESSAGE = 4 * 1024 * 1024


class FramingError(Exception):
    pass


def framed(message: bytes) -> bytes:
    return _START + message + _END + b"\r"


def unframed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield each message as soon as it is whole, however the bytes were split."""
    pending = b""
    for chunk in chunks:
        pending += chunk
        while pending := pending.lstrip(_PADDING):
            if not pending.startswith(_START):
                raise FramingError("it does not begin with the MLLP start byte")
            if _END not in pending:
                break
            message, _, pending = pending[1:].partition(_END)
            yield message
        if len(pending) > LONGEST_MESSAGE:
            raise FramingError("it has no MLLP end byte within 4 MB")
    if pending:
        raise FramingError("it ends without the MLLP end byte")
