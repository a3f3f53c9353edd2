"""Sort the paths on a command line into studies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import Dataset, uid
from pydicom.filereader import read_file_meta_info

from analyzers.errors import MediaError
from analyzers.media.header import frame_count, is_dicom, read_header, text_in
from analyzers.media.pictures import read_mask
from analyzers.media.sources import PLAIN_KINDS, Source
from analyzers.media.storage import IMAGE_CLASSES
from dicom_node.errors import OperationError
from dicom_node.wrap import PlainStudy, plain_sources
from reporting.context import is_own_output


@dataclass
class Inputs:
    studies: dict[str, list[Source]] = field(default_factory=lambda: defaultdict(list))
    unreadable: dict[Path, str] = field(default_factory=dict)
    masks: dict[str, Path] = field(default_factory=dict)


def gather(paths: Sequence[Path], plain_study: PlainStudy, mask: Path | None = None) -> Inputs:
    """DICOM goes by its Study Instance UID. The plain files of one folder make one study."""
    inputs, plain = Inputs(), defaultdict(list)
    for path, was_named in dict(_files(paths)).items():
        if mask and path.is_relative_to(mask.resolve()):
            continue
        try:
            if is_dicom(path):
                if header := _image_header(path):
                    inputs.studies[text_in(header, "StudyInstanceUID")].append(Source(path, header))
                elif was_named:
                    raise MediaError("it is DICOM, but not a picture or a video")
            elif path.suffix.lower() in PLAIN_KINDS:
                plain[path.parent].append(path)
            elif was_named or path.suffix.lower() == ".dcm":
                raise MediaError("it is not DICOM, MP4, JPEG or PNG")
        except (MediaError, OSError) as error:
            inputs.unreadable[path] = error.strerror or str(error) if isinstance(error, OSError) else str(error)
    for files in plain.values():
        for source in plain_sources(files, plain_study):
            inputs.studies[source.header.StudyInstanceUID].append(source)
    if mask:
        inputs.masks = _masks([source for sources in inputs.studies.values() for source in sources], mask)
    return inputs


def _masks(sources: Sequence[Source], mask: Path) -> dict[str, Path]:
    stills = [source for source in sources if source.kind != "video" and frame_count(source.header) == 1]
    if mask.is_dir():
        by_stem = {path.stem.lower(): path for path in mask.iterdir()}
        pairs = [(still, by_stem[stem]) for still in stills if (stem := still.path.stem.lower()) in by_stem]
        if not pairs or len({path for _, path in pairs}) < len(pairs):
            raise OperationError(f"the masks in {mask} must each have the name of one still")
    elif len(stills) == 1:
        pairs = [(stills[0], mask)]
    else:
        raise OperationError(f"one mask needs one still, not {len(stills)}: give a folder of masks named as the stills")
    for still, path in pairs:
        try:
            rows, columns = read_mask(path).shape
        except MediaError as error:
            raise OperationError(f"{path}: {error}") from error
        if (rows, columns) != (still.header.get("Rows"), still.header.get("Columns")):
            raise OperationError(f"{path} is {columns} x {rows}, which is not the size of {still.path}")
    return {still.uid: path for still, path in pairs}


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    for path in (path.resolve() for path in paths):
        if not path.is_dir():
            yield path, True
            continue
        for found in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            is_result = found.parent.name == "evidence" and (found.parent.parent / "findings.json").exists()
            if found.is_file() and not hidden and not is_result:
                yield found, False


def _image_header(path: Path) -> Dataset | None:
    """None for a DICOMDIR, a report or anything else that has no pixels by nature."""
    try:
        header = read_header(path)
    except MediaError:
        with suppress(Exception):
            if read_file_meta_info(path).MediaStorageSOPClassUID == uid.MediaStorageDirectoryStorage:
                return None
        raise
    has_pixels = "Rows" in header or text_in(header, "SOPClassUID") in IMAGE_CLASSES
    return header if has_pixels and not is_own_output(header) else None
