"""Sizes above anything that endoscopy equipment sends. Past them, input is refused before it is decoded."""

from analyzers.errors import MediaError

MAX_FRAME_PIXELS = 8192 * 4320
MAX_FRAMES = 2_000_000
MAX_PAGES = 500
"""The most pages of one picture file."""
MAX_NESTING = 32
"""The deepest nesting of sequences inside sequences."""
MAX_INFLATED_HEADER_BYTES, MAX_INFLATED_BYTES = 16_000_000, 2_000_000_000
"""The limits of deflated DICOM."""
MAX_UNPACKED_BYTES, MAX_UNPACKED_FILES, MAX_ZIP_DEPTH = 50_000_000_000, 200_000, 3
"""The limits of a ZIP, together with the ZIPs inside it."""
MAX_ZIP_RATIO, ZIP_ALLOWANCE_BYTES = 100, 200_000_000
"""The multiple of its own size to which a ZIP may unpack, and the allowance below which that does not count."""


def check_dimensions(width: int, height: int, frames: int = 1) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise MediaError(f"its frames of {width} x {height} pixels are past the limit of 8192 x 4320")
    if frames > MAX_FRAMES:
        raise MediaError(f"its {frames:,} frames are past the limit of {MAX_FRAMES:,}")
