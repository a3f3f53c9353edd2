"""Number a video's frames from its packets, and decode only those that someone asks for.

A frame's number is its rank by timestamp. Wherever a stream gives reason to doubt that, it is decoded in full.
"""

import io
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, TypeAlias, cast

import av
from av.container import Flags, InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.frame import PictureType
from av.video.stream import VideoStream

from analyzers.errors import MediaError
from analyzers.media.frames import Frame, Picture
from analyzers.media.limits import check_dimensions
from analyzers.media.video import (
    DECODER_OPTIONS,
    Clock,
    check_complete,
    has_a_timed_packet_for_each_frame,
    open_video,
    pixels_of,
    video_frames,
)

_MOST_PACKETS, _MOST_BYTES = 900, 64_000_000
"""Between two key frames. Past these, skipping saves little and the packets would fill the memory."""
_CHECKED_KEY_FRAMES = 2

Packet: TypeAlias = "av.Packet[Any]"


class _IrregularError(Exception):
    pass


def skimmed_frames(file: BinaryIO | io.RawIOBase, announced_frames: int = 0) -> Iterator[Frame]:
    """Leaves out the few frames that need the key frame before the last."""
    number = 0
    try:
        with open_video(file) as (container, stream):
            clock, tick = Clock(stream), float(stream.time_base or 0)
            for group in _groups(container, stream):
                for timestamp in sorted(group.positions):
                    number += 1
                    check_dimensions(0, 0, number)
                    seconds, position = clock.seconds_at(timestamp * tick), group.positions[timestamp]
                    if timestamp >= group.start:
                        yield Frame(number, seconds, partial(group.pixels, timestamp), preference=position == 0)
            check_complete(number, stream.frames or announced_frames)
    except _IrregularError:
        file.seek(0)
        yield from (frame for frame in video_frames(file, announced_frames) if frame.number > number)


@dataclass(frozen=True)
class _Codec:
    name: str
    extradata: bytes | None

    def decoder(self) -> VideoCodecContext:
        decoder = av.CodecContext.create(self.name, "r")
        assert isinstance(decoder, VideoCodecContext)
        decoder.extradata, decoder.options, decoder.thread_count = self.extradata, dict(DECODER_OPTIONS), 1
        return decoder


class _Group:
    """A key frame and the packets up to the next, which decode without any other."""

    def __init__(self, codec: _Codec, packets: list[Packet]) -> None:
        self._codec, self._packets = codec, packets
        self.positions = {packet.pts: index for index, packet in enumerate(packets) if packet.pts is not None}
        if len(self.positions) < len(packets):
            raise _IrregularError
        self.start = next(iter(self.positions))
        self._lock = threading.Lock()
        self._cursor: Iterator[av.VideoFrame] = iter(())
        self._wanted: float = float("inf")

    def key_frame(self) -> av.VideoFrame | None:
        decoder = self._codec.decoder()
        return next(iter(decoder.decode(self._packets[0]) + decoder.decode(None)), None)

    def pixels(self, timestamp: int) -> Picture:
        try:
            frame = self.key_frame() if timestamp == self.start else self._predicted(timestamp)
        except av.FFmpegError:
            frame = None
        if frame is None or frame.is_corrupt or frame.pts != timestamp:
            raise MediaError("the video is corrupt: some of its frames are damaged")
        return pixels_of(frame)

    def _predicted(self, timestamp: int) -> av.VideoFrame | None:
        with self._lock:
            goes_on, self._wanted = timestamp > self._wanted, timestamp
            # The decoder may have passed over this frame while it was on its way to the last one.
            if frame := self._advance() if goes_on else None:
                return frame
            self._cursor = self._decode()
            return self._advance()

    def _advance(self) -> av.VideoFrame | None:
        frame = next((frame for frame in self._cursor if (frame.pts or 0) >= self._wanted), None)
        return frame if frame and frame.pts == self._wanted else None

    def _decode(self) -> Iterator[av.VideoFrame]:
        decoder = self._codec.decoder()
        for packet in (*(packet for packet in self._packets if (packet.pts or 0) >= self.start), None):
            decoder.skip_frame = "NONREF" if packet and (packet.pts or 0) < self._wanted else "DEFAULT"
            for frame in decoder.decode(packet):
                if frame.is_corrupt:  # Later frames are predicted from it.
                    return
                yield frame


def _groups(container: InputContainer, stream: VideoStream) -> Iterator[_Group]:
    codec, count = _Codec(stream.codec_context.name, stream.codec_context.extradata), 0
    try:
        for count, packets in enumerate(_between_key_frames(container, stream, codec), start=1):
            group = _Group(codec, packets)
            if count == 1 and min(group.positions) < group.start:
                raise _IrregularError
            # Streams that refresh a strip at a time flag frames as key that are not whole.
            if count <= _CHECKED_KEY_FRAMES and not ((key := group.key_frame()) and key.pict_type == PictureType.I):
                raise _IrregularError
            yield group
    except av.FFmpegError as error:
        raise _IrregularError from error
    if not count:
        raise _IrregularError


def _between_key_frames(container: InputContainer, stream: VideoStream, codec: _Codec) -> Iterator[list[Packet]]:
    if not has_a_timed_packet_for_each_frame(stream):
        raise _IrregularError
    if codec.name == "mpeg2video":
        container.flags |= cast(int, Flags.gen_pts.value)
    inspector = codec.decoder()
    inspector.skip_frame = "ALL"  # It still parses every header, and so meets most damage.
    packets: list[Packet] = []
    size = 0
    for packet in (packet for packet in container.demux(stream) if packet.size):
        if packet.is_keyframe and packets:
            yield packets
            packets, size = [], 0
        packets.append(packet)
        size += packet.size
        is_odd = packet.is_corrupt or packet.is_discard or packet.has_sidedata("new_extradata")
        if is_odd or not packets[0].is_keyframe or len(packets) > _MOST_PACKETS or size > _MOST_BYTES:
            raise _IrregularError
        inspector.decode(packet)
    if packets:
        yield packets
