"""The patch method of doi:10.1038/s41598-023-34750-3: classify a lesion's patches, and choose the class by overlap."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from analyzers.media.frames import Mask, Picture, resize, resize_mask
from analyzers.media.mucosa import Mucosa
from analyzers.models.encoder import Encoding
from analyzers.models.runtime import Floats
from analyzers.polyps.lesion_crop import at_native_size

SIDE, STRIDE = 128, 32
LEAST_OVERLAP = 0.5
"""The share of a patch that must be lesion."""
ENLARGED_SIDE = 160
"""The length to which a lesion's shorter side is enlarged, or most would hold no patch."""
BACKGROUND, BLURRED_BACKGROUND, BLURRED_LESION = "background", "background, out of focus", "lesion, out of focus"
NOT_HISTOLOGY = (BACKGROUND, BLURRED_BACKGROUND, BLURRED_LESION)

_DARKEST_RED, _MOST_BLACKOUT = 50, 0.10
_BRIGHTEST_GREEN, _MOST_HALATION = 250, 0.05
_HIGH_PASS_SIGMA = 6.0
"""The width of the filter that halves the amplitude at 6.25% of the Nyquist frequency."""
_DETAIL_LEVELS, _LEAST_DETAIL = 3, 0.1
"""The paper gives no limits for focus. Here a tenth of the pixels must keep three grey levels after the filter."""
_ENCODED_SIDE = 126
_MOST_ENLARGEMENT = 8

Corner = tuple[int, int]


@dataclass(frozen=True)
class Region:
    """A lesion with a patch's width of mucosa around it, enlarged."""

    picture: Picture
    lesion: Mask

    @classmethod
    def around(cls, mucosa: Mucosa, lesion: Mask) -> "Region":
        picture, mask = at_native_size(mucosa, lesion)
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        scale = min(_MOST_ENLARGEMENT, max(1, ENLARGED_SIDE / max(1, min(width, height))))
        room = round(SIDE / scale)
        area = np.s_[max(0, top - room) : top + height + room, max(0, left - room) : left + width + room]
        rows, columns = (round(length * scale) for length in mask[area].shape)
        return cls(resize(picture[area], columns, rows), resize_mask(mask[area], columns, rows))

    def lesion_patches(self) -> list[Corner]:
        return [
            corner
            for corner in self._corners()
            if self.lesion[_area(corner)].mean() >= LEAST_OVERLAP and self.is_usable(corner)
        ]

    def background_patches(self) -> list[Corner]:
        return [corner for corner in self._corners() if not self.lesion[_area(corner)].any() and self.is_usable(corner)]

    def is_usable(self, corner: Corner) -> bool:
        blackout, halation = _flaws(self.picture[_area(corner)])
        return bool(blackout.mean() <= _MOST_BLACKOUT and halation.mean() <= _MOST_HALATION)

    def is_in_focus(self, corner: Corner) -> bool:
        grey = cv2.cvtColor(self.picture[_area(corner)], cv2.COLOR_RGB2GRAY).astype(np.float32)
        detail = np.abs(grey - cv2.GaussianBlur(grey, (0, 0), _HIGH_PASS_SIGMA))
        return bool(np.mean(detail > _DETAIL_LEVELS) >= _LEAST_DETAIL)

    def pixels(self, corner: Corner, side: int) -> Picture:
        return resize(self.picture[_area(corner)], side, side)

    def features(self, corner: Corner) -> Floats:
        return Encoding(self.pixels(corner, _ENCODED_SIDE)).summary

    def patch_map(self, corners: Sequence[Corner], labels: Sequence[str]) -> dict[str, Mask]:
        """The union of each class's patches."""
        unions = {label: np.zeros_like(self.lesion) for label in labels}
        for corner, label in zip(corners, labels, strict=True):
            unions[label][_area(corner)] = True
        return unions

    def winner(self, patch_map: dict[str, Mask]) -> str | None:
        """The in-focus class whose patches best cover the lesion, leaving out its blackout and halation."""
        lesion = self.lesion & ~np.logical_or(*_flaws(self.picture))
        overlaps = {
            label: (union & lesion).sum() / (union | lesion).sum()
            for label, union in patch_map.items()
            if label not in (BLURRED_BACKGROUND, BLURRED_LESION)
        }
        return max(overlaps, key=overlaps.__getitem__, default=None)

    def _corners(self) -> Iterator[Corner]:
        rows, columns = (range(0, length - SIDE + 1, STRIDE) for length in self.lesion.shape)
        return ((top, left) for top in rows for left in columns)


def judge(
    region: Region, corners: Sequence[Corner], probabilities: Floats, classes: Sequence[str]
) -> tuple[str | None, Floats]:
    """The winning histology, if any, and each histology's mean probability over the patches."""
    winner = region.winner(region.patch_map(corners, [classes[index] for index in probabilities.argmax(axis=1)]))
    mass = probabilities[:, [name not in NOT_HISTOLOGY for name in classes]].sum(axis=0) + 1e-6
    return None if winner == BACKGROUND else winner, mass / mass.sum()


def _area(corner: Corner) -> tuple[slice, slice]:
    return slice(corner[0], corner[0] + SIDE), slice(corner[1], corner[1] + SIDE)


def _flaws(picture: Picture) -> tuple[Mask, Mask]:
    return picture[..., 0] < _DARKEST_RED, picture[..., 1] > _BRIGHTEST_GREEN
