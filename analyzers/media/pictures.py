"""Pictures, as plain files or as DICOM frames."""

import io
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageCms, JpegImagePlugin, MpoImagePlugin, TiffImagePlugin, UnidentifiedImageError

from analyzers.errors import MediaError, first_line
from analyzers.media.display import Display
from analyzers.media.frames import Mask, Picture
from analyzers.media.limits import MAX_PAGES, check_dimensions

# Left out are formats that have no signature, and those such as EPS for which Pillow starts another program.
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM")
_MP_ENTRIES = 0xB002


@dataclass(frozen=True)
class Page:
    index: int
    size: tuple[int, int]
    """Columns and rows, as stored."""
    display: Display
    is_lossy: bool


@contextmanager
def open_picture(file: Path | BinaryIO) -> Iterator[Image.Image]:
    try:
        with ExitStack() as stack:
            # Given a path, Pillow maps a raw TIFF into memory and scrambles it if it is stored sideways.
            opened = stack.enter_context(file.open("rb")) if isinstance(file, Path) else file
            Image.init()
            yield stack.enter_context(Image.open(opened, formats=[name for name in _FORMATS if name in Image.OPEN]))
    except UnidentifiedImageError as error:
        raise MediaError("it is not a picture of a known kind, or its start is damaged") from error
    except (FileNotFoundError, PermissionError) as error:
        raise MediaError(str(error.strerror)) from error
    except Image.DecompressionBombError as error:
        raise MediaError("its size is past the limit of 8192 x 4320 pixels") from error
    except (EOFError, LookupError, OSError, RuntimeError, SyntaxError, TypeError, ValueError, struct.error) as error:
        raise MediaError(f"the picture is truncated or corrupt ({first_line(error)})") from error


def pages_of(path: Path) -> list[Page]:
    """The pages: all but the small copies that a file keeps as previews. No pixel is decoded."""
    with open_picture(path) as image:
        check_dimensions(*image.size)
        if (count := getattr(image, "n_frames", 1)) > MAX_PAGES:
            raise MediaError(f"its {count:,} pages are past the limit of {MAX_PAGES}")
        pages = []
        for index in range(count):
            if image.format in ("TIFF", "MPO"):  # The frames of an animation are alike, and seeking decodes them.
                image.seek(index)
            if not (index and _is_preview(image)):
                pages.append(_page(image, index))
        return pages


def read_picture(file: Path | BinaryIO, *, declared_rgb: bool = False) -> Picture:
    """The first page, upright."""
    with open_picture(file) as image:
        return _display(image).turned(_stored_pixels(image, declared_rgb))


def read_stored(file: Path | BinaryIO, page: int = 0, *, declared_rgb: bool = False) -> Picture:
    """The pixels as they are stored.

    `declared_rgb` is a DICOM header's word on a JPEG. It counts only where the JPEG itself is silent.
    """
    with open_picture(file) as image:
        image.seek(page)
        return _stored_pixels(image, declared_rgb)


def read_mask(path: Path, over: Path | None = None) -> Mask:
    """Every pixel that is not black. In a JPEG, whose edges ring, every pixel that is light.

    It comes as it is stored, or turned to fit what `read_picture` gives for the picture that it lies `over`.
    """
    with open_picture(path) as image:
        check_dimensions(*image.size)
        display, threshold = _display(image), 127 if isinstance(image, JpegImagePlugin.JpegImageFile) else 0
        values = np.asarray(image) if _is_deep(image) else np.asarray(image.convert("RGB")).max(axis=2)
        mask: Mask = (_turned_back(values, display) if image.format == "TIFF" else values) > threshold
    if over is None:
        return mask
    page = pages_of(over)[0]
    return page.display.fitted(mask, page.size if page.display.swaps_axes else page.size[::-1])


def _page(image: Image.Image, index: int) -> Page:
    display, size = _display(image), image.size
    if image.format == "TIFF" and display.swaps_axes:
        size = size[1], size[0]
    return Page(index, size, display, isinstance(image, JpegImagePlugin.JpegImageFile))


def _display(image: Image.Image) -> Display:
    with suppress(OSError, SyntaxError, ValueError, struct.error):  # Damaged EXIF leaves the picture whole.
        # The PNG plugin's own method would decode the picture.
        return Display.of_exif(Image.Image.getexif(image).get(ExifTags.Base.Orientation))
    return Display()


def _is_preview(image: Image.Image) -> bool:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)
    if isinstance(image, MpoImagePlugin.MpoImageFile) and image.mpinfo:
        return "Thumbnail" in image.mpinfo[_MP_ENTRIES][image.tell()]["Attribute"]["MPType"]
    return False


def _stored_pixels(image: Image.Image, declared_rgb: bool) -> Picture:
    check_dimensions(*image.size)
    if declared_rgb and _is_silent_on_colour(image):
        image.draft("YCbCr", image.size)  # Asks for the samples as stored.
        return np.asarray(image)
    if image.format == "TIFF":
        display = _display(image)
        return _turned_back(_as_rgb(image), display)
    return _as_rgb(image)


def _turned_back(upright: Picture, display: Display) -> Picture:
    """A TIFF's pixels as they are stored.

    Pillow turns a TIFF as it decodes it, and no other format. Three more of the same turn undo one.
    """
    return display.turned(display.turned(display.turned(upright)))


def _as_rgb(image: Image.Image) -> Picture:
    if _is_deep(image):  # Pillow would clip these at 255.
        grey = np.nan_to_num(np.asarray(image, np.float32)).clip(0)
        white = 65535 if image.mode.startswith("I;16") else grey.max() or 1
        return np.dstack([(grey * (255 / white)).round().astype(np.uint8)] * 3)
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB"))
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    # What is wholly transparent is not shown. Some frame grabbers leave all of the fourth channel at 0.
    samples = np.asarray(image.convert("RGBA"))
    shown = samples[..., 3:] > 0
    return np.ascontiguousarray(samples[..., :3] * shown if shown.any() else samples[..., :3])


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_silent_on_colour(image: Image.Image) -> bool:
    if not isinstance(image, JpegImagePlugin.JpegImageFile) or image.mode != "RGB":
        return False
    marked = "jfif" in image.info or "adobe_transform" in image.info
    named_rgb = bytes(component[0] for component in image.layer).upper() == b"RGB"
    subsampled = len({component[1:3] for component in image.layer}) > 1
    return not (marked or named_rgb or subsampled)
