"""A deflated data set, read in place. pydicom would inflate all of it into memory, however large it grows."""

import io
import os
import zlib
from typing import TYPE_CHECKING, BinaryIO

from analyzers.errors import MediaError
from analyzers.media.limits import MAX_INFLATED_BYTES

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_STEP = 2**16


class Inflated(io.RawIOBase):
    """The rest of a file, inflated as it is read. A seek backwards starts again from the beginning."""

    def __init__(self, file: BinaryIO, limit: int = MAX_INFLATED_BYTES) -> None:
        self._file, self._start, self.limit = file, file.tell(), limit
        self._rewind()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        target = {os.SEEK_SET: 0, os.SEEK_CUR: self._position}[whence] + offset
        if target < self._position:
            self._rewind()
        while self._position < target and self.read(min(_STEP, target - self._position)):
            pass
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target, data = memoryview(buffer), b""
        while target and not data and not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(_STEP)
            try:
                data = self._inflater.decompress(packed, min(len(target), 16 * _STEP))
            except zlib.error as error:
                raise MediaError("its deflated data set is corrupt") from error
            if not packed:
                break
        self._position += len(data)
        if self._position > self.limit:
            raise MediaError(f"it inflates past the limit of {self.limit / 1e6:,.0f} MB")
        target[: len(data)] = data
        return len(data)

    def _rewind(self) -> None:
        self._file.seek(self._start)
        self._inflater, self._position = zlib.decompressobj(-zlib.MAX_WBITS), 0
