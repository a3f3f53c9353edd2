"""Headers and frames of DICOM files."""

import io
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.multival import MultiValue
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import as_pixel_options, get_expected_length

from analyzers.errors import MediaError, first_line
from analyzers.media.display import Display
from analyzers.media.fragments import UNDEFINED_LENGTH, JoinedFragments, locate_fragments
from analyzers.media.frames import Frame, Picture, to_working_size
from analyzers.media.header import (
    PARTLY_READ,
    check_header_dimensions,
    frame_count,
    is_deflated,
    number_in,
    open_dicom,
    text_in,
)
from analyzers.media.limits import check_dimensions
from analyzers.media.pictures import read_stored
from analyzers.media.video import VideoReader, video_frames

_ENDS_EARLY = "it is truncated: the file ends inside its Pixel Data"
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51")
"""The first bytes of JPEG and JPEG-LS, and of JPEG 2000."""
_LONGEST_NOTE = 300


def is_video(header: Dataset) -> bool:
    """Whether it is a video. Frames without timing are a set of stills."""
    return header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes or _frame_times(header) is not None


def dicom_frames(path: Path, read_video: VideoReader = video_frames) -> Iterator[Frame]:
    with _as_media_error(), open_dicom(path) as dicom:
        header, file = dicom.header, dicom.data_set
        check_header_dimensions(header)
        note = text_in(header, "DerivationDescription")
        lack = MediaError(note[:_LONGEST_NOTE]) if note.startswith(PARTLY_READ) else None
        if file.read(4) not in (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10"):
            raise lack or MediaError("it has no Pixel Data, or is truncated before it")
        yield from _frames(path, file, header, read_video)
        if lack:
            raise lack


def _frames(path: Path, file: BinaryIO, header: Dataset, read_video: VideoReader) -> Iterator[Frame]:
    syntax, count, aspect = header.file_meta.TransferSyntaxUID, frame_count(header), _pixel_aspect(header)
    # The element itself tells whether it has a VR: read as a length, these would be odd.
    vr = file.read(4)
    stated = file.read(4) if vr in (b"OB\0\0", b"OW\0\0", b"UN\0\0") else vr
    length = int.from_bytes(stated, "little" if syntax.is_little_endian else "big")
    if len(stated) < 4:
        raise MediaError(_ENDS_EARLY)
    if syntax in uid.MPEGTransferSyntaxes:
        yield from read_video(JoinedFragments(file, locate_fragments(file, length)), count, aspect)
        return
    if syntax.is_encapsulated:
        decoders = _compressed(file, length, header)
    else:
        decoders = _uncompressed(path, file, length, header, "OW" if vr.startswith(b"OW") else "OB")
    times, number, display, is_bulky = _frame_times(header), 0, Display(aspect), is_deflated(header)
    for number, pixels in enumerate(decoders, start=1):
        seconds = times[min(number, count) - 1] if times else None
        yield Frame(number, seconds, pixels, is_bulky=is_bulky).displayed(display)
    if number < count:
        raise MediaError(f"it is truncated: it holds {number} of {count} frames")
    if number > count:
        raise MediaError(f"its Pixel Data contradicts its header: it holds {number} frames, not {count}")


def _compressed(file: BinaryIO, length: int, header: Dataset) -> Iterator[partial[Picture]]:
    count, start = frame_count(header), file.tell()
    if len(fragments := locate_fragments(file, length)) > count:
        # pydicom would join the frames that the header leaves out to the last one, and so hide them.
        count = max(count, sum(_starts_a_frame(file, offset, header) for offset, _ in fragments))
    file.seek(start)
    for encoded in generate_frames(file, number_of_frames=count):
        yield partial(_decompress, encoded, header)


def _starts_a_frame(file: BinaryIO, offset: int, header: Dataset) -> bool:
    file.seek(offset)
    return header.file_meta.TransferSyntaxUID == uid.RLELossless or file.read(4).startswith(_FRAME_STARTS)


def _uncompressed(path: Path, file: BinaryIO, length: int, header: Dataset, vr: str) -> Iterator[partial[Picture]]:
    count, start, expected = frame_count(header), file.tell(), get_expected_length(header)
    if not is_deflated(header) and length != UNDEFINED_LENGTH and path.stat().st_size - start < min(length, expected):
        raise MediaError(_ENDS_EARLY)
    # Less than one more row or column is padding. With more, the header may be wrong about size, depth or colour.
    if not 0 <= length - expected < max(2, expected // count // max(header.Rows, header.Columns)):
        found = "an undefined length" if length == UNDEFINED_LENGTH else f"{length:,} bytes"
        described = f"{count} x {header.Columns} x {header.Rows} pixels of {header.PhotometricInterpretation}"
        raise MediaError(f"its Pixel Data contradicts its header: it has {found}, and {described} need {expected:,}")
    for index in range(count):
        if not is_deflated(header):
            yield partial(_read_uncompressed, lambda: path.open("rb"), start, index, header, vr)
        elif len(samples := file.read(expected // count)) == expected // count:  # It can be read only in order.
            yield partial(_read_uncompressed, partial(io.BytesIO, samples), 0, 0, header, vr)
        else:
            raise MediaError(_ENDS_EARLY)


def _read_uncompressed(opened: Callable[[], BinaryIO], start: int, index: int, header: Dataset, vr: str) -> Picture:
    syntax = uid.ExplicitVRLittleEndian if is_deflated(header) else header.file_meta.TransferSyntaxUID
    with _as_media_error(), opened() as file:
        file.seek(start)
        options: dict[str, Any] = _options(header) | {"pixel_keyword": "PixelData", "pixel_vr": vr}
        return _as_rgb(get_decoder(syntax).as_array(file, index=index, **options)[0], header)


def _decompress(encoded: bytes, header: Dataset) -> Picture:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGBaseline8Bit:
        # pydicom converts the colours twice when an Adobe marker meets a YBR header.
        declared_rgb = text_in(header, "PhotometricInterpretation") == "RGB"
        return to_working_size(read_stored(io.BytesIO(encoded), declared_rgb=declared_rgb))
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
    if (colours := text_in(header, "PhotometricInterpretation")).startswith("YBR_PARTIAL"):
        raise MediaError(f"its pixels cannot be decoded ({colours} is defined only for MPEG video)")
    bits = int(header.BitsStored)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        samples = apply_color_lut(samples, header)
        bits = 8 * samples.itemsize
    picture = (samples >> max(0, bits - 8)).astype(np.uint8)
    return to_working_size(np.dstack([picture] * 3) if picture.ndim == 2 else picture)


def _pixel_aspect(header: Dataset) -> float:
    """A pixel's width over its height. Each of these attributes gives the height first."""
    for keyword in ("PixelAspectRatio", "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        with suppress(ValueError):
            height, width = map(float, text_in(header, keyword).split("\\"))
            if height > 0 and width > 0:
                return width / height
    return 1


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
    """Turn a decoder's failure into a MediaError.

    pydicom and its decoders raise all of these for a malformed object.
    """
    try:
        yield
    except (AttributeError, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError, struct.error) as error:
        raise MediaError(f"its pixels cannot be decoded ({first_line(error)})") from error
