"""Decode a video stream, one frame in memory at a time. Audio is never decoded."""

import os
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from analyzers.errors import MediaError
from analyzers.media.colour import as_rgb
from analyzers.media.completeness import Extent, Readable, container_of
from analyzers.media.display import Display
from analyzers.media.fragments import JoinedFragments
from analyzers.media.frames import Frame, Picture, working_size
from analyzers.media.limits import MAX_FRAME_PIXELS, check_dimensions

_CONTAINERS = "mov,mpegts,mpeg,avi,matroska,asf,flv,live_flv,mxf,dv,ogg,nut,rm,ivf,wtv,gxf,gif,apng"
_BARE_STREAMS = "mpegvideo,m4v,h263,h264,hevc,vc1,obu,dnxhd,mjpeg,mpjpeg,jpeg_pipe"
# Without these lists, a playlist dressed as a video could make FFmpeg open other files or addresses.
_SAFE_INPUT = {"format_whitelist": f"{_CONTAINERS},{_BARE_STREAMS}", "protocol_whitelist": "none"}
_NO_RECORDING = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_LONGEST_FRAME_SECONDS = 60
"""The longest time for one frame. A longer step between timestamps is a jump of the clock."""
_PROGRESSIVE = (0, 1)
"""FFmpeg's field orders: unknown, and progressive."""
DECODER_OPTIONS = {"max_pixels": str(MAX_FRAME_PIXELS)}
_own = threading.local()

VideoReader = Callable[[Readable, int, float], Iterator[Frame]]
"""A reader that works from the stream, and what a DICOM header says of it: the number of frames and a pixel's width
over its height.
"""


class NoVideoError(MediaError):
    """A container holds only sound."""


@dataclass(frozen=True)
class Video:
    container: InputContainer
    stream: VideoStream
    extent: Extent

    def display(self, first: av.VideoFrame, announced_aspect: float = 1) -> Display:
        """How the frames are to be shown.

        Only a decoded frame tells the rotation. Asking ties it into a reference cycle, so ask the first alone.
        """
        stated = float(self.stream.sample_aspect_ratio or 1)
        aspect = announced_aspect if stated == 1 else stated
        matrix = display_matrix(first)
        return Display.of_matrix(matrix, aspect) if matrix else Display(aspect)

    def check_all_read(self, packets: int, frames: int, announced_frames: int) -> None:
        self.extent.check(packets, frames, announced_frames)
        if (count := len(_recordings(self.container))) > 1:
            raise MediaError(f"it holds {count} video streams, and only the first was read")


@contextmanager
def open_video(file: Readable) -> Iterator[Video]:
    # FFmpeg gets no file name, which would sway its guess, and cannot seek before the start of a short file.
    nameless = JoinedFragments(file, [(0, file.seek(0, os.SEEK_END))])
    try:
        with av.open(nameless, "r", options=_SAFE_INPUT, metadata_errors="ignore") as container:
            if not (recordings := _recordings(container)):
                if any(stream.codec_context is None for stream in container.streams.video):
                    raise MediaError("its video is in an unknown codec")
                raise (NoVideoError if container.streams.audio else MediaError)("it holds no video stream")
            stream = recordings[0]
            extent = Extent.of(nameless, stream)
            check_dimensions(stream.width, stream.height, extent.packets)
            stream.codec_context.options = dict(DECODER_OPTIONS)
            stream.thread_type = "AUTO"
            yield Video(container, stream, extent)
    except av.FFmpegError as error:
        raise MediaError(f"the video is truncated, corrupt or of an unknown kind ({error.strerror})") from error


def _recordings(container: InputContainer) -> list[VideoStream]:
    streams = [stream for stream in container.streams.video if not stream.disposition & _NO_RECORDING]
    decodable = [stream for stream in streams if stream.codec_context is not None]
    return [stream for stream in decodable if stream.width] or decodable[:1]


def display_matrix(frame: av.VideoFrame) -> list[int] | None:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    return None if matrix is None else list(struct.unpack("9i", bytes(matrix)))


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


def video_frames(file: Readable, announced_frames: int = 0, announced_aspect: float = 1) -> Iterator[Frame]:
    with open_video(file) as video:
        display = None
        for number, seconds, frame in intact_frames(video, announced_frames):
            display = display or video.display(frame, announced_aspect)
            yield Frame(number, seconds, partial(pixels_of, frame), is_bulky=True).displayed(display)


