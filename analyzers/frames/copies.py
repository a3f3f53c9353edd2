"""Sort out objects that share a SOP Instance UID: a copy counts once, and every other picture gets a name."""

import copy
import hashlib
import heapq
import mmap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, groupby

import cv2
import numpy as np
from pydicom import DataElement, config
from pydicom.encaps import parse_basic_offsets
from scipy.spatial import KDTree

from analyzers.errors import MediaError
from analyzers.frames.examination import may_be_endoscopy
from analyzers.media.frames import Frame, Picture, resize
from analyzers.media.header import is_deflated, open_dicom, text_in
from analyzers.media.sources import Source
from analyzers.progress import Progress
from analyzers.utilities.lazy import lazy

_STAGE = "Comparing objects that share a UID"
_THUMBNAIL_SIDE, _THUMBNAIL_LEVELS = 4, 4
_MOST_COMPARED = 8
"""The number of objects that are compared, of those that begin most alike.

A copy that is missed is graded twice, which loses nothing.
"""
_TOLERANCES = ((0, 4, 30), (0, 16, 8), (1, 16, 10), (2, 16, 10))
"""A channel of YCrCb, the side of a patch, and the levels by which its mean may differ.

JPEG down to quality 30 and H.264 at CRF 23 stay within them. A shift of two pixels, or another caption, does not.
"""
_COMPARED_A_SECOND = 4
_PLACE_IN_SERIES = ("InstanceNumber", "AcquisitionNumber", "AcquisitionTime", "ContentTime")
_OPENING_BYTES, _EXCERPT_BYTES, _EXCERPTS = 32, 128, 16


@dataclass(eq=False)
class _Copy:
    source: Source
    arrival: int
    thumbnail: Picture | None = None
    """A small copy of the first frame that can be decoded."""
    is_damaged: bool = False
    """Whether it is damaged, as far as it has been read."""
    last_frame: int = 0

    def __post_init__(self) -> None:
        self.series = {self.says("SeriesInstanceUID")}
        """Its series, and also those of the copies that it stands for."""

    def stand_for(self, other: "_Copy") -> None:
        self.arrival, self.series = min(self.arrival, other.arrival), self.series | other.series

    def frames(self) -> Iterator[tuple["_Copy", Frame]]:
        try:
            for frame in self.source.frames():
                self.last_frame = frame.number
                yield self, frame
        except MediaError:
            self.is_damaged = True

    def picture_of(self, frame: Frame) -> Picture | None:
        try:
            return frame.pixels()
        except MediaError:
            self.is_damaged = True
            return None

    def says(self, *keywords: str) -> tuple[object, ...]:
        header = self.source.header
        return may_be_endoscopy(header), *(text_in(header, keyword) for keyword in keywords)

    @property
    def syntax(self) -> str:
        return text_in(self.source.header.file_meta, "TransferSyntaxUID") if self.source.kind == "dicom" else ""

    @lazy
    def pixel_offsets(self) -> tuple[int, int | None]:
        """Where Pixel Data begins in the file, and where its codestream does if it has one."""
        start, codestream = 0, None
        if self.source.kind != "dicom":
            return start, codestream
        with suppress(Exception), open_dicom(self.source.path) as dicom:  # The file may be malformed in any way.
            if is_deflated(dicom.header):  # Its pixels have no place in the file.
                return start, codestream
            file = dicom.data_set
            start = file.tell()
            if file.read(12).endswith(b"\xff" * 4):
                codestream = start
                parse_basic_offsets(file)
                codestream = file.tell() + 8
        return start if start < self.source.path.stat().st_size else 0, codestream

    def digest(self) -> bytes:
        with self.source.path.open("rb") as file:
            file.seek(self.pixel_offsets[0])
            return hashlib.file_digest(file, "sha256").digest()


def distinct(sources: Sequence[Source], progress: Progress) -> tuple[list[Source], list[str]]:
    """The sources to analyze, each under a UID of its own, and the notes for the study."""
    if len({source.uid for source in sources}) == len(sources):
        return list(sources), []
    by_uid: dict[str, list[_Copy]] = defaultdict(list)
    for arrival, source in enumerate(sources):
        by_uid[source.uid].append(_Copy(source, arrival))
    kept, notes = [], []
    for uid, copies in by_uid.items():
        if len(copies) > 1:
            copies, is_assumed = _without_repeats(copies, progress)
            if is_assumed:
                notes.append(f"Object {uid} also arrived unreadable, and its readable copy was used.")
        names = (name for number in count(2) if (name := f"{uid}#{number}") not in by_uid)
        for further in copies[1:]:
            further.source = _renamed(further.source, next(names))
        if len(copies) > 1:
            last = f" to {copies[-1].source.uid}" * (len(copies) > 2)
            notes.append(
                f"{len(copies)} different objects share the SOP Instance UID {uid}, and each was analyzed. "
                f"After the first, this report calls them {copies[1].source.uid}{last}."
            )
        kept += copies
    return [one.source for one in sorted(kept, key=lambda one: one.arrival)], notes


def stated_uid(source: Source) -> str:
    """The UID as the object itself has it."""
    return source.uid.partition("#")[0]


def _renamed(source: Source, name: str) -> Source:
    header = copy.deepcopy(source.header)
    header.add(DataElement("SOPInstanceUID", "UI", name, validation_mode=config.IGNORE))
    return replace(source, header=header)


