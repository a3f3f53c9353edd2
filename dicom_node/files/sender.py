"""Push files to a DICOM node as a modality would."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom import FileMetaDataset, uid
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_file_meta_info
from pydicom.filewriter import write_file_meta_info
from pynetdicom import build_context

from analyzers.errors import MediaError
from analyzers.media.header import is_deflated, open_dicom, text_in
from analyzers.media.sources import Source
from analyzers.progress import Progress
from dicom_node.config.settings import Pacs
from dicom_node.delivery.association import associate, store
from dicom_node.delivery.outcome import Kind
from dicom_node.files.wrap import write_dicom, write_stand_in
from reporting.context import derived_uid


def send_study(
    sources: Sequence[Source], peer: Pacs, calling_ae: str, progress: Progress, strays: Sequence[str] = ()
) -> Iterator[tuple[Path, str]]:
    """Yield each file that did not arrive whole, with the reason. `strays` say why files beside them were not read."""
    with TemporaryDirectory() as scratch:
        # All are wrapped first: a pause for transcoding could outlast the receiver's quiet period.
        files: list[tuple[Path | None, Path]] = []
        lacking = [(derived_uid(sources[0].uid, "stray", str(index)), reason) for index, reason in enumerate(strays)]
        for index, source in enumerate(sources):
            progress("Preparing", index / len(sources))
            try:
                path, lack = _as_dicom(source, Path(scratch) / f"{index}.dcm")
            except MediaError as error:
                lacking.append((source.uid, str(error)))
                yield source.path, str(error)
                continue
            files.append((None if lack else source.path, path))
            if lack:
                yield source.path, f"{lack}; the intact frames are sent"
        if not files:
            return
        # Only a study that was made up here gets objects added. They go first, so that no result is without them.
        for index, (sop_instance_uid, reason) in enumerate(lacking if sources[0].kind != "dicom" else ()):
            write_stand_in(sources[0], sop_instance_uid, reason, path := Path(scratch) / f"stand-in-{index}.dcm")
            files.insert(0, (None, path))
        yield from _push(files, peer, calling_ae, progress)


def _as_dicom(source: Source, scratch: Path) -> tuple[Path, str]:
    if source.kind != "dicom":
        return scratch, write_dicom(source, scratch)
    header, meta = source.header, FileMetaDataset()
    meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID = uid.UID(text_in(header, "SOPClassUID")), source.uid
    meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian if is_deflated(header) else header.file_meta.TransferSyntaxUID
    with suppress(InvalidDicomError, NotImplementedError):
        stated = read_file_meta_info(source.path)
        if all(text_in(stated, element.keyword) == element.value for element in meta):
            return source.path, ""
    # pynetdicom sends a file by what its meta group says, so it needs a true one. Not every peer takes deflated data.
    with open_dicom(source.path) as dicom, scratch.open("wb") as file:
        file.write(bytes(128) + b"DICM")
        write_file_meta_info(file, meta)  # type: ignore[arg-type]
        dicom.data_set.seek(dicom.start)
        shutil.copyfileobj(dicom.data_set, file)
    return scratch, ""


def _push(
    files: Sequence[tuple[Path | None, Path]], peer: Pacs, calling_ae: str, progress: Progress
) -> Iterator[tuple[Path, str]]:
    """Send the files. Each comes after its original, or after None if that has been named as a failure already."""
    metas = (read_file_meta_info(path) for _, path in files)
    kinds = {(meta.MediaStorageSOPClassUID, meta.TransferSyntaxUID) for meta in metas}
    contexts = [build_context(sop_class, syntax) for sop_class, syntax in kinds]
    with associate(peer, calling_ae, contexts) as association:
        for index, (original, path) in enumerate(files):
            progress("Sending", index / len(files))
            if (outcome := store(association, path)).kind != Kind.DELIVERED and original:
                yield original, str(outcome)
