"""Turn a video that DICOM cannot carry into H.264, with the same colours, times, rotation and shape."""

from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer
from av.video.reformatter import ColorRange, VideoReformatter
from av.video.stream import VideoStream

from analyzers.errors import MediaError
from analyzers.media.colour import Matrix, as_yuv420, is_hdr, matrix_of
from analyzers.media.video import display_matrix, intact_frames, open_video

_TICK = Fraction(1, 1000)


def transcode(source: Path, target: Path) -> str:
    """Transcode the video's intact frames, and return what was wrong with it, if anything."""
    encoder, converter, tick, lack = None, VideoReformatter(), -1, ""
    with source.open("rb") as file, open_video(file) as video, av.open(target, "w", format="mp4") as output:
        try:
            for _, seconds, frame in intact_frames(video):
                encoder = encoder or _encoder(output, video.stream, frame)
                converted = as_yuv420(converter, frame, (encoder.width, encoder.height), Matrix(encoder.colorspace))
                tick = max(tick + 1, round(seconds / _TICK))
                converted.pts, converted.time_base = tick, _TICK
                _write(output, encoder, converted)
        except MediaError as error:
            if not encoder:
                raise
            lack = str(error)
        assert encoder is not None
        _write(output, encoder, None)
    return lack


def _encoder(output: OutputContainer, original: VideoStream, first: av.VideoFrame) -> VideoStream:
    encoder = output.add_stream("libx264", original.guessed_rate or 25, {"crf": "17", "preset": "veryfast"})
    encoder.width, encoder.height = (max(2, side // 2 * 2) for side in (first.width, first.height))
    encoder.pix_fmt, encoder.codec_context.time_base = "yuv420p", _TICK
    encoder.colorspace, encoder.color_range = matrix_of(first), ColorRange.MPEG
    if is_hdr(first):
        encoder.color_trc, encoder.color_primaries = first.color_trc, first.color_primaries
    if original.sample_aspect_ratio:
        encoder.codec_context.sample_aspect_ratio = original.sample_aspect_ratio
    encoder.set_display_matrix(display_matrix(first))
    return encoder


def _write(output: OutputContainer, encoder: VideoStream, frame: av.VideoFrame | None) -> None:
    for packet in encoder.encode(frame):
        # Without a duration, the last frame would fall outside the edit list.
        packet.duration = max(1, round(1 / (encoder.codec_context.framerate * _TICK)))
        output.mux(packet)
