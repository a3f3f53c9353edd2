"""Signed results as manifests. Patients become pseudonyms, and pictures lose their burned-in text."""

import csv
import hmac
import io
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from sqlalchemy import select

from analyzers.evidence import as_jpeg
from analyzers.findings import FLEXIBLE_ENDOSCOPIES, INDETERMINATE, TIMELINE_FILE, Finding, Site, timeline_name
from analyzers.looks import Look
from analyzers.media.frames import Frame, Picture
from analyzers.media.pictures import read_picture
from analyzers.media.redaction import redacted
from analyzers.models.folder import Model, ModelChoice
from analyzers.parallel import in_parallel
from analyzers.progress import Progress
from analyzers.sampling import evenly
from dicom_node.errors import OperationError
from dicom_node.signing import model_findings
from dicom_node.store.database import Store
from dicom_node.store.folder import write_durably
from dicom_node.store.tables import Study
from dicom_node.store.versions import analysis_behind, load_report
from reporting.context import Report

_COLUMNS = ("file", "label", "group", "exam", "segment", "examination")
_MOST_OF_A_SEGMENT, _MOST_OF_AN_EXAMINATION = 12, 20
_MOST_CHECKED = 3 * _MOST_OF_AN_EXAMINATION


@dataclass(frozen=True)
class _Labelled:
    task: str
    picture: Picture
    label: object
    segment: str = ""
    case: str = ""
    """Tells apart the lesions or frames of one examination."""


@dataclass(frozen=True)
class Exported:
    rows: dict[str, int]
    """By task."""
    withheld: int
    """Pictures in which letters may still show."""


def export_signed(store: Store, out: Path, progress: Progress, choice: ModelChoice) -> Exported:
    if out.exists() and any(out.iterdir()):
        raise OperationError(f"{out} is not empty, and an earlier export may hold results that were since withdrawn")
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
        labelled = list(_labelled(report, folder, models))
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
        doubt = f"; pictures withheld, as text may still show in them: {withheld}" * bool(withheld)
        raise OperationError(f"no signed study has anything to export{doubt}")
    for task, listed in rows.items():
        with (out / f"{task}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([_COLUMNS, *listed])
    return Exported({task: len(listed) for task, listed in rows.items()}, withheld)


def _pseudonym_key(store: Store) -> bytes:
    """It never leaves the node, and keeps a patient in one group from export to export."""
    with store.writing():
        if not (file := store.folder.root / "pseudonym.key").exists():
            write_durably(file, secrets.token_bytes(32))
        return file.read_bytes()


def _labelled(report: Report, folder: Path, models: dict[str, Model]) -> Iterator[_Labelled]:
    signed = [finding for finding in report.findings.findings if finding.value not in (None, INDETERMINATE)]
    lesions = (finding for finding in model_findings(report) if finding.name == "lesion")
    sightings = Counter((seen.sop_instance_uid, seen.frame) for finding in lesions for seen in finding.evidence)
    for finding in signed:
        task = {"lesion": "histology", "frame_score": "cleansing"}.get(finding.name)
        # A frame with two polyps does not say which is meant.
        for seen in (seen for seen in finding.evidence if sightings[seen.sop_instance_uid, seen.frame] < 2):
            if task and seen.picture:
                look = _look_at((folder / seen.picture).read_bytes(), models)
                if task != "cleansing" or look.is_endoscopy:  # Older results scored whatever a short video showed.
                    yield _Labelled(task, look.picture, finding.value, case=f"-{finding.number}")
    if not (folder / TIMELINE_FILE).exists():
        return
    with ZipFile(folder / TIMELINE_FILE) as pictures:
        grades = [finding for finding in signed if finding.name == "subscore"]
        has_segments = sum(finding.name == "subscore" for finding in report.findings.findings) > 1
        for grade in (grade for grade in grades if (grade.site != Site.OVERALL) == has_segments):
            segment = "" if grade.site in (Site.OVERALL, Site.UNKNOWN) else str(grade.site)
            for name in _worst_frames(report, grade):
                yield _Labelled("mayo", read_picture(io.BytesIO(pictures.read(name))), grade.value, segment)
        codes = ";".join(str(finding.value) for finding in signed if finding.name == "suggestion")
        if (examination := report.findings.examination) in FLEXIBLE_ENDOSCOPIES:
            looks = [_look_at(pictures.read(name), models) for name in evenly(pictures.namelist(), _MOST_CHECKED)]
            for picture in evenly(_showing(examination, looks), _MOST_OF_AN_EXAMINATION):
                yield _Labelled("diagnosis", picture, codes or "none")


def _look_at(jpeg: bytes, models: dict[str, Model]) -> Look:
    return Look("", Frame(1, None, lambda: read_picture(io.BytesIO(jpeg))), models, seeks_text=False)


def _showing(examination: str, looks: Sequence[Look]) -> list[Picture]:
    """A study may hold a second examination, and an older result kept its faces, rooms and pages too."""
    verdicts = in_parallel(lambda look: look.is_readable and look.examination.get(examination, 0) > 0.5, looks)
    return [look.picture for look, shows in zip(looks, verdicts, strict=True) if shows]


def _worst_frames(report: Report, grade: Finding) -> list[str]:
    """The grade is that of the worst area, so the milder half of the frames does not inherit it."""
    means = (found for found in model_findings(report) if found.name == "mean_subscore" and found.site == grade.site)
    points = sorted((point for found in means for point in found.timeline), key=lambda point: -(point.value or 0))
    kept = points[: min(_MOST_OF_A_SEGMENT, (len(points) + 1) // 2)]
    return [timeline_name(point.sop_instance_uid, point.frame) for point in kept]
