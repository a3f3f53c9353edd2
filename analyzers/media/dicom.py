"""Headers and frames of DICOM files."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.multival import MultiValue
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import as_pixel_options, get_expected_length, pixel_array

from analyzers.errors import MediaError, first_line
from analyzers.media.fragments import JoinedFragments, locate_fragments
from analyzers.media.frames import Frame, Picture, to_working_size
from analyzers.media.header import check_header_dimensions, frame_count, number_in, text_in
from analyzers.media.limits import check_dimensions
from analyzers.media.pictures import read_picture
from analyzers.media.video import VideoReader, video_frames


def is_video(header: Dataset) -> bool:
    """Frames without timing are a set of stills."""
    return header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes or _frame_times(header) is not None


def dicom_frames(path: Path, read_video: VideoReader = video_frames) -> Iterator[Frame]:
    with _as_media_error(), path.open("rb") as file:
        header = dcmread(file, stop_before_pixels=True)
        syntax = header.file_meta.TransferSyntaxUID
        if syntax.is_deflated:
            raise MediaError("deflated DICOM is not supported")
        if file.read(4) not in (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10"):
            raise MediaError("it has no Pixel Data, or is truncated before it")
        length = int.from_bytes(file.read(4 if syntax.is_implicit_VR else 8)[-4:], "little")
        count = frame_count(header)
        check_header_dimensions(header)
        if syntax in uid.MPEGTransferSyntaxes:
            yield from read_video(JoinedFragments(file, locate_fragments(file, length)), count)
            return
        times, number = _frame_times(header), 0
        for number, pixels in enumerate(_decoders(path, file, length, header), start=1):
            yield Frame(number, times[min(number, count) - 1] if times else None, pixels)
        if number < count:
            raise MediaError(f"it is truncated: it holds {number} of {count} frames")


def _decoders(path: Path, file: BinaryIO, length: int, header: Dataset) -> Iterator[partial[Picture]]:
    count, start = frame_count(header), file.tell()
    if header.file_meta.TransferSyntaxUID.is_encapsulated:
        locate_fragments(file, length)
        file.seek(start)
        for encoded in generate_frames(file, number_of_frames=count):
            yield partial(_decompress, encoded, header)
    elif path.stat().st_size - start < get_expected_length(header):
        raise MediaError("it is truncated: the file ends inside its Pixel Data")
    else:
        for index in range(count):
            yield partial(_read_uncompressed, path, index, header)


def _read_uncompressed(path: Path, index: int, header: Dataset) -> Picture:
    with _as_media_error():
        return _as_rgb(pixel_array(path, index=index, **_options(header)), header)


def _decompress(encoded: bytes, header: Dataset) -> Picture:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGBaseline8Bit:
        # pydicom converts the colours twice when an Adobe marker meets a YBR header.
        declared_rgb = text_in(header, "PhotometricInterpretation") == "RGB"
        return to_working_size(read_picture(io.BytesIO(encoded), declared_rgb=declared_rgb))
    # libjpeg fills the missing part of a cut stream with grey.
    if (
        syntax != uid.RLELossless
        and b"\xff\xd9" not in encoded[-16:]
        and not encoded.rstrip(b"\0").endswith(b"\xff\xd9")
    ):
        raise MediaError("a frame is truncated")
    with _as_media_error():
        options: dict[str, Any] = _options(header) | {"number_of_frames": 1, "extended_offsets": None}
        return _as_rgb(get_decoder(syntax).as_array(encapsulate([encoded]), **options)[0], header)


def _options(header: Dataset) -> dict[str, Any]:
    return {"planar_configuration": 0, "pixel_representation": 0} | {
        name: value for name, value in as_pixel_options(header).items() if value is not None
    }


def _as_rgb(samples: NDArray[Any], header: Dataset) -> Picture:
    bits = int(header.BitsStored)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        samples = apply_color_lut(samples, header)
        bits = 8 * samples.itemsize
    picture = (samples >> max(0, bits - 8)).astype(np.uint8)
    return to_working_size(np.dstack([picture] * 3) if picture.ndim == 2 else picture)


def _frame_times(header: Dataset) -> list[float] | None:
    count = frame_count(header)
    if count < 2:
        return None
    check_dimensions(0, 0, count)
    steps = header.get("FrameTimeVector")
    if isinstance(steps, MultiValue) and len(steps) == count and all(isinstance(step, float) for step in steps):
        return [milliseconds / 1000 for milliseconds in accumulate(steps)]
    rate = number_in(header, "CineRate") or number_in(header, "RecommendedDisplayFrameRate")
    step = number_in(header, "FrameTime") / 1000 or (rate and 1 / rate)
    return [index * step for index in range(count)] if step else None


@contextmanager
def _as_media_error() -> Iterator[None]:
    """pydicom and its decoders raise all of these for a malformed object."""
    try:
        yield
    except (AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError, struct.error) as error:
        raise MediaError(f"its pixels cannot be decoded ({first_line(error)})") from error
