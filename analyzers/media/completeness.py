"""Tell a video that was cut short from a whole one.

A container's frame count cannot: it includes the frames that an edit list hides and those that a recorder dropped.
Its index and its own length can, but FFmpeg passes on only the first of these.
"""

import io
import os
from dataclasses import dataclass
from typing import BinaryIO

from av.video.stream import VideoStream

from analyzers.errors import MediaError
from analyzers.media import endings

Readable = BinaryIO | io.RawIOBase


@dataclass(frozen=True)
class Extent:
    """What a container promises."""

    packets: int
    """The number of packets that are meant to be shown, or 0 if it does not say."""
    is_cut: bool
    """The file ends before the container does."""

    @classmethod
    def of(cls, file: Readable, stream: VideoStream) -> "Extent":
        def read(offset: int, length: int) -> bytes:
            file.seek(offset)
            return (file.read(length) or b"").ljust(length, b"\0")

        position, size, container = file.tell(), file.seek(0, os.SEEK_END), container_of(stream)
        is_cut = endings.is_cut(container, read, size)
        file.seek(position)
        if container == "mov":
            is_cut = is_cut or any(entry.pos + entry.size > size for entry in stream.index_entries)
            return cls(sum(not entry.is_discard for entry in stream.index_entries), is_cut)
        if container == "avi":  # Its index is at the end. Without it, FFmpeg lists the packets that it has met.
            return cls(stream.frames if is_cut else len(stream.index_entries), is_cut)
        return cls((stream.duration or 0) if container == "mxf" else 0, is_cut)

    def check(self, packets: int, frames: int, announced_frames: int) -> None:
        """Raise if the video ends early.

        `announced_frames` is a DICOM header's word. It counts only where the container is silent.
        """
        found, expected = (packets, self.packets) if self.packets else (frames, announced_frames)
        if found < 0.98 * expected - 2 or (self.is_cut and found < expected):
            raise MediaError(f"the video is truncated: it ends after {found} of {expected} frames")
        # A recorder may stop a stream anywhere, and then count the frames that it has.
        if self.is_cut and (self.packets or not announced_frames):
            raise MediaError(f"the video is truncated: the file breaks off after {frames} frames")


def container_of(stream: VideoStream) -> str:
    return stream.container.format.name.split(",")[0]
