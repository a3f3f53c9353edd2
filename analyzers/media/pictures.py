"""JPEG and PNG, as plain files or as DICOM frames."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, JpegImagePlugin, UnidentifiedImageError

from analyzers.errors import MediaError, first_line
from analyzers.media.frames import Mask, Picture
from analyzers.media.limits import check_dimensions


def read_picture(file: Path | BinaryIO, *, declared_rgb: bool = False) -> Picture:
    """`declared_rgb` is a DICOM header's word on a JPEG. It counts only where the JPEG itself is silent."""
    try:
        with Image.open(file, formats=("JPEG", "PNG", "BMP", "TIFF")) as image:
            check_dimensions(*image.size)
            if declared_rgb and _is_silent_on_colour(image):
                image.draft("YCbCr", image.size)  # Asks for the samples as stored.
                return np.asarray(image)
            return np.asarray(image.convert("RGB"))
    except UnidentifiedImageError as error:
        raise MediaError("it is not a JPEG or PNG picture") from error
    except (FileNotFoundError, PermissionError) as error:
        raise MediaError(str(error.strerror)) from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise MediaError(f"the picture is truncated or corrupt ({first_line(error)})") from error


def read_mask(path: Path) -> Mask:
    """Every pixel that is not black. In a JPEG, whose edges ring, every pixel that is light."""
    brightness = read_picture(path).max(axis=2)
    return np.asarray(brightness > (127 if path.suffix.lower() in (".jpg", ".jpeg") else 0))


def _is_silent_on_colour(image: Image.Image) -> bool:
    if not isinstance(image, JpegImagePlugin.JpegImageFile) or image.mode != "RGB":
        return False
    marked = "jfif" in image.info or "adobe_transform" in image.info
    named_rgb = bytes(component[0] for component in image.layer).upper() == b"RGB"
    subsampled = len({component[1:3] for component in image.layer}) > 1
    return not (marked or named_rgb or subsampled)
