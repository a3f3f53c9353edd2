"""Push files to a DICOM node as a modality would."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pydicom.filereader import read_file_meta_info
from pynetdicom import build_context

from analyzers.errors import MediaError
from analyzers.media.sources import Source
from analyzers.progress import Progress
from dicom_node.config import Pacs
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.delivery.pacs import associate, store
from dicom_node.errors import OperationError
from dicom_node.wrap import write_dicom


def send_study(
    sources: Sequence[Source], peer: Pacs, calling_ae: str, progress: Progress
) -> Iterator[tuple[Path, str]]:
    """Yield each file that did not arrive, with the reason."""
    with TemporaryDirectory() as scratch:
        # All are wrapped first: a pause for transcoding could outlast the receiver's quiet period.
        files = {}
        for index, source in enumerate(sources):
            progress("Preparing", index / len(sources))
            try:
                files[source.path] = _as_dicom(source, Path(scratch) / f"{index}.dcm")
            except MediaError as error:
                yield source.path, str(error)
        if files:
            yield from _push(files, peer, calling_ae, progress)


def _as_dicom(source: Source, scratch: Path) -> Path:
    if source.kind == "dicom":
        return source.path
    write_dicom(source, scratch)
    return scratch


def _push(files: dict[Path, Path], peer: Pacs, calling_ae: str, progress: Progress) -> Iterator[tuple[Path, str]]:
    metas = map(read_file_meta_info, files.values())
    kinds = {(meta.get("MediaStorageSOPClassUID"), meta.TransferSyntaxUID) for meta in metas}
    contexts = [build_context(sop_class, syntax) for sop_class, syntax in kinds if sop_class]
    with associate(peer, calling_ae, contexts) as association:
        if isinstance(association, Outcome):
            raise OperationError(f"cannot send to {peer.ae_title}: {association}")
        for index, (original, path) in enumerate(files.items()):
            progress("Sending", index / len(files))
            if (outcome := store(association, path)).kind != Kind.DELIVERED:
                yield original, str(outcome)