def _without_repeats(copies: Sequence[_Copy], progress: Progress) -> tuple[list[_Copy], bool]:
    """The copies that differ, and whether an unreadable one was dropped on its header's word alone."""
    unlike: dict[object, _Copy] = {}
    for done, one in enumerate(copies):
        progress(_STAGE, done / len(copies))
        layout = one.says("Rows", "Columns", "NumberOfFrames", "PhotometricInterpretation", "PlanarConfiguration")
        if (twin := unlike.setdefault((layout, one.digest()) if one.source.path.is_file() else one, one)) is not one:
            twin.stand_for(one)
            continue
        pictures = (one.picture_of(frame) for _, frame in one.frames())
        if (first := next((picture for picture in pictures if picture is not None), None)) is not None:
            one.thumbnail = resize(first, _THUMBNAIL_SIDE, _THUMBNAIL_SIDE)
    kept = _different([one for one in unlike.values() if one.thumbnail is not None], progress)
    whole, is_assumed = [one for one in kept if not one.is_damaged], False
    for broken in (one for one in unlike.values() if one.thumbnail is None):
        progress(_STAGE, 1)
        beside = [one for one in whole if one.series & broken.series]
        in_place = [one for one in beside if one.says(*_PLACE_IN_SERIES) == broken.says(*_PLACE_IN_SERIES)]
        nearest = sorted(in_place or beside, key=lambda one: abs(one.arrival - broken.arrival))[:_MOST_COMPARED]
        verdicts = {one: _has_bytes_of(one, broken) for one in nearest}
        # Where a device gives many pictures one UID, only the bytes can tell which of them was sent again.
        if repeats := [one for one, said in verdicts.items() if said or (said is None and in_place == [one])]:
            repeats[0].stand_for(broken)
            is_assumed |= verdicts[repeats[0]] is None
        else:
            kept.append(broken)
    return sorted(kept, key=lambda one: one.arrival), is_assumed


def _different(copies: Sequence[_Copy], progress: Progress) -> list[_Copy]:
    if len(copies) < 2:
        return list(copies)
    thumbnails = np.array([one.thumbnail for one in copies]).reshape(len(copies), -1)
    nearest = KDTree(thumbnails).query(thumbnails, _MOST_COMPARED, p=np.inf, distance_upper_bound=_THUMBNAIL_LEVELS + 1)
    stands_for = list(range(len(copies)))
    kept: dict[int, _Copy] = {}
    for index, (one, alike) in enumerate(zip(copies, nearest[1], strict=True)):
        for earlier in dict.fromkeys(stands_for[other] for other in alike if other < index):
            if better := _better_copy(kept[earlier], one, progress):
                better.stand_for(kept[earlier] if better is one else one)
                kept[earlier], stands_for[index] = better, earlier
                break
        else:
            kept[index] = one
    return list(kept.values())


def _better_copy(first: _Copy, second: _Copy, progress: Progress) -> _Copy | None:
    """The one that shows all that the other does. None if both are needed."""
    if first.says() != second.says():
        return None
    slot = None
    in_step = heapq.merge(first.frames(), second.frames(), key=lambda pair: pair[1].number)
    for _, pairs in groupby(in_step, lambda pair: pair[1].number):
        frames = list(pairs)
        seconds = frames[0][1].seconds
        if len({frame.seconds is None for _, frame in frames}) > 1:
            return None
        if seconds is not None and slot == (slot := int(seconds * _COMPARED_A_SECOND)):
            continue
        progress(_STAGE, 1)
        pictures = [picture for one, frame in frames if (picture := one.picture_of(frame)) is not None]
        if len(pictures) == 2 and not _look_the_same(*pictures):
            return None
    in_one_series = bool(first.series & second.series)
    for one, other in ((first, second), (second, first)):
        if not one.is_damaged and one.last_frame >= other.last_frame and (in_one_series or not other.is_damaged):
            return one
    return None


def _look_the_same(first: Picture, second: Picture) -> bool:
    if first.shape != second.shape:
        return False
    channels = cv2.split(np.subtract(*(cv2.cvtColor(one, cv2.COLOR_RGB2YCrCb) for one in (first, second)), dtype="f4"))
    return all(np.abs(cv2.blur(channels[index], (side, side))).max() <= most for index, side, most in _TOLERANCES)


def _has_bytes_of(whole: _Copy, broken: _Copy) -> bool | None:
    """Whether what arrived of a copy that cannot be decoded is part of the whole one. None if bytes cannot tell."""
    start, codestream = broken.pixel_offsets if broken.source.path.is_file() else (0, None)
    if not start or broken.syntax != whole.syntax:
        return None
    with broken.source.path.open("rb") as first, whole.source.path.open("rb") as second:
        ours, theirs = (mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) for file in (first, second))
        with ours, theirs:
            # Another encoder, or none, gives other bytes for the same picture.
            if codestream and theirs.find(ours[codestream : codestream + _OPENING_BYTES]) < 0:
                return None
            step = max(_EXCERPT_BYTES, (len(ours) - start) // _EXCERPTS)
            places = range((codestream or start) + step, len(ours) - 2 * _EXCERPT_BYTES, step)
            excerpts = [ours[place : place + _EXCERPT_BYTES] for place in places]
            found = [theirs.find(excerpt) >= 0 for excerpt in excerpts if len(set(excerpt)) > 8]  # Not black borders.
    return sum(found) > 0.75 * len(found) if found else None
