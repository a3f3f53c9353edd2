"""Find the endoscope's picture among the borders, panels and insets of a frame."""

import cv2
import numpy as np

from analyzers.media.frames import Mask, Picture, resize

_SEARCH_SIDE = 256
_SMALLEST_VIEW = 0.04
"""The smallest view, as a share of the frame. Anything smaller is a glint in a dark frame."""
_SHORTEST_INSET_EDGE = 0.1
"""The shortest edge, as a share of the frame's longer side. Mucosa has no exactly level or upright edge this long."""


def find_field_of_view(frame: Picture) -> Mask:
    """Mark the pixels that show mucosa. A frame without any is marked whole, for the models to decline."""
    height, width = frame.shape[:2]
    scale = _SEARCH_SIDE / max(height, width)
    small = resize(frame, max(8, round(width * scale)), max(8, round(height * scale)))
    insets = _flat_panels(small) | _corner_insets(small)
    view = _lit_hull(small, insets) & ~insets
    if view.mean() < _SMALLEST_VIEW:
        return np.ones((height, width), bool)
    return cv2.resize(view.astype(np.uint8) * 255, (width, height)) > 127


def _lit_hull(frame: Picture, insets: Mask) -> Mask:
    _, saturation, value = cv2.split(cv2.cvtColor(frame, cv2.COLOR_RGB2HSV))
    coloured = (value > 22) & (saturation.astype(np.int32) * value > 9 * 255)
    lit = _opened((coloured | (value > 110)) & ~insets, 7, 7)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(lit.astype(np.uint8))
    hull = np.zeros(lit.shape, np.uint8)
    if count > 1:
        # A dark lumen can split the view into large parts; a picture-in-picture is a small one.
        areas = stats[1:, cv2.CC_STAT_AREA]
        parts = np.isin(labels, 1 + np.flatnonzero(areas >= 0.3 * areas.max()))
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(parts.astype(np.uint8))), 1)
    return hull > 0


def _flat_panels(frame: Picture) -> Mask:
    """Rectangles of one green or blue, such as a position guide or a message box. Dye is never that even."""
    hsv = cv2.cvtColor(frame, cv2.COLOR_RGB2HSV)
    hue, saturation, value = cv2.split(hsv)
    painted = (hue > 55) & (hue < 135) & (saturation > 110) & (value > 70)
    count, labels, stats, _ = cv2.connectedComponentsWithStats(painted.astype(np.uint8))
    panels = np.zeros(painted.shape, bool)
    for label in range(1, count):
        left, top, width, height, area = stats[label]
        if not 0.006 * painted.size < area < 0.3 * painted.size or area < 0.6 * width * height:
            continue
        brightness = value[labels == label].astype(np.int32)
        if np.median(np.abs(brightness - np.median(brightness))) <= 8:
            panels[max(0, top - 2) : top + height + 2, max(0, left - 2) : left + width + 2] = True
    return panels


def _corner_insets(frame: Picture) -> Mask:
    """Insets of any content, known by two straight edges that run from one point towards a corner."""
    insets = np.zeros(frame.shape[:2], bool)
    for rows in (slice(None), slice(None, None, -1)):
        for columns in (slice(None), slice(None, None, -1)):
            bottom, right = _top_left_inset(frame[rows, columns])
            insets[rows, columns][:bottom, :right] = True
    return insets


def _top_left_inset(frame: Picture) -> tuple[int, int]:
    height, width = frame.shape[:2]
    length = round(_SHORTEST_INSET_EDGE * max(height, width))
    part = frame[: height // 2, : width // 2].astype(np.int16)
    level = np.abs(part[2:, 1:-1] - part[:-2, 1:-1]).max(axis=2) > 24
    upright = np.abs(part[1:-1, 2:] - part[1:-1, :-2]).max(axis=2) > 24
    if min(level.shape) <= length:
        return 0, 0
    level, upright = _opened(level, 1, length), _opened(upright, length, 1)
    # At the inset's inner corner, a level edge arrives from the left, an upright one from above, and both end.
    corners = _shifted(level, 0, length) & _shifted(level, 0, 3) & ~_shifted(level, 0, -4)
    corners &= _shifted(upright, length, 0) & _shifted(upright, 3, 0) & ~_shifted(upright, -4, 0)
    rows, columns = np.nonzero(corners)
    if not rows.size:
        return 0, 0
    largest = np.argmax(rows * columns)
    return int(rows[largest]) + 4, int(columns[largest]) + 4


def _opened(mask: Mask, height: int, width: int) -> Mask:
    kernel = np.ones((height | 1, width | 1), np.uint8)
    return cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, kernel) > 0


def _shifted(mask: Mask, down: int, right: int) -> Mask:
    move = np.array([[1, 0, right], [0, 1, down]], np.float32)
    return cv2.warpAffine(mask.astype(np.uint8), move, mask.shape[::-1]) > 0
