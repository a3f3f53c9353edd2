"""Signed results as manifests. Patients become pseudonyms, and pictures lose their burned-in text."""

import csv
import hmac
import secrets
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from analyzers.datasets.signed import SignedStudy
from analyzers.frames.evidence import as_jpeg
from analyzers.media.redaction import redacted
from analyzers.models.folder import ModelChoice
from analyzers.progress import Progress
from dicom_node.errors import OperationError
from dicom_node.store.database import Store
from dicom_node.store.folder import write_durably
from dicom_node.store.tables import Study
from dicom_node.store.versions import analysis_behind, load_report

_COLUMNS = ("file", "label", "group", "exam", "segment", "examination")


@dataclass(frozen=True)
class Exported:
    rows: dict[str, int]
    """The number of rows, by task."""
    withheld: int
    """The number of pictures in which letters may still show."""


def export_signed(store: Store, out: Path, progress: Progress, choice: ModelChoice) -> Exported:
    if out.exists() and any(out.iterdir()):
        raise OperationError(f"{out} is not empty, and an earlier export may hold results that were since retracted")
    key, rows = _pseudonym_key(store), defaultdict(list)
    models, withheld = choice.load(), 0
    with store.reading() as session:
        numbers = session.scalars(select(Study.id).where(Study.signing == "signed")).all()
    for done, number in enumerate(numbers):
        progress("Exporting", done / len(numbers))
        with store.reading() as session:
            result = session.get_one(Study, number).results[-1]
            if not result.signed_by or (report := load_report(store.folder, result)).findings.synthetic:
                continue
            folder, patient = store.folder.of_result(analysis_behind(result)), report.context.patient
        group, exam = (
            "p" + hmac.new(key, text.encode(), "sha256").hexdigest()[:12]
            for text in (f"{patient.issuer}\n{patient.id}", report.context.study_instance_uid)
        )
        signed = SignedStudy(report.findings.examination, report.current_findings, report.answers, folder, models)
        labelled = list(signed.labelled())
        pictures = redacted([found.picture for found in labelled])
        for index, (found, picture) in enumerate(zip(labelled, pictures, strict=True)):
            if picture is None:
                withheld += 1
                continue
            (out / exam).mkdir(parents=True, exist_ok=True)
            (out / (name := f"{exam}/{index}.jpg")).write_bytes(as_jpeg(picture))
            rows[found.task].append(
                (name, found.label, group, exam + found.case, found.segment, report.findings.examination)
            )
    if not rows:
        doubt = f"; pictures withheld, as text may still show in them: {withheld}" if withheld else ""
        raise OperationError(f"no signed study has anything to export{doubt}")
    for task, listed in rows.items():
        with (out / f"{task}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([_COLUMNS, *listed])
    return Exported({task: len(listed) for task, listed in rows.items()}, withheld)


def _pseudonym_key(store: Store) -> bytes:
    """The key for pseudonyms. It never leaves the node, and keeps a patient in one group from export to export."""
    with store.writing():
        if not (file := store.folder.root / "pseudonym.key").exists():
            write_durably(file, secrets.token_bytes(32))
        return file.read_bytes()
