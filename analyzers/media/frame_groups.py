"""Decode single frames from the packets between two key frames."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import av
from av.video.codeccontext import VideoCodecContext

from analyzers.errors import MediaError
from analyzers.media.frames import Picture
from analyzers.media.video import (
    DECODER_OPTIONS,
    pixels_of,
)

_SHORT_GROUP = 32
"""The packets of a short group. Decoding so few again costs less than the 30 MB of a waiting decoder."""

Packet: TypeAlias = "av.Packet[Any]"


class IrregularError(Exception):
    """The stream must be decoded in full for its frames to be numbered."""


@dataclass(frozen=True)
class Codec:
    name: str
    extradata: bytes | None
    colours: tuple[int, int, int, int]
    """Matrix, range, transfer curve and primaries. They may stand in the container alone, as in an MP4's `colr` box."""

    @classmethod
    def of(cls, context: VideoCodecContext) -> "Codec":
        colours = context.colorspace, context.color_range, context.color_trc, context.color_primaries
        return cls(context.name, context.extradata, colours)

    def decoder(self) -> VideoCodecContext:
        decoder = av.CodecContext.create(self.name, "r")
        assert isinstance(decoder, VideoCodecContext)
        decoder.extradata, decoder.options, decoder.thread_count = self.extradata, dict(DECODER_OPTIONS), 1
        decoder.colorspace, decoder.color_range, decoder.color_trc, decoder.color_primaries = self.colours
        return decoder


class _Slot:
    """A marker that lives as long as someone holds its frame, which tells the decoder to keep that frame in passing."""

    picture: Picture | None = None


class Group:
    """A key frame and the packets up to the next, which decode without any other."""

    def __init__(self, codec: Codec, packets: list[Packet]) -> None:
        self._codec, self._packets = codec, packets
        if len({packet.pts for packet in packets} - {None}) < len(packets):
            raise IrregularError
        # An edit list hides frames that others are predicted from.
        self.timestamps = [packet.pts or 0 for packet in packets if not packet.is_discard]
        self.start, self.key_bytes = packets[0].pts or 0, packets[0].size
        self._lock = threading.Lock()
        self._slots: WeakValueDictionary[int, _Slot] = WeakValueDictionary()
        self._cursor: _Cursor | None = None

    def key_frame(self) -> av.VideoFrame | None:
        decoder = self._codec.decoder()
        return next(iter(decoder.decode(self._packets[0]) + decoder.decode(None)), None)

    def check_end(self) -> None:
        """Decode up to the last packet, if that takes little."""
        last = self._packets[-1].pts or 0
        if len(self.timestamps) <= _SHORT_GROUP and last >= self.start:
            try:
                self.pixels_at(last)()
            except MediaError as error:
                raise MediaError("the video is truncated or corrupt: its last frames are damaged") from error

    def first_shown(self, decoder: VideoCodecContext) -> av.VideoFrame:
        wanted = self._packets if self._packets[0].is_discard else self._packets[:1]
        for packet in (*wanted, None):
            if frames := decoder.decode(packet):
                return frames[0]
        raise IrregularError

    def pixels_at(self, timestamp: int) -> Callable[[], Picture]:
        if timestamp == self.start:
            return partial(_checked, self._key_picture)
        slot = self._slots.setdefault(timestamp, _Slot())
        return partial(_checked, partial(self._predicted, timestamp, slot))

    def _key_picture(self) -> Picture | None:
        frame = self.key_frame()
        return pixels_of(frame) if frame and not frame.is_corrupt and frame.pts == self.start else None

    def _predicted(self, timestamp: int, slot: _Slot) -> Picture | None:
        with self._lock:
            if slot.picture is None:
                own = (packet for packet in self._packets if (packet.pts or 0) >= self.start)
                cursor = self._cursor or _Cursor(self._codec, own)
                if len(self._packets) > _SHORT_GROUP:  # It stays, and lets go of each packet that it has decoded.
                    self._cursor, self._packets = cursor, self._packets[:1]
                cursor.fill(self._slots, timestamp)
            return slot.picture


class _Cursor:
    """A decoder that only runs forwards, and skips what no held frame needs."""

    def __init__(self, codec: Codec, packets: Iterable[Packet]) -> None:
        self._decoder = codec.decoder()
        self._packets: deque[Packet | None] = deque([*packets, None])
        self._decoded: deque[av.VideoFrame] = deque()
        self._reached = float("-inf")

    def fill(self, slots: Mapping[int, _Slot], until: int) -> None:
        while self._reached < until and (self._decoded or self._packets):
            if not self._decoded:
                packet = self._packets.popleft()
                is_passed = packet and (packet.pts or 0) < until and packet.pts not in slots
                self._decoder.skip_frame = "NONREF" if is_passed else "DEFAULT"
                try:
                    self._decoded.extend(self._decoder.decode(packet))
                except av.FFmpegError:
                    self._reached = float("inf")
            elif (frame := self._decoded.popleft()).is_corrupt:
                self._reached = float("inf")  # Later frames are predicted from it.
            else:
                self._reached = frame.pts or 0
                if (slot := slots.get(frame.pts or 0)) and slot.picture is None:
                    slot.picture = pixels_of(frame)


def _checked(decode: Callable[[], Picture | None]) -> Picture:
    with suppress(av.FFmpegError):
        if (picture := decode()) is not None:
            return picture
    raise MediaError("the video is corrupt: some of its frames are damaged")
