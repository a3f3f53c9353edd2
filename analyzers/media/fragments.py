"""Encapsulated Pixel Data, read in place."""

import io
import os
import struct
from bisect import bisect_right
from itertools import accumulate
from typing import TYPE_CHECKING, BinaryIO

from analyzers.errors import MediaError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_ITEM, _END = (0xFFFE, 0xE000), (0xFFFE, 0xE0DD)
UNDEFINED_LENGTH = 0xFFFFFFFF


def locate_fragments(file: BinaryIO, length: int = UNDEFINED_LENGTH) -> list[tuple[int, int]]:
    """Each fragment's offset and length, from the first item on. pydicom would pass a truncated file silently."""
    start, size = file.tell(), file.seek(0, os.SEEK_END)
    # Against the standard, some toolkits state the length and leave out the closing delimiter.
    end = start + length if length != UNDEFINED_LENGTH and start + length <= size else None
    items: list[tuple[int, int]] = []
    position = file.seek(start)
    while position != end:
        if len(head := file.read(8)) < 8:
            raise MediaError("it is truncated: the file ends inside its Pixel Data")
        group, element, item_length = struct.unpack("<HHL", head)
        if (group, element) == _END:
            break
        if (group, element) != _ITEM:
            raise MediaError("its Pixel Data is corrupt: an item does not start where the last one ends")
        items.append((position + 8, item_length))
        position = file.seek(item_length, os.SEEK_CUR)
    if len(items) < 2:
        raise MediaError("its Pixel Data holds no fragment")
    return items[1:]  # The first is the offset table.


class JoinedFragments(io.RawIOBase):
    """The fragments as one seekable stream, which a decoder reads without a copy on disk or in memory."""

    def __init__(self, file: BinaryIO | io.RawIOBase, fragments: list[tuple[int, int]]) -> None:
        self._file = file
        self._fragments = fragments
        self._starts = [0, *accumulate(length for _, length in fragments)]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._starts[-1]}[whence]
        self._position = max(0, origin + offset)
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index == len(self._fragments):
            return 0
        target = memoryview(buffer)
        self._file.seek(self._fragments[index][0] + self._position - self._starts[index])
        data = self._file.read(min(len(target), self._starts[index + 1] - self._position)) or b""
        target[: len(data)] = data
        self._position += len(data)
        return len(data)
