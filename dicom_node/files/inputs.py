"""Sort the paths on a command line into studies."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from analyzers.errors import MediaError
from analyzers.media.archives import Scratch
from analyzers.media.header import frame_count, text_in
from analyzers.media.kinds import File
from analyzers.media.pictures import read_mask
from analyzers.media.sources import Source
from analyzers.media.survey import all_files_at
from dicom_node.errors import OperationError
from dicom_node.files.strays import Homes
from dicom_node.files.wrap import PlainStudy, plain_sources
from reporting.context import is_own_output


@dataclass
class Inputs:
    studies: dict[str, list[Source]] = field(default_factory=lambda: defaultdict(list))
    unreadable: dict[Path, str] = field(default_factory=dict)
    """Files that may hold pictures, and any that the user named, each with the reason why it was not read."""
    masks: dict[str, Path] = field(default_factory=dict)
    companions: dict[Path, str] = field(default_factory=dict)
    """Files that hold no picture of a study."""
    strays: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The reason for each unreadable file that may belong to a study, by study."""
    names: dict[Path, Path] = field(default_factory=dict)
    """What the user calls each source's file, which differs from its path inside a ZIP."""
    scratch: Scratch = field(default_factory=Scratch)


def gather(paths: Sequence[Path], plain_study: PlainStudy, mask: Path | None = None) -> Inputs:
    """Sort the files into studies.

    DICOM goes by its Study Instance UID. The plain files of one folder make one study.
    """
    inputs, plain, unread = Inputs(), defaultdict(list), []
    for file, root in {file.name: (file, root) for file, root in _files(paths, mask, inputs.scratch)}.values():
        inputs.names[file.path] = file.name
        if file.kind in ("picture", "video"):
            plain[file.name.parent].append(file.path)
        elif file.kind == "dicom" and file.header is not None:
            inputs.studies[text_in(file.header, "StudyInstanceUID")].append(Source(file.path, file.header))
        elif file.kind == "companion" and file.name != root:
            inputs.companions[file.name] = file.reason
        else:
            inputs.unreadable[file.name] = file.reason
            if file.kind == "unread" and (file.name != root or root.exists()):
                unread.append((file, root))
    for files in plain.values():
        sources = plain_sources(files, plain_study)
        inputs.studies[sources[0].header.StudyInstanceUID] += sources
    homes = Homes({study: [inputs.names[one.path] for one in sources] for study, sources in inputs.studies.items()})
    for file, root in unread:
        for study_uid in homes.studies_of(file, root):
            inputs.strays[study_uid].append(file.reason)
    if mask:
        inputs.masks = _masks([source for sources in inputs.studies.values() for source in sources], mask)
    return inputs


def _files(paths: Sequence[Path], mask: Path | None, scratch: Scratch) -> Iterator[tuple[File, Path]]:
    """The files, each with the path that led to it."""
    for root in (path.resolve() for path in paths):
        for file in all_files_at(root, scratch):
            if mask and file.name.is_relative_to(mask.resolve()):
                continue
            if file.kind == "dicom" and file.header is not None and is_own_output(file.header):
                yield replace(file, kind="companion", reason="it is an earlier result"), root
            else:
                yield file, root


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
        stored = still.header.get("Rows"), still.header.get("Columns")
        upright = stored[::-1] if still.page and still.page.display.swaps_axes else stored
        if (rows, columns) not in (stored, upright):
            raise OperationError(f"{path} is {columns} x {rows}, which is not the size of {still.path}")
    return {still.uid: path for still, path in pairs}
