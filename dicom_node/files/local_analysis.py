"""Analyze files where they lie, with no node: the same pipeline and reports, written to a folder."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pydicom.uid import generate_uid

from analyzers.annotations import Annotations
from analyzers.errors import EndonodeError
from analyzers.findings import Problem, StudyFindings
from analyzers.media.character_sets import use_character_set
from analyzers.media.sources import Source
from analyzers.pipeline import Pipeline
from analyzers.progress import Progress
from analyzers.request import Analysis, Request
from dicom_node.admin.installed import models_of
from dicom_node.config.rules import rule_for
from dicom_node.config.settings import Config
from dicom_node.errors import AnalysisError
from dicom_node.files.inputs import Inputs
from dicom_node.logs import where_it_failed
from reporting.context import Context, Report, derived_uid
from reporting.identity import IdentityError, Patient, agreed_patient
from reporting.oru import observation_result
from reporting.oru_settings import OruSettings
from reporting.page import report_pdf
from reporting.sr import structured_report


class LocalRun:
    def __init__(
        self, config: Config, inputs: Inputs, stated: Patient, annotations: Annotations, out: Path, character_set: str
    ) -> None:
        self._pipeline = Pipeline(models_of(config))
        self._config, self._inputs, self._stated, self._out = config, inputs, stated, out
        self._annotations, self._character_set = annotations, character_set

    def analyze(self, study_uid: str, progress: Progress) -> tuple[Path, StudyFindings]:
        sources = self._inputs.studies[study_uid]
        for source in sources:
            if source.kind == "dicom":
                use_character_set(source.header, self._character_set)
        rule = rule_for(self._config.rules, [source.header for source in sources])
        # The file's name stays out of the report, as it may be another patient's.
        strays = [
            Problem(sop_instance_uid="unknown", reason=f"a file in the study's folder may belong to it, but {reason}")
            for reason in self._inputs.strays.get(study_uid, ())
        ]
        try:
            request = Request(
                study_uid,
                sources,
                rule.examination,
                rule.analyzers,
                strays,
                self._config.segments,
                self._annotations,
                self._inputs.masks,
                self._config.studies.exhaustive,
            )
            return _write_result(self._pipeline.analyze(request, progress), sources, self._stated, self._out)
        except (EndonodeError, OSError):
            raise
        except Exception as error:  # One study's surprise must not stop the others.
            raise AnalysisError(f"the analysis failed: {where_it_failed(error)}") from error


def _write_result(
    analysis: Analysis, sources: Sequence[Source], stated: Patient, out: Path
) -> tuple[Path, StudyFindings]:
    """Write the study's folder. `stated` fills in for objects that have no Patient ID. A held result gets no report."""
    headers, findings, reports = [source.header for source in sources], analysis.findings, {}
    try:
        claims = [Patient.of(header) for header in headers]
        patient = agreed_patient(_filled_in(claims, stated))
        report = Report(
            findings, Context.of(headers, patient, findings), generate_uid(None), datetime.now().astimezone()
        )
        reports = {
            Path("sr.dcm"): structured_report(report),
            Path("report.pdf"): report_pdf(report, analysis.pictures.__getitem__),
            Path("oru.hl7"): observation_result(report, OruSettings()),
        }
    except IdentityError as error:
        findings = findings.model_copy(update={"held": str(error)})
    folder = out / _folder_name(findings.study_instance_uid)
    # Nothing of an earlier run may stand beside the new findings.
    shutil.rmtree(folder / "evidence", ignore_errors=True)
    for name in ("sr.dcm", "oru.hl7", "report.pdf"):
        (folder / name).unlink(missing_ok=True)
    for path, content in (replace(analysis, findings=findings).files() | reports).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder, findings


def _filled_in(claims: list[Patient], stated: Patient) -> list[Patient]:
    if all(claim.id for claim in claims):
        return claims
    return [stated, *(claim.model_copy(update={"id": claim.id or stated.id}) for claim in claims)]


def _folder_name(study_uid: str) -> str:
    return study_uid if re.fullmatch(r"[0-9][0-9.]{0,127}", study_uid) else derived_uid("malformed", study_uid)
