"""Account for every file under a path: in folders, in ZIPs and on discs."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from analyzers.errors import MediaError
from analyzers.findings import TIMELINE_FILE
from analyzers.media.archives import Allowance, NoArchiveError, Scratch, unpack
from analyzers.media.discs import entries_of, without_extras
from analyzers.media.kinds import File, identified
from analyzers.media.limits import MAX_UNPACKED_BYTES, MAX_ZIP_DEPTH

_RESULT_FILES = ("evidence", "report.pdf", TIMELINE_FILE)


def files_at(path: Path) -> list[File]:
    """The files under a path, with ZIPs left closed."""
    return _files_at(path, path)


def all_files_at(path: Path, scratch: Scratch, most_unpacked_bytes: int = MAX_UNPACKED_BYTES) -> list[File]:
    """The files under a path, with a ZIP's members in its place. They last as long as `scratch`."""
    files = []
    for file in files_at(path):
        if file.kind == "zip":
            files += _members(file, scratch, Allowance.of(file.path, most_unpacked_bytes), 1)
        else:
            files.append(file)
    return files


def _files_at(path: Path, name: Path) -> list[File]:
    is_folder = path.is_dir()
    files = list(_walk(path, name, set())) if is_folder else [identified(path, name)]
    for dicomdir in [file for file in files if file.kind == "dicomdir"]:
        files = _with_listed(files, dicomdir, is_alone=not is_folder)
    return files


def _walk(folder: Path, name: Path, seen: set[Path]) -> Iterator[File]:
    seen.add(folder.resolve())
    try:
        paths = sorted(folder.iterdir())
        is_result = (folder / "findings.json").exists()
    except OSError as error:
        yield File(folder, name, "unread", str(error.strerror))
        return
    for path in paths:
        passed = File(path, name / path.name, "companion")
        if path.name.startswith(".") or path.name == "__MACOSX":
            yield replace(passed, reason="it is hidden")
        elif is_result and path.name in _RESULT_FILES:
            yield replace(passed, reason="it is an earlier result")
        elif not path.is_dir():
            yield identified(path, passed.name)
        elif path.is_symlink() and (path.resolve() in seen or folder.resolve().is_relative_to(path.resolve())):
            yield replace(passed, reason="it is a link that leads back")
        elif path.resolve() not in seen:
            yield from _walk(path, passed.name, seen)


def _with_listed(files: list[File], dicomdir: File, *, is_alone: bool) -> list[File]:
    root, entries = dicomdir.path.parent, entries_of(dicomdir)
    by_path = {file.path: file for file in files if file is not dicomdir}
    if is_alone and not entries:
        return [replace(dicomdir, kind="unread", reason="it is a DICOMDIR that is damaged or lists no file")]
    for entry in entries:
        name = dicomdir.name.parent / entry.path.relative_to(root)
        file = by_path.get(entry.path) or identified(entry.path, name)
        if file.kind == "unread" and not entry.path.exists():
            file = replace(file, reason="the DICOMDIR lists it, but it is missing")
        if file.kind in ("unread", "companion"):
            file = replace(file, kind="unread" if entry.is_image else "companion")
        by_path[entry.path] = replace(file, study_uid=entry.study_uid)
    return list(without_extras(list(by_path.values()), root, {entry.path for entry in entries}))


def _members(archive: File, scratch: Scratch, allowance: Allowance, depth: int) -> list[File]:
    try:
        if depth > MAX_ZIP_DEPTH:
            raise MediaError(f"it is a ZIP that is nested past the limit of {MAX_ZIP_DEPTH} levels")
        failures = unpack(archive.path, folder := scratch.new_folder(), allowance)
    except NoArchiveError as error:
        return [replace(archive, kind="companion", reason=str(error))]
    except MediaError as error:
        return [replace(archive, kind="unread", reason=str(error))]
    files = {
        path: File(path, archive.name / path.relative_to(folder), "unread", reason) for path, reason in failures.items()
    }
    members = []
    for file in _files_at(folder, archive.name):
        if failed := files.pop(file.path, None):  # A DICOMDIR lists it.
            members.append(replace(failed, study_uid=file.study_uid))
        else:
            members += _members(file, scratch, allowance, depth + 1) if file.kind == "zip" else [file]
    return [*members, *files.values()]
