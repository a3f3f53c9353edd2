"""Decode a video stream, one frame in memory at a time. Audio is never decoded."""

import io
from collections.abc import Iterator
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


@contextmanager
def open_video(file: BinaryIO | io.RawIOBase) -> Iterator[tuple[InputContainer, VideoStream]]:
    try:
        with av.open(file, "r", options=_SAFE_INPUT, metadata_errors="ignore") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise MediaError("it holds no video stream")
            stream = container.streams.video[0]
            check_dimensions(stream.width, stream.height, stream.frames)
            stream.codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
            stream.thread_type = "AUTO"
            yield container, stream
    except av.FFmpegError as error:
        raise MediaError(f"the video is truncated, corrupt or of an unknown kind ({error.strerror})") from error


def video_frames(file: BinaryIO | io.RawIOBase, announced_frames: int = 0) -> Iterator[Frame]:
    """Yield every intact frame, and only then raise if some were damaged or missing."""
    with open_video(file) as (container, stream):
        usual_step = 1 / float(stream.guessed_rate or 25)
        number = intact = damaged = 0
        converter = VideoReformatter()
        seconds, last_time, recovering = -usual_step, None, False
        for frame in _decode(container, stream):
            number += 1
            check_dimensions(0, 0, number)
            time = None if frame is None else frame.time
            step = 0 if time is None or last_time is None else time - last_time
            seconds, last_time = seconds + (step if 0 < step < _LONGEST_FRAME_SECONDS else usual_step), time
            # Later frames are predicted from a damaged one, up to the next key frame.
            recovering = frame is None or frame.is_corrupt or (recovering and not frame.key_frame)
            if frame is not None and not recovering:
                intact += 1
                yield Frame(number, round(seconds, 3), partial(_pixels, frame, converter))
            elif intact or frame is not None:  # A recording cut from a live stream starts with orphaned packets.
                damaged += 1
        expected = stream.frames or announced_frames
    if not intact:
        raise MediaError("no frame of the video could be decoded")
    if damaged:
        raise MediaError(f"the video is corrupt: {damaged} of {number} frames are damaged")
    if number < 0.98 * expected - 2:
        raise MediaError(f"the video is truncated: it ends after {number} of {expected} frames")


def _decode(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame | None]:
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            yield None


def _pixels(frame: av.VideoFrame, converter: VideoReformatter) -> Picture:
    width, height = working_size(frame.width, frame.height)
    return np.asarray(converter.reformat(frame, width, height, "rgb24", interpolation="AREA").to_ndarray(), np.uint8)
