"""How stored pixels are meant to be shown: turned, mirrored, and wider or taller than they are stored."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Value = TypeVar("_Value", bound=np.generic)
_MOST_STRETCH = 4
"""The highest pixel aspect that is believed.

No equipment has pixels so far from square, so a ratio past this is a mistake.
"""


@dataclass(frozen=True)
class Display:
    """The steps from stored to shown, in the order of the fields."""

    aspect: float = 1
    """A stored pixel's width over its height."""
    swaps_axes: bool = False
    mirrors_across: bool = False
    mirrors_down: bool = False

    @classmethod
    def of_exif(cls, orientation: object) -> "Display":
        return cls(1, orientation in (5, 6, 7, 8), orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8))

    @classmethod
    def of_matrix(cls, matrix: list[int], aspect: float) -> "Display":
        """The turn that a display matrix gives.

        FFmpeg's matrix takes (x, y) to (ax + cy, bx + dy). It is rounded to a quarter turn.
        """
        a, b, _, c, d, *_ = matrix
        if abs(b) > abs(a):
            return cls(aspect, True, c < 0, b < 0)
        return cls(aspect, False, a < 0, d < 0)

    def turned(self, stored: NDArray[_Value]) -> NDArray[_Value]:
        swapped = stored.swapaxes(0, 1) if self.swaps_axes else stored
        return np.ascontiguousarray(swapped[:: -1 if self.mirrors_down else 1, :: -1 if self.mirrors_across else 1])

    def stretched(self, width: int, height: int) -> tuple[int, int]:
        """The size with square pixels, before any turn. A side only grows, so that no detail is lost."""
        if not 1 / _MOST_STRETCH <= self.aspect <= _MOST_STRETCH:
            return width, height
        return round(width * max(1, self.aspect)), round(height / min(1, self.aspect))

    def fitted(self, mask: NDArray[np.bool_], shown_shape: tuple[int, ...]) -> NDArray[np.bool_]:
        """The mask over the shown picture.

        A mask lies over the stored pixels, unless its shape proves that it was drawn on the upright picture.
        """
        (rows, columns), (shown_rows, shown_columns) = mask.shape, shown_shape[:2]
        is_upright = self.swaps_axes and (rows - columns) * (shown_rows - shown_columns) > 0
        return mask if is_upright else self.turned(mask)

    def as_stored(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """Points, across and down as shares of the shown frame, as shares of the stored one."""
        unmirrored = np.where([self.mirrors_across, self.mirrors_down], 1 - shares, shares)
        return unmirrored[:, ::-1] if self.swaps_axes else unmirrored


AS_STORED = Display()
