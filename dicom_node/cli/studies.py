"""Commands that show or act on the studies of a node, whether it is running or not."""

import getpass
import json
from collections.abc import Callable
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.cli import identity
from dicom_node.cli.annotations import Segments, SmallBowel, stated_annotations
from dicom_node.cli.terminal import DEFAULT_CONFIG, ConfigFile, open_store, say, show_table
from dicom_node.errors import OperationError

if TYPE_CHECKING:
    from dicom_node.store.database import Store
    from dicom_node.store.tables import Study

_STUDY_HELP = "The study's number in `status`, or its Study Instance UID."
StudyReference = Annotated[str, typer.Argument(metavar="STUDY", help=_STUDY_HELP)]
Reason = Annotated[str, typer.Option(help="Goes into the audit trail.")]
Actor = Annotated[str, typer.Option("--by", help="Who decided, if not the logged-in user.")]


def status(
    study: Annotated[str | None, typer.Argument(help=f"Show one in full. {_STUDY_HELP}")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    attention: Annotated[bool, typer.Option("--attention", help="Only those that wait for an operator.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The newest this many.")] = 100,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Show each study, its state, and why it is waiting or has failed."""
    from dicom_node.store.lookup import find_study, newest_studies
    from dicom_node.store.status import status_of

    settings, store = open_store(config)
    names = [peer.name for peer in settings.destinations]
    with store.reading() as session:
        found = [find_study(session, study)] if study else newest_studies(session, needing_attention=attention)
        statuses = ((row, status_of(row, names)) for row in found)
        shown = list(islice((pair for pair in statuses if not attention or pair[1].needs_attention), limit + 1))
        rows = [
            {
                "number": row.id,
                "received": _when(row.last_received_at),
                "accession_number": row.accession_number,
                "state": status.state,
                "reason": status.reason,
                "study_instance_uid": row.uid,
            }
            for row, status in shown[:limit]
        ]
        if as_json:
            typer.echo(json.dumps(rows, indent=2))
        elif not rows:
            say("No study needs attention." if attention else "No study has arrived.")
        else:
            show_table(["No.", "Received", "Accession", "State", "Why", "Study UID"], [[*row.values()] for row in rows])
            if len(shown) > limit:
                say(f"These are the newest {limit}; --limit shows more.")
            if study:
                _show_history(store, shown[0][0])


def retry(
    study: Annotated[str | None, typer.Argument(help=_STUDY_HELP)] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    every_study: Annotated[bool, typer.Option("--all", help="Every study that is parked, failed or waiting.")] = False,
) -> None:
    """Try a failed analysis or a parked delivery again."""
    from dicom_node.studies import operations

    if every_study == (study is not None):
        raise OperationError("name one study, or give --all")
    store = open_store(config)[1]
    if study is not None:
        _act(store, study, "retry", operations.retry)
        return
    with store.writing() as session:
        lines = [_audited(row, "retry", operations.retry(row)) for row in operations.stuck_studies(session)]
    for line in lines or ["Nothing is parked, failed or waiting."]:
        say(line)


def reanalyze(
    study: StudyReference, config: ConfigFile = DEFAULT_CONFIG, segments: Segments = None, small_bowel: SmallBowel = ""
) -> None:
    """Analyze a study with today's models, and send the result as a new version."""
    from dicom_node.studies import operations

    settings, store = open_store(config)
    annotations = stated_annotations(settings, segments, small_bowel)
    _act(store, study, "reanalyze", lambda row: operations.reanalyze(row, annotations))


def resend(
    study: StudyReference,
    config: ConfigFile = DEFAULT_CONFIG,
    to: Annotated[str | None, typer.Option(metavar="NAME", help="One destination in place of all.")] = None,
) -> None:
    """Send the newest result again, unchanged."""
    from dicom_node.studies import operations

    settings, store = open_store(config)
    if not (peers := [peer for peer in settings.destinations if to in (None, peer.name)]):
        raise OperationError(f"the config has no destination {to or ''}".strip())
    _act(store, study, "resend", lambda row: operations.resend(row, peers))


def reconcile(
    study: StudyReference,
    patient_id: identity.PatientId,
    reason: Reason,
    config: ConfigFile = DEFAULT_CONFIG,
    issuer: identity.Issuer = "",
    patient_name: identity.Name = "",
    birth_date: identity.BirthDate = "",
    sex: identity.Sex = "",
    accession: identity.Accession = "",
    admission_id: identity.AdmissionId = "",
    placer: identity.Placer = "",
    filler: identity.Filler = "",
    referrer: identity.Referrer = "",
    study_date: identity.StudyDate = "",
    all_objects: Annotated[
        bool, typer.Option("--all-objects", help="Keep objects of another patient or order.")
    ] = False,
    replace_known: Annotated[
        bool, typer.Option("--replace-known", help="Although this ID went out with another name or birth date.")
    ] = False,
    actor: Actor = "",
) -> None:
    """Release a study that is held for its identity, by stating whose it is."""
    from dicom_node.studies import reconciliation
    from dicom_node.studies.stated import stated_order, stated_patient

    stated = reconciliation.Statement(
        stated_patient(patient_id, issuer, patient_name, birth_date, sex),
        stated_order(accession, admission_id, placer, filler, study_date, referrer),
    )
    if not stated.patient.id or not reason.strip():
        raise OperationError("--patient-id and --reason cannot be empty")
    store = open_store(config)[1]

    def action(row: "Study") -> str:
        done = reconciliation.reconcile(store.folder, row, stated, all_objects=all_objects, replace_known=replace_known)
        return f"{done}; reason: {reason}"

    _act(store, study, "reconcile", action, actor)


def split(
    study: StudyReference,
    reason: Reason,
    config: ConfigFile = DEFAULT_CONFIG,
    patient_id: identity.PatientId = "",
    issuer: identity.Issuer = "",
    patient_name: identity.Name = "",
    birth_date: identity.BirthDate = "",
    accession: identity.Accession = "",
    admission_id: identity.AdmissionId = "",
    placer: identity.Placer = "",
    filler: identity.Filler = "",
    study_date: identity.StudyDate = "",
    study_uid: Annotated[str, typer.Option(help="The new study's UID, if the PACS has already given it one.")] = "",
    actor: Actor = "",
) -> None:
    """Give a second patient or visit under one Study UID its own result. The identity options choose its objects."""
    from dicom_node.studies import reconciliation
    from dicom_node.studies.stated import stated_order, stated_patient, stated_uid

    chosen = reconciliation.Statement(
        stated_patient(patient_id, issuer, patient_name, birth_date),
        stated_order(accession, admission_id, placer, filler, study_date),
    )
    if not reason.strip():
        raise OperationError("--reason cannot be empty")
    settings, store = open_store(config)

    def action(row: "Study") -> str:
        return f"{reconciliation.split(settings, row, chosen, stated_uid(study_uid), _who(actor))}; reason: {reason}"

    _act(store, study, "split", action, actor)


def retract(
    study: StudyReference,
    reason: Annotated[str, typer.Option(help="Goes to every destination, so name no patient in it.")],
    config: ConfigFile = DEFAULT_CONFIG,
    actor: Actor = "",
) -> None:
    """Retract a result that was sent, with a superseding SR and a correcting ORU."""
    from dicom_node.studies import operations

    if not reason.strip():
        raise OperationError("--reason cannot be empty")
    store = open_store(config)[1]
    _act(store, study, "retract", lambda row: operations.retract(store.folder, row, reason), actor)


def _act(store: "Store", reference: str, name: str, action: Callable[["Study"], str], actor: str = "") -> None:
    from dicom_node.store.lookup import find_study

    with store.writing() as session:
        study = find_study(session, reference)
        line = _audited(study, name, action(study), actor)
    say(line)


def _audited(study: "Study", name: str, done: str, actor: str = "") -> str:
    from dicom_node.store.tables import AuditEntry

    study.audit.append(AuditEntry(actor=_who(actor), action=name, detail=done))
    return f"Study {study.id}: {done}"


def _who(actor: str) -> str:
    return f"{actor} (as {getpass.getuser()})" if actor else getpass.getuser()


def _show_history(store: "Store", study: "Study") -> None:
    from collections import Counter

    from dicom_node.studies.identity import order_claimed_by

    claims = Counter(
        (
            row.state,
            row.calling_ae,
            *(row.patient[field] for field in ("id", "issuer", "name", "birth_date")),
            str(order_claimed_by(store.folder, row)),
            row.detail,
        )
        for row in study.instances
    )
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("Objects", "State", "From", "Patient ID", "Issuer", "Name", "Born", "Order", "Detail"): [
            (count, *claim) for claim, count in claims.items()
        ],
        ("Version", "Created", "State", "Patient ID", "Detail", "Folder"): [
            (row.version, _when(row.created_at), row.state, row.patient_id, row.detail, store.folder.of_result(row))
            for row in study.results
        ],
        ("Version", "Destination", "State", "Attempts", "Last answer"): [
            (result.version, row.destination, row.state, row.attempts, row.detail)
            for result in study.results
            for row in result.deliveries
        ],
        ("When", "Who", "Action", "Detail"): [
            (_when(row.at), row.actor, row.action, row.detail) for row in study.audit
        ],
    }
    for titles, rows in tables.items():
        if rows:
            say()
            show_table(titles, rows)


def _when(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S}"
