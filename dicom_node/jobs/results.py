"""Take a closed study to a released or a held result. Each step may be repeated after a crash."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import update
from sqlalchemy.exc import DBAPIError

from analyzers.annotations import Annotations
from analyzers.continuity import with_earlier_ids
from analyzers.errors import EndonodeError
from analyzers.findings import Finding, Problem
from analyzers.media.sources import Source
from analyzers.progress import Progress
from analyzers.request import Request
from analyzers.stored_findings import read_findings
from dicom_node.admin.installed import models_of
from dicom_node.config.rules import rule_for
from dicom_node.config.settings import Config
from dicom_node.errors import AnalysisError, DocumentError
from dicom_node.jobs.worker import Worker
from dicom_node.logs import log, where_it_failed
from dicom_node.store.database import Store
from dicom_node.store.folder import is_disk_full, write_durably
from dicom_node.store.listing import name_study
from dicom_node.store.tables import DeliveryState, Instance, InstanceState, Result, ResultState, Study
from dicom_node.store.versions import load_report, move_to_new_folder, note_identity, results_in_force, save_report
from dicom_node.studies.identity import birth_date_conflict, header_of, identity_of
from dicom_node.studies.release import first_deliveries
from reporting.context import Context, Report
from reporting.identity import IdentityError, Patient
from reporting.order import Order
from reporting.sr import structured_report
from reporting.wording import NO_ANALYSIS_APPLIES

MAX_FAILURES = 3
_PROGRESS_SECONDS = 2
_DISK_FULL_SECONDS = 10
_PIXELS_DELETED = "retention has deleted some of its pixel data: send the whole study again, then retry"
_REMEDY = "settle it with `endonode reconcile`, or with `endonode split` if it holds two patients or visits"


@dataclass(frozen=True)
class Results:
    config: Config
    store: Store
    worker: Worker

    def analyze(self, result_id: int, attempt: int) -> None:
        with self.store.writing() as session:
            if _awaits(result := session.get_one(Result, result_id), attempt):
                result.progress, result.progressed_at = 0, time.time()
        try:
            with self.store.reading() as session:
                if not _awaits(result := session.get_one(Result, result_id), attempt):
                    return
                study, folder = result.study, self.store.folder.of_result(result)
                if any(row.file is None for row in study.stored):
                    identity_of(self.store.folder, study)  # The newcomers may be another visit's, and need no others.
                    raise AnalysisError(_PIXELS_DELETED)
                rows, request, earlier = study.stored, self._request(study), self._earlier_answers(study)
        except IdentityError as error:
            self._conclude(result_id, attempt, str(error))
            return
        except AnalysisError as error:
            self.fail(result_id, attempt, str(error), final=True)
            return
        try:
            self._note_claims(rows, request.sources)
            log.info("Study %d: analyzing version %d", result.study_id, result.version)
            analysis = self.worker.analyze(request, models_of(self.config), self._progress_of(result_id, attempt))
            findings = with_earlier_ids(analysis.findings.findings, earlier)
            analysis = replace(analysis, findings=analysis.findings.model_copy(update={"findings": findings}))
            for name, content in analysis.files().items():
                write_durably(folder / name, content)
        except Exception as error:
            self.fail(result_id, attempt, _explain(error), disk_full=is_disk_full(error))

    def report(self, result_id: int, attempt: int) -> None:
        try:
            with self.store.reading() as session:
                if not _awaits(result := session.get_one(Result, result_id), attempt):
                    return
                report = self._report_of(result)
            save_report(self.store.folder, result, report)
            write_durably(self.store.folder.of_result(result) / "sr.dcm", structured_report(report))
        except IdentityError as error:
            self._conclude(result_id, attempt, str(error))
        except Exception as error:
            self.fail(result_id, attempt, _explain(error), disk_full=is_disk_full(error))
        else:
            self._conclude(result_id, attempt, report)

    def fail(self, result_id: int, attempt: int, reason: str, *, final: bool = False, disk_full: bool = False) -> None:
        """Record a failed attempt. A full disk is not the study's fault, and is waited out for as long as it takes."""
        with self.store.writing() as session:
            if _awaits(result := session.get_one(Result, result_id), attempt):
                result.attempts, result.failures = attempt + 1, result.failures + (not disk_full)
                pause = _DISK_FULL_SECONDS if disk_full else 2**result.failures
                result.detail, result.progress, result.due_at = reason, None, time.time() + pause
                if self.store.is_shared:
                    move_to_new_folder(result)
                if final or result.failures >= MAX_FAILURES:
                    result.state = ResultState.FAILED
                log.error("Study %d: attempt %d failed: %s", result.study_id, result.attempts, reason)

    def _conclude(self, result_id: int, attempt: int, outcome: Report | str) -> None:
        """Release the report, or hold the result for this reason."""
        with self.store.writing() as session:
            # An object that arrived in the meantime has superseded this result, which then goes nowhere.
            if not _awaits(result := session.get_one(Result, result_id), attempt):
                return
            if isinstance(outcome, Report):  # Under the lock, or two workers could each miss the other's result.
                outcome = birth_date_conflict(result.study, outcome.context.patient) or outcome
            if isinstance(outcome, Report):
                self._release(result, outcome)
                log.info("Study %d: version %d is ready", result.study_id, result.version)
            else:
                result.state, result.detail = ResultState.HELD, f"{outcome}; {_REMEDY}"
                log.info("Study %d: version %d is held: %s", result.study_id, result.version, result.detail)

    def _release(self, result: Result, report: Report) -> None:
        study = result.study
        note_identity(result, report)
        study.accession_number = report.context.accession_number
        name_study(study)
        # A parked retraction gets one more chance to arrive first.
        for delivery in (row for earlier in study.results if earlier.is_retraction for row in earlier.deliveries):
            if delivery.state == DeliveryState.PARKED:
                delivery.state, delivery.due_at = DeliveryState.PENDING, 0
        # A destination that holds an earlier version must still get the one that replaces it.
        stays_here = report.findings.no_analysis_applies and not results_in_force(study)
        result.state, result.detail = ResultState.RELEASED, NO_ANALYSIS_APPLIES if stays_here else ""
        result.deliveries = first_deliveries(self.config, result)

    def _request(self, study: Study) -> Request:
        folder, stored = self.store.folder, study.stored
        sources = [
            Source(folder.root / str(row.file), header_of(folder, row, self.config.dicom.character_set(row.calling_ae)))
            for row in stored
        ]
        called, calling = {row.called_ae for row in stored}, {row.calling_ae for row in stored}
        rule = rule_for(self.config.rules, [source.header for source in sources], called, calling)
        annotations = Annotations.model_validate(study.annotations or {})
        return Request(
            study.uid,
            sources,
            rule.examination,
            rule.analyzers,
            _absent_objects(study),
            self.config.segments,
            annotations,
            exhaustive=self.config.studies.exhaustive,
        )

    def _earlier_answers(self, study: Study) -> list[Finding]:
        """The findings of the study's earlier analyses, newest first."""
        answers = []
        for result in reversed(study.results):
            if result.state == ResultState.RELEASED and not result.signed_by:
                with suppress(DocumentError):  # A new analysis is the remedy for a lost report.
                    answers += load_report(self.store.folder, result).answers
        return answers

    def _note_claims(self, rows: Sequence[Instance], sources: Sequence[Source]) -> None:
        """Record each object's patient and order again.

        A caller's character set may have been stated since its objects arrived.
        """
        changed = []
        for row, source in zip(rows, sources, strict=True):
            patient, order = Patient.of(source.header, row.patient["issuer"]), Order.of(source.header)
            if row.order is None or (patient, order) != (Patient(**row.patient), Order(**row.order)):
                claims = {"patient": patient.model_dump(), "order": order.model_dump(exclude_defaults=True)}
                changed.append({"id": row.id} | claims)
        if changed:
            with self.store.writing() as session:
                session.execute(update(Instance), changed)

    def _report_of(self, result: Result) -> Report:
        study, folder = result.study, self.store.folder
        if study.is_retracted:
            raise IdentityError("an earlier result was retracted")
        patient, order = identity_of(folder, study)
        findings = read_findings((folder.of_result(result) / "findings.json").read_bytes())
        if findings.study_instance_uid != study.uid:
            raise AnalysisError("its folder holds another study's findings")
        context = Context.of([header_of(folder, row) for row in study.stored], patient, findings, order)
        earlier = [earlier.uid for earlier in results_in_force(study)]
        return Report(findings, context, result.uid, datetime.now().astimezone(), result.version, earlier)

    def _progress_of(self, result_id: int, attempt: int) -> Progress:
        last = time.monotonic()

        def record(stage: str, share: float) -> None:
            nonlocal last
            if time.monotonic() - last > _PROGRESS_SECONDS:
                last = time.monotonic()
                # An analysis outlasts a restart of the database.
                with suppress(DBAPIError), self.store.writing() as session:
                    if not _awaits(result := session.get_one(Result, result_id), attempt):
                        raise AnalysisError("a newer version or another worker has taken its place")
                    result.progress, result.progressed_at = share, time.time()

        return record


def _absent_objects(study: Study) -> list[Problem]:
    at_hand = {row.pixel_digest for row in study.stored if row.pixel_digest}
    lost = (row for row in study.instances if row.detail and row.size and row.pixel_digest not in at_hand)
    refused = (row for row in study.instances if row.state == InstanceState.REFUSED)
    return [
        Problem(sop_instance_uid=row.uid, reason=f"it was {row.state}, as {row.detail}") for row in (*refused, *lost)
    ]


def _awaits(result: Result, attempt: int) -> bool:
    return result.state == ResultState.QUEUED and result.attempts == attempt


def _explain(error: Exception) -> str:
    if isinstance(error, EndonodeError):
        return str(error)
    return error.strerror if isinstance(error, OSError) and error.strerror else where_it_failed(error)
