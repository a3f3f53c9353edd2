"""Take a closed study to a released or a held result. Each step may be repeated after a crash."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.exc import DBAPIError

from analyzers.annotations import Annotations
from analyzers.errors import EndonodeError, MediaError
from analyzers.findings import Problem, StudyFindings
from analyzers.media.header import read_header
from analyzers.media.sources import Source
from analyzers.progress import Progress
from analyzers.request import Request
from dicom_node.config import Config, Destination
from dicom_node.errors import AnalysisError
from dicom_node.installed import models_of
from dicom_node.logs import log, where_it_failed
from dicom_node.rules import rule_for
from dicom_node.status import last_signed
from dicom_node.store.database import Store
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import Delivery, DeliveryState, InstanceState, Result, ResultState, Study
from dicom_node.store.versions import move_to_new_folder, patient_of, save_report, standing_results
from dicom_node.worker import Worker
from reporting.context import Context, Report
from reporting.identity import IdentityError
from reporting.sr import structured_report

MAX_FAILURES = 3
_PROGRESS_SECONDS = 2


@dataclass(frozen=True)
class Results:
    config: Config
    store: Store
    worker: Worker

    def analyze(self, result_id: int, attempt: int) -> None:
        with self.store.reading() as session:
            result = session.get_one(Result, result_id)
            if not _awaits(result, attempt):
                return
            try:
                request, folder = self._request(result.study), self.store.folder.of_result(result)
            except AnalysisError as error:
                self.fail(result_id, attempt, str(error), final=True)
                return
        try:
            log.info("Study %d: analyzing version %d", result.study_id, result.version)
            analysis = self.worker.analyze(request, models_of(self.config), self._progress_of(result_id, attempt))
            for name, content in analysis.files().items():
                write_durably(folder / name, content)
        except Exception as error:
            self.fail(result_id, attempt, _explain(error))

    def report(self, result_id: int, attempt: int) -> None:
        try:
            held = self._write_report(result_id, attempt)
        except Exception as error:
            self.fail(result_id, attempt, _explain(error))
            return
        with self.store.writing() as session:
            # An object that arrived in the meantime has superseded this result, which then goes nowhere.
            if _awaits(result := session.get_one(Result, result_id), attempt):
                result.state, result.detail = ResultState.HELD if held else ResultState.RELEASED, held or ""
                result.deliveries = [] if held else first_deliveries(self.config, result)
                log.info(
                    "Study %d: version %d is %s", result.study_id, result.version, f"held: {held}" if held else "ready"
                )

    def fail(self, result_id: int, attempt: int, reason: str, *, final: bool = False) -> None:
        with self.store.writing() as session:
            if _awaits(result := session.get_one(Result, result_id), attempt):
                result.attempts, result.failures = attempt + 1, result.failures + 1
                result.detail, result.progress, result.due_at = reason, None, time.time() + 2**result.failures
                if self.store.is_shared:
                    move_to_new_folder(result)
                if final or result.failures >= MAX_FAILURES:
                    result.state = ResultState.FAILED
                log.error("Study %d: attempt %d failed: %s", result.study_id, result.failures, reason)

    def _request(self, study: Study) -> Request:
        stored = [row for row in study.instances if row.state == InstanceState.STORED]
        if any(row.file is None for row in stored):
            raise AnalysisError("retention has deleted some of its pixel data: send the whole study again, then retry")
        sources = []
        problems = [
            Problem(sop_instance_uid=row.uid, reason=f"it was refused, as {row.detail}")
            for row in study.instances
            if row.state == InstanceState.REFUSED
        ]
        for row in stored:
            path = self.store.folder.root / str(row.file)
            try:
                sources.append(Source(path, read_header(path)))
            except MediaError as error:
                raise AnalysisError(f"the stored file {row.file} is missing or damaged") from error
        called, calling = {row.called_ae for row in stored}, {row.calling_ae for row in stored}
        rule = rule_for(self.config.rules, [source.header for source in sources], called, calling)
        annotations = Annotations.model_validate(study.annotations or {})
        return Request(
            study.uid,
            sources,
            rule.examination,
            rule.analyzers,
            problems,
            self.config.segments,
            annotations,
            exhaustive=self.config.studies.exhaustive,
        )

    def _write_report(self, result_id: int, attempt: int) -> str | None:
        """Returns why the result is held, if it is."""
        with self.store.reading() as session:
            result = session.get_one(Result, result_id)
            study, folder = result.study, self.store.folder
            if not _awaits(result, attempt):
                return None
            if study.is_retracted:
                return "an earlier result was retracted; release the study with `endonode reconcile`"
            try:
                patient = patient_of(study)
            except IdentityError as error:
                return f"{error}; release the study with `endonode reconcile`"
            findings = StudyFindings.model_validate_json((folder.of_result(result) / "findings.json").read_bytes())
            context = Context.of([source.header for source in self._request(study).sources], patient, findings)
            earlier = [earlier.uid for earlier in standing_results(study)]
            publish(
                folder,
                result,
                Report(findings, context, result.uid, datetime.now().astimezone(), result.version, earlier),
            )
            return None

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
                    result.progress = share

        return record


def first_deliveries(config: Config, result: Result) -> list[Delivery]:
    if result.study.is_upload:
        return []
    return [
        Delivery(
            destination=peer.name,
            state=DeliveryState.UNSIGNED if needs_signature(peer, result) else DeliveryState.PENDING,
        )
        for peer in config.destinations
    ]


def needs_signature(peer: Destination, result: Result) -> bool:
    """An unreviewed result never follows a signed one."""
    is_automated = not result.signed_by and not result.is_withdrawal
    return is_automated and (peer.hold_until_signed or last_signed(result.study) is not None)


def publish(folder: DataFolder, result: Result, report: Report) -> None:
    save_report(folder, result, report)
    write_durably(folder.of_result(result) / "sr.dcm", structured_report(report))


def _awaits(result: Result, attempt: int) -> bool:
    return result.state == ResultState.QUEUED and result.attempts == attempt


def _explain(error: Exception) -> str:
    if isinstance(error, EndonodeError):
        return str(error)
    return error.strerror if isinstance(error, OSError) and error.strerror else where_it_failed(error)
