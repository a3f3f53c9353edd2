"""What a video frame's samples mean. Every path to RGB, or to another codec, asks here."""

from enum import IntEnum

import av
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter


class Matrix(IntEnum):
    """The colour matrices, as H.273 numbers them.

    PyAV's `Colorspace` has other numbers, and no tag can be set from it.
    """

    BT709 = 1
    FCC = 4
    BT601_625 = 5
    BT601 = 6
    SMPTE240M = 7
    BT2020 = 9


_COLORSPACES = {
    Matrix.BT709: Colorspace.ITU709,
    Matrix.FCC: Colorspace.FCC,
    Matrix.BT601_625: Colorspace.ITU601,
    Matrix.BT601: Colorspace.ITU601,
    Matrix.SMPTE240M: Colorspace.SMPTE240M,
    Matrix.BT2020: Colorspace.BT2020,
}
_BT2020_CONSTANT_LUMINANCE = 10


def matrix_of(frame: av.VideoFrame) -> Matrix:
    """The frame's colour matrix.

    Untagged video is BT.709 from HD upwards and BT.601 below, as its recorders and players take it.
    """
    if frame.colorspace in _COLORSPACES:
        return Matrix(frame.colorspace)
    if frame.colorspace == _BT2020_CONSTANT_LUMINANCE:
        return Matrix.BT2020
    is_hd = max(frame.width, frame.height) >= 1280 or min(frame.width, frame.height) >= 720
    return Matrix.BT709 if is_hd else Matrix.BT601


def is_hdr(frame: av.VideoFrame) -> bool:
    curves = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
    return frame.color_trc in curves and frame.color_primaries == ColorPrimaries.BT2020


def as_rgb(converter: VideoReformatter, frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    source = _COLORSPACES[matrix_of(frame)]
    # Taken as they are, HDR's samples would make red mucosa pale.
    curve, primaries = (ColorTrc.BT709, ColorPrimaries.BT709) if is_hdr(frame) else (None, None)
    return converter.reformat(
        frame,
        width,
        height,
        "rgb24",
        source,
        interpolation="AREA",
        dst_color_trc=curve,
        dst_color_primaries=primaries,
        threads=1,
    )


def as_yuv420(
    converter: VideoReformatter, frame: av.VideoFrame, size: tuple[int, int], matrix: Matrix
) -> av.VideoFrame:
    """The frame in limited range, which every DICOM viewer expects."""
    source, target = _COLORSPACES[matrix_of(frame)], _COLORSPACES[matrix]
    return converter.reformat(frame, *size, "yuv420p", source, target, dst_color_range=ColorRange.MPEG)
