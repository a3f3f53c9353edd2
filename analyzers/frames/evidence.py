"""The pictures that let a clinician check a finding."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from analyzers.findings import Evidence, TimelinePoint, timeline_name
from analyzers.media.display import AS_STORED, Display
from analyzers.media.frames import Frame, Mask, Picture, resize
from analyzers.media.mucosa import Mucosa


@dataclass(frozen=True)
class Capture:
    """What is kept of a frame in case it turns out to matter: small, and without burned-in text."""

    sop_instance_uid: str
    frame: int
    seconds: float | None
    jpeg: bytes
    box: tuple[float, float, float, float]
    """Left, top, width and height of the mucosa, as shares of the frame as it is shown."""
    display: Display = AS_STORED

    @classmethod
    def of(cls, sop_instance_uid: str, frame: Frame, picture: Picture, mucosa: Mucosa) -> "Capture":
        left, top, width, height = mucosa.box
        rows, columns = picture.shape[:2]
        scale = len(mucosa.picture) / max(width, height)
        shown = resize(mucosa.picture * mucosa.visible[..., None], *(max(1, round(n * scale)) for n in (width, height)))
        box = (left / columns, top / rows, width / columns, height / rows)
        return cls(sop_instance_uid, frame.number, frame.seconds, as_jpeg(shown), box, frame.display)

    def picture(self) -> Picture:
        return np.asarray(cv2.imdecode(np.frombuffer(self.jpeg, np.uint8), cv2.IMREAD_COLOR_RGB), np.uint8)

    def on_timeline(self, value: float | None) -> TimelinePoint:
        return TimelinePoint(
            sop_instance_uid=self.sop_instance_uid, frame=self.frame, seconds=self.seconds, value=value
        )


class Gallery:
    """Collects the pictures of the frames that findings cite, by file name."""

    def __init__(self) -> None:
        self.pictures: dict[str, bytes] = {}
        self.timeline_pictures: dict[str, bytes] = {}
        self._names: dict[bytes, str] = {}

    def keep_for_timeline(self, sop_instance_uid: str, frame: int, jpeg: bytes) -> None:
        self.timeline_pictures[timeline_name(sop_instance_uid, frame)] = jpeg

    def cite(
        self, capture: Capture, *, heatmap: NDArray[np.float32] | None = None, lesion: Mask | None = None
    ) -> Evidence:
        """The frame as evidence. `heatmap`, from 0 to 1, and `lesion` cover the mucosa at any resolution."""
        picture = capture.picture()
        size = np.array(picture.shape[1::-1])
        overlay, outline = None, []
        if heatmap is not None:
            overlay = with_heatmap(picture, heatmap)
        if lesion is not None:
            shares = _contour(lesion)
            overlay = picture if overlay is None else overlay
            cv2.polylines(overlay, [(shares * size).astype(np.int32)], True, (0, 255, 255), 2, cv2.LINE_AA)
            outline = capture.display.as_stored(np.array(capture.box[:2]) + shares * capture.box[2:]).round(4).tolist()
        return Evidence(
            sop_instance_uid=capture.sop_instance_uid,
            frame=capture.frame,
            seconds=capture.seconds,
            picture=self._keep(capture.jpeg),
            overlay=None if overlay is None else self._keep(as_jpeg(overlay)),
            outline=outline,
        )

    def _keep(self, jpeg: bytes) -> str:
        name = self._names.setdefault(jpeg, f"evidence/{len(self._names) + 1:03}.jpg")
        self.pictures[name] = jpeg
        return name


def positive_share(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """The patches that speak most for the answer. Weak ones stay faint rather than being stretched to full colour."""
    above = np.maximum(logits - max(0.0, float(np.quantile(logits, 0.4))), 0)
    return np.asarray(above / max(float(np.quantile(above, 0.99)), 1.0), np.float32)


def with_heatmap(picture: Picture, heatmap: NDArray[np.float32]) -> Picture:
    # Blue to green, as red or yellow would pass for the inflammation itself.
    heat = np.clip(cv2.resize(heatmap, picture.shape[1::-1], interpolation=cv2.INTER_CUBIC), 0, 1)
    colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_WINTER)[..., ::-1]
    opacity = 0.55 * heat[..., None] * (picture.max(axis=2, keepdims=True) > 12)
    return np.asarray(picture * (1 - opacity) + colours * opacity, np.uint8)


def _contour(lesion: Mask) -> NDArray[np.float64]:
    contours, _ = cv2.findContours(lesion.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = cv2.approxPolyDP(max(contours, key=cv2.contourArea), 0.003 * len(lesion), True)[:, 0]
    return np.asarray((points + 0.5) / lesion.shape[::-1], np.float64)


def as_jpeg(picture: Picture) -> bytes:
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
