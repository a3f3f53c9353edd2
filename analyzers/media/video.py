"""Decode a video stream, one frame in memory at a time. Audio is never decoded."""

import io
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from analyzers.errors import MediaError
from analyzers.media.frames import Frame, Picture, working_size
from analyzers.media.limits import MAX_FRAME_PIXELS, check_dimensions

# Without this list, a playlist dressed as a video could make FFmpeg open other files or addresses.
_SAFE_INPUT = {"format_whitelist": "mov,mpegts,mpeg,mpegvideo,h264,hevc,avi,matroska", "protocol_whitelist": "none"}
_LONGEST_FRAME_SECONDS = 60
"""A longer step between timestamps is a jump of the clock."""
_PROGRESSIVE = (0, 1)
"""FFmpeg's field orders: unknown, and progressive."""
DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXELS)}
_own = threading.local()

VideoReader = Callable[[BinaryIO | io.RawIOBase, int], Iterator[Frame]]


@contextmanager
def open_video(file: BinaryIO | io.RawIOBase) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        with av.open(file, "r", options=_SAFE_INPUT, metadata_errors="ignore") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise MediaError("it holds no video stream")
            stream = container.streams.video[0]
            check_dimensions(stream.width, stream.height, stream.frames)
            stream.codec_context.options = dict(DECODER_OPTIONS)
            stream.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        raise MediaError(f"the video is truncated, corrupt or of an unknown kind ({error.strerror})") from error


class Clock:
    """Seconds from the first frame, which go on rising where the timestamps jump or are missing."""

    def __init__(self, stream: VideoStream) -> None:
        self._usual_step = 1 / float(stream.guessed_rate or 25)
        self._seconds = -self._usual_step
        self._last: float | None = None

    def seconds_at(self, time: float | None) -> float:
        step = 0 if time is None or self._last is None else time - self._last
        self._seconds += step if 0 < step < _LONGEST_FRAME_SECONDS else self._usual_step
        self._last = time
        return round(self._seconds, 3)


def video_frames(file: BinaryIO | io.RawIOBase, announced_frames: int = 0) -> Iterator[Frame]:
    """Yield every intact frame, and only then raise if some were damaged or missing."""
    with open_video(file) as (container, stream):
        number = intact = damaged = 0
        clock, recovering = Clock(stream), False
        for frame, rank in _decode(container, stream):
            number += 1
            check_dimensions(0, 0, number)
            if frame is not None and not frame.is_corrupt and (frame.key_frame or not recovering):
                if recovering and intact and rank:  # Damage can swallow frames without a trace.
                    number = rank
                intact, recovering = intact + 1, False
                yield Frame(number, clock.seconds_at(frame.time), partial(pixels_of, frame), is_bulky=True)
                continue
            # Later frames are predicted from a damaged one, up to the next key frame.
            recovering = True
            if intact or frame is not None:  # A recording cut from a live stream starts with orphaned packets.
                damaged += 1
            if not (intact and has_a_timed_packet_for_each_frame(stream)):
                clock.seconds_at(None)
        expected = stream.frames or announced_frames
    if not intact:
        raise MediaError("no frame of the video could be decoded")
    if damaged:
        raise MediaError(f"the video is corrupt: {damaged} of {number} frames are damaged")
    check_complete(number, expected)


def check_complete(number: int, expected: int) -> None:
    if number < 0.98 * expected - 2:
        raise MediaError(f"the video is truncated: it ends after {number} of {expected} frames")


def has_a_timed_packet_for_each_frame(stream: VideoStream) -> bool:
    codec, container = stream.codec_context, stream.container.format.name.split(",")[0]
    if codec.name == "mpeg2video":
        return container != "avi"
    if codec.name not in ("h264", "hevc"):
        return False
    # In a transport stream, interlaced video may have a packet for each field.
    return container in ("mov", "matroska") or (container == "mpegts" and codec.field_order in _PROGRESSIVE)


def _decode(container: InputContainer, stream: VideoStream) -> Iterator[tuple[av.VideoFrame | None, int | None]]:
    """Each frame, or None for a failure. A key frame comes with its number by the timestamps, where they tell."""
    is_timed, recent = has_a_timed_packet_for_each_frame(stream), deque[int | None](maxlen=64)
    count = 0
    for packet in container.demux(stream):
        if packet.size and not packet.is_discard:
            count += 1
            recent.append(packet.pts)
        try:
            for frame in stream.decode(packet):
                known = frame.pts if is_timed and frame.key_frame and None not in recent else None
                yield frame, None if known is None else count - sum((pts or 0) > known for pts in recent)
        except av.InvalidDataError:
            yield None, None


def pixels_of(frame: av.VideoFrame) -> Picture:
    if not hasattr(_own, "converter"):
        _own.converter = VideoReformatter()
    size = working_size(frame.width, frame.height)
    converted = _own.converter.reformat(frame, *size, "rgb24", interpolation="AREA", threads=1)
    return np.asarray(converted.to_ndarray(), np.uint8)
