"""Sizes above anything that endoscopy equipment sends. Past them, input is refused before it is decoded."""

from analyzers.errors import MediaError

MAX_FRAME_PIXELS = 8192 * 4320
MAX_FRAMES = 2_000_000


def check_dimensions(width: int, height: int, frames: int = 1) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise MediaError(f"its frames of {width} x {height} pixels are past the limit of 8192 x 4320")
    if frames > MAX_FRAMES:
        raise MediaError(f"its {frames:,} frames are past the limit of {MAX_FRAMES:,}")