def intact_frames(video: Video, announced_frames: int = 0) -> Iterator[tuple[int, float, av.VideoFrame]]:
    """Yield each with its number and time, and only then raise if some were damaged or missing."""
    stream, decoder = video.stream, _Decoder(video)
    number = intact = damaged = 0
    clock, recovering = Clock(stream), False
    for frame, rank in decoder.frames():
        number += 1
        check_dimensions(0, 0, number)
        if frame is not None and not frame.is_corrupt and (frame.key_frame or not recovering):
            if recovering and intact and rank:  # Damage can swallow frames without a trace.
                number = rank
            intact, recovering = intact + 1, False
            yield number, clock.seconds_at(_time_of(frame, stream)), frame
            continue
        # Later frames are predicted from a damaged one, up to the next key frame.
        recovering = True
        if intact or frame is not None:  # A recording cut from a live stream starts with orphaned packets.
            damaged += 1
        if not (intact and has_a_timed_packet_for_each_frame(stream)):
            clock.seconds_at(None)
    if video.extent.is_cut:
        video.extent.check(decoder.packets, number, announced_frames)
    if not intact:
        raise MediaError("no frame of the video could be decoded")
    if damaged:
        fault = "truncated or corrupt" if recovering else "corrupt"
        raise MediaError(f"the video is {fault}: {damaged} of {number} frames are damaged")
    video.check_all_read(decoder.packets, number, announced_frames)
    is_counted = video.extent.packets and has_a_timed_packet_for_each_frame(stream)
    if is_counted and number < 0.98 * (decoder.packets - decoder.orphans) - 2:
        raise MediaError(f"the video is corrupt: only {number} of {decoder.packets} frames can be decoded")


def _time_of(frame: av.VideoFrame, stream: VideoStream) -> float | None:
    """The frame's time.

    AVI has only the times of decoding. FFmpeg passes them off as those of showing, which B-frames then shuffle.
    """
    if stream.codec_context.has_b_frames and container_of(stream) == "avi":
        return None if frame.dts is None else float(frame.dts * (stream.time_base or 0))
    return frame.time


def has_a_timed_packet_for_each_frame(stream: VideoStream) -> bool:
    codec, container = stream.codec_context, container_of(stream)
    if codec.name == "mpeg2video":
        return container in ("mov", "matroska", "mpegts", "mpeg", "mpegvideo")
    if codec.name not in ("h264", "hevc"):
        return False
    # In a transport stream, interlaced video may have a packet for each field.
    return container in ("mov", "matroska") or (container == "mpegts" and codec.field_order in _PROGRESSIVE)


class _Decoder:
    def __init__(self, video: Video) -> None:
        self._video, self.packets, self.orphans = video, 0, 0
        """Orphans open a cut recording, and are predicted from a frame before the cut."""

    def frames(self) -> Iterator[tuple[av.VideoFrame | None, int | None]]:
        """Each frame, or None for a failure. A key frame comes with its number by the timestamps, where they tell."""
        stream = self._video.stream
        is_timed, recent = has_a_timed_packet_for_each_frame(stream), deque[int | None](maxlen=64)
        first = None
        for packet in self._video.container.demux(stream):
            if packet.size and not packet.is_discard:
                self.packets += 1
                self.orphans += first is not None and (packet.pts or 0) < first
                recent.append(packet.pts)
            elif not packet.size and packet.dts is not None:  # A dropped frame, which would flush the decoder.
                continue
            try:
                for frame in stream.decode(packet):
                    if first is None:
                        first = frame.pts or 0
                        self.orphans = sum((pts or 0) < first for pts in recent)
                    known = frame.pts if is_timed and frame.key_frame and None not in recent else None
                    yield frame, None if known is None else self.packets - sum((pts or 0) > known for pts in recent)
            except av.FFmpegError:
                yield None, None


def pixels_of(frame: av.VideoFrame) -> Picture:
    """The frame's pixels as stored, at the working size."""
    if not hasattr(_own, "converter"):
        _own.converter = VideoReformatter()
    return np.asarray(as_rgb(_own.converter, frame, *working_size(frame.width, frame.height)).to_ndarray(), np.uint8)
