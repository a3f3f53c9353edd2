"""Try the node without a modality."""

import os
import shutil
from collections.abc import AsyncIterator, Sequence
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Annotated

from fastapi import APIRouter, Depends, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData, UploadFile

from analyzers.errors import EndonodeError, MediaError
from analyzers.media.archives import Scratch
from analyzers.media.header import is_dicom, read_header
from analyzers.media.kinds import File
from analyzers.media.survey import all_files_at
from dicom_node.console.pages import render
from dicom_node.console.visit import LOGIN_COOKIE, Visit, Visiting, read_form, text_of
from dicom_node.errors import OperationError
from dicom_node.files.wrap import PlainStudy, natural_order, plain_sources, write_dicom
from dicom_node.intake.arrivals import Arrival, record_object, study_of
from dicom_node.store.tables import AuditEntry, Origin
from dicom_node.store.versions import new_version
from dicom_node.studies.stated import stated_patient, stated_text

router = APIRouter(prefix="/upload")


@router.get("")
def upload_page(visit: Visiting) -> Response:
    visit.require("operate")
    return render(visit.request, "upload.html", fault="", entered={})


def _room(visit: Visit) -> float:
    # A file lies on the disk three times for a moment: as received, as a file with a name, and as DICOM.
    room = (visit.store.folder.free_bytes() - visit.config.storage.reserve_gb * 1e9) / 3
    return max(0, min(visit.console.max_upload_gb * 1e9, room))


async def _files_form(visit: Visiting) -> AsyncIterator[FormData]:
    visit.require("operate")
    form = await read_form(visit.request, LOGIN_COOKIE, _room(visit))
    yield form
    await form.close()


@router.post("")
def upload(visit: Visiting, form: Annotated[FormData, Depends(_files_form)]) -> Response:
    files = [file for file in form.getlist("files") if isinstance(file, UploadFile) and file.filename]
    try:
        patient = stated_patient(
            *(text_of(form, name) for name in ("patient-id", "issuer", "patient-name", "birth-date"))
        )
        study = PlainStudy(patient, stated_text("the accession number", text_of(form, "accession"), 16), "", "Upload")
        with TemporaryDirectory() as folder, Scratch() as unpacked:
            names, companions = _plain_files(files, Path(folder), unpacked, _room(visit))
            number = _take_in(visit, _as_dicom(names, study, Path(folder)), companions)
    except EndonodeError as error:
        return render(visit.request, "upload.html", 400, fault=str(error), entered=form)
    return RedirectResponse(f"/studies/{number}", 303)


def _plain_files(
    uploads: Sequence[UploadFile], folder: Path, unpacked: Scratch, room: float
) -> tuple[dict[Path, str], list[str]]:
    """The pictures and videos, each with its name, and the names of what a ZIP held besides."""
    names, companions = {}, []
    for index, upload in enumerate(sorted(uploads, key=lambda upload: natural_order(str(upload.filename)))):
        suffix = PurePosixPath(str(upload.filename)).suffix
        with (path := folder / f"{index}{suffix if suffix[1:].isalnum() else ''}"[:32]).open("wb") as copy:
            shutil.copyfileobj(upload.file, copy, 2**20)
        # A DICOMDIR would lead to the files beside it, so DICOM is turned away unopened.
        for file in [File(path, path, "dicom")] if is_dicom(path) else all_files_at(path, unpacked, int(room)):
            name = str(upload.filename) + str(file.name).removeprefix(str(path))
            if file.kind in ("picture", "video"):
                names[file.path] = name
                room -= file.path.stat().st_size
            elif file.kind == "dicom":
                raise OperationError(f"{name} is not a video or a picture; push DICOM with `endonode send`")
            elif file.kind == "companion" and file.name != path:
                companions.append(name)
            else:
                raise OperationError(f"{name} is not a video or a picture that can be read: {file.reason}")
    if not names:
        raise OperationError("choose a video or some pictures")
    return names, companions


def _as_dicom(names: dict[Path, str], study: PlainStudy, scratch: Path) -> list[Path]:
    wrapped: list[Path] = []
    for source in plain_sources(list(names), study):
        wrapped.append(scratch / f"wrapped-{len(wrapped)}.dcm")
        try:
            write_dicom(source, wrapped[-1])
        except MediaError as error:
            raise OperationError(f"{names[source.path]}: {error}") from error
        with wrapped[-1].open("rb") as written:
            os.fsync(written.fileno())
    return wrapped


def _take_in(visit: Visit, files: Sequence[Path], companions: Sequence[str]) -> int:
    arrivals = [Arrival(read_header(path), "CONSOLE", visit.config.dicom.ae_title, "") for path in files]
    with visit.store.writing() as session:
        study_of(session, arrivals[0]).origin = Origin.UPLOADED
    for arrival, path in zip(arrivals, files, strict=True):
        record_object(visit.store, arrival, path)
    with visit.store.writing() as session:
        if (study := study_of(session, arrivals[0])).is_open:
            new_version(study)
        detail = f"{len(files)} files" + (f"; passed over: {', '.join(companions)}" if companions else "")
        session.add(AuditEntry(study_id=study.id, actor=visit.user.name, action="upload", detail=detail))
        return study.id
