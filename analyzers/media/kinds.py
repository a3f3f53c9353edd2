"""Say what a file is from what it holds. Its name counts only where it cannot be opened."""

import io
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from pydicom import Dataset, uid

from analyzers.errors import MediaError, first_line
from analyzers.media.header import check_identified, is_dicom, open_dicom, text_in
from analyzers.media.pictures import open_picture, pages_of
from analyzers.media.storage import IMAGE_CLASSES
from analyzers.media.video import NoVideoError, open_video

PlainKind = Literal["picture", "video"]
Kind = PlainKind | Literal["dicom", "dicomdir", "zip", "companion", "unread"]
"""What a file is. A companion has no picture of a study by its nature. An unread file may have."""

PLAIN_KINDS: dict[str, PlainKind] = {
    **dict.fromkeys((".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff"), "picture"),
    **dict.fromkeys((".mp4", ".m4v", ".mov", ".avi", ".mkv", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"), "video"),
}
"""The kind that each extension promises.

A file with such a name stays in its study even if it cannot be opened, and so counts for the study's UID.
"""

_MEDIA_NAME = re.compile(r"\.(dcm|dicom|dic|ima|zip|gif|webp|avif|hei[cf]|jp2|mpo|wmv|asf|flv|webm|mxf|dv|3gp|vob|ogv)")
_COMPANION_NAME = re.compile(
    r"\.(txt|log|csv|xml|json|ini|inf|cfg|md5|lnk|url|ico|icns|cur|ttf|otf|woff2?|chm|mp3|ifo|bup|exe|dll|jar|class)"
)
_PROGRAM = re.compile(rb"MZ|\x7fELF|\xca\xfe\xba\xbe|[\xce\xcf]\xfa\xed\xfe")
_SOUND = re.compile(rb"ID3|fLaC|#!AMR|RIFF....WAVE|FORM....AIF", re.DOTALL)
_HEIF = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1|avif|crx )", re.DOTALL)
_TEXT = re.compile(rb"(\xff\xfe|\xfe\xff).*|[^\0-\x08\x0e-\x19\x1d-\x1f]+", re.DOTALL)
_PICTURE_IN_TEXT = re.compile(rb"data:image/|\\pict\b|Content-Type: image/")
_JPEG_AFTER_JPEG = re.compile(rb"\xff\xd9\0{0,16}\xff\xd8\xff")
_EMPTY, _UNKNOWN = "it is empty", "it is damaged, or of a kind that cannot be read"
_LONGEST_SERIES = 50
"""The most frames of an animation that are all graded. A longer one is a video."""


@dataclass(frozen=True)
class File:
    path: Path
    name: Path
    """The name as the user knows it, which differs from `path` inside a ZIP."""
    kind: Kind
    reason: str = ""
    """Why a companion or an unread file was not read."""
    header: Dataset | None = None
    study_uid: str = ""
    """The study under which a DICOMDIR lists it."""


def identified(path: Path, name: Path) -> File:
    file = File(path, name, "unread")
    try:
        path.stat()
        if not path.is_file():  # Opening a pipe would wait for ever.
            return replace(file, kind="companion", reason="it is not a regular file")
        if is_dicom(path):
            return _dicom(file)
        kind, reason = _kind_of(path)
        return replace(file, kind=kind, reason=reason)
    except MediaError as error:
        return replace(file, reason=str(error))
    except OSError as error:
        return replace(file, reason=error.strerror or first_line(error))


def plain_kind(path: Path) -> PlainKind:
    """The kind of a file that is known to be a picture or a video."""
    return "video" if identified(path, path).kind == "video" else "picture"


def is_damaged_dicom(file: File) -> bool:
    with suppress(OSError):
        return file.kind == "unread" and is_dicom(file.path)
    return False


def _dicom(file: File) -> File:
    with open_dicom(file.path) as dicom:
        header = dicom.header
    stored_as = text_in(header.file_meta, "MediaStorageSOPClassUID")
    if stored_as == uid.MediaStorageDirectoryStorage or "DirectoryRecordSequence" in header:
        return replace(file, kind="dicomdir", header=header)
    check_identified(header)
    if "Rows" in header or text_in(header, "SOPClassUID") in IMAGE_CLASSES:
        return replace(file, kind="dicom", header=header)
    return replace(file, kind="companion", reason="it is DICOM, but not a picture or a video")


def _kind_of(path: Path) -> tuple[Kind, str]:
    with path.open("rb") as file:
        head = file.read(2**16)
    with suppress(MediaError):
        return _picture_kind(path), ""
    if head.startswith(b"PK\3\4") or (head.startswith((b"PK", b"MZ")) and zipfile.is_zipfile(path)):
        return "zip", ""
    kind, reason = _other_kind(path, head)
    if kind == "video":
        return kind, ""
    suffix = path.suffix.lower()
    if suffix in PLAIN_KINDS:
        return PLAIN_KINDS[suffix], ""
    if kind == "companion" and _MEDIA_NAME.fullmatch(suffix):
        return "unread", f"{reason}, which its name denies"
    if kind == "unread" and reason in (_EMPTY, _UNKNOWN) and _is_named_as_companion(path):
        return "companion", "it is not a picture or a video"
    return kind, reason


def _picture_kind(path: Path) -> PlainKind:
    with open_picture(path) as image:
        if image.format in ("GIF", "PNG") and getattr(image, "n_frames", 1) > _LONGEST_SERIES:
            return "video"
        is_stream = image.format == "JPEG" and "mp" not in image.info and _has_more_jpegs(path, image.size)
        return "video" if is_stream else "picture"


def _has_more_jpegs(path: Path, size: tuple[int, int]) -> bool:
    """Whether further pictures of this size follow.

    Pillow would take a Motion JPEG stream for its first frame. A camera's previews have another size.
    """
    with path.open("rb") as file:
        data = file.read(2**23)
    for join in islice(_JPEG_AFTER_JPEG.finditer(data), 8):
        with suppress(MediaError), open_picture(io.BytesIO(data[join.end() - 3 :])) as following:
            if following.size == size:
                return True
    return False


def _other_kind(path: Path, head: bytes) -> tuple[Kind, str]:
    if not head:
        return "unread", _EMPTY
    if head.startswith(b"%PDF"):
        return "unread", "it is a PDF, whose pictures cannot be read"
    if _HEIF.match(head):  # FFmpeg would give one tile of it.
        return "unread", "it is a HEIF picture, which cannot be read: export it as JPEG"
    if _PROGRAM.match(head):
        return "companion", "it is a program"
    if _SOUND.match(head):
        return "companion", "it is sound"
    try:
        with path.open("rb") as file, open_video(file) as video:
            if video.stream.width and video.container.format.name != "jpeg_pipe":
                return "video", ""
    except NoVideoError:
        return "companion", "it is sound"
    except MediaError:
        pass
    if not _TEXT.fullmatch(head):
        return "unread", _UNKNOWN
    if _PICTURE_IN_TEXT.search(head):
        return "unread", "it is a document, whose pictures cannot be read"
    return "companion", "it is text"


def _is_named_as_companion(path: Path) -> bool:
    return bool(_COMPANION_NAME.fullmatch(path.suffix.lower())) or path.name.lower() == "thumbs.db"


def is_one_picture(path: Path) -> bool:
    """Whether `read_picture` gives all that it holds."""
    with suppress(MediaError):
        return identified(path, path).kind == "picture" and len(pages_of(path)) == 1
    return False
