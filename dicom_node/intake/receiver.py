"""The storage SCP. It answers Success only for an object that is synced and recorded."""

import socket
from contextlib import suppress
from typing import cast

from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pynetdicom import AE, _config, evt
from pynetdicom.events import Event
from pynetdicom.pdu_primitives import A_ASSOCIATE
from sqlalchemy.exc import SQLAlchemyError

from analyzers.errors import MediaError
from analyzers.media.character_sets import use_character_set
from analyzers.media.header import check_header_dimensions, check_identified, read_header, text_in
from analyzers.media.storage import IMAGE_CLASSES, TRANSFER_SYNTAXES
from dicom_node.config.settings import Config
from dicom_node.errors import ConfigError
from dicom_node.intake.arrivals import Arrival, record_object, record_refusal
from dicom_node.intake.negotiation import narrow_to_choice
from dicom_node.intake.spool import Spool, SpoolFile
from dicom_node.logs import log, where_it_failed
from dicom_node.net.dicom_socket import MAX_PDU, VERIFICATION, allow_long_uids, harden_socket
from dicom_node.net.tls import server_context
from dicom_node.store.database import Store
from dicom_node.store.folder import DISK_FULL
from reporting.context import LONGEST_UID, is_own_output
from reporting.kinds import SOP_CLASSES

SUCCESS, OUT_OF_RESOURCES, WRONG_CLASS, CANNOT_UNDERSTAND = 0x0000, 0xA700, 0xA900, 0xC000
_CALLING_UNKNOWN, _CALLED_UNKNOWN = 0x03, 0x07
_LONGEST_STORED_UID = 255
_IDENTIFYING = sorted(
    map(Tag, ("SOPClassUID", "SOPInstanceUID", "PatientName", "PatientID", "IssuerOfPatientID", "StudyInstanceUID"))
)


class Receiver:
    def __init__(self, config: Config, store: Store) -> None:
        self._config, self._store = config, store
        settings = config.dicom
        self.spool = Spool(store.folder, settings.max_object_gb * 1e9, config.storage.reserve_gb * 1e9)
        _config.LOG_HANDLER_LEVEL = "none"
        allow_long_uids()
        entity = AE(settings.ae_title)
        entity.maximum_pdu_size, entity.maximum_associations = MAX_PDU, settings.max_associations
        entity.network_timeout = settings.timeout_seconds
        entity.acse_timeout = min(30, settings.timeout_seconds)
        # A PACS that forwards whole studies must not fail on this node's own reports.
        for sop_class in {VERIFICATION, *IMAGE_CLASSES, *SOP_CLASSES.values()}:
            entity.add_supported_context(sop_class, list(TRANSFER_SYNTAXES))
        handlers: list[evt.EventHandlerType] = [
            (evt.EVT_CONN_OPEN, self._on_connect),
            (evt.EVT_REQUESTED, self._on_request),
            (evt.EVT_C_STORE, self._on_store),
            (evt.EVT_ABORTED, self._on_abort),
        ]
        try:
            server = entity.start_server(
                (settings.host, settings.port),
                block=False,
                ssl_context=server_context(settings.tls) if settings.tls else None,
                evt_handlers=handlers,
            )
        except OSError as error:
            raise ConfigError(
                f"cannot listen for DICOM on {settings.host}:{settings.port}: {error.strerror}"
            ) from error
        assert server is not None and server.socket is not None
        server.socket.listen(socket.SOMAXCONN)  # The default backlog of 5 stalls a burst of senders.
        self._server = server

    def stop_listening(self) -> None:
        self._server.shutdown()

    def is_busy(self) -> bool:
        return bool(self._server.active_associations)

    def _on_connect(self, event: Event) -> None:
        harden_socket(event)
        callers, address = self._config.dicom.callers, event.assoc.requestor.address
        if callers and not any(caller.may_call_from(address) for caller in callers):
            log.warning("Closed a connection from %s, which is no caller's address", address)
            if (wrapper := event.assoc.dul.socket) and wrapper.socket:
                wrapper.socket.shutdown(socket.SHUT_RDWR)

    def _on_request(self, event: Event) -> None:
        calling, called = _titles(event)
        callers, address = self._config.dicom.callers, event.assoc.requestor.address
        if called not in self._config.called_titles():
            reason, words = _CALLED_UNKNOWN, f"it called {called!r}, which is not this node's AE title"
        elif callers and not self._config.dicom.caller(calling, address):
            reason, words = _CALLING_UNKNOWN, "it is not among the allowed callers"
        else:
            narrow_to_choice(event.assoc.requestor.requested_contexts)
            return
        log.warning("Rejected %r at %s: %s", calling, address, words)
        event.assoc.acse.send_reject(0x01, 0x01, reason)
        event.assoc.kill()

    def _on_abort(self, event: Event) -> None:
        log.warning(
            "The association from %s was aborted: the sender gave up, fell silent or sent something that is not DICOM",
            event.assoc.requestor.address,
        )

    def _on_store(self, event: Event) -> Dataset:
        file, answer = self.spool.files.get(event.dataset_path), Dataset()
        try:
            status, reason = self._take(event, file) if file else (CANNOT_UNDERSTAND, "the request has no data set")
        except Exception as error:  # Whatever went wrong, the sender must keep its copy and try again.
            log.error("Could not record an object: %s", where_it_failed(error))
            status, reason = OUT_OF_RESOURCES, "the node could not record the object"
        answer.Status = status
        if status != SUCCESS:
            log.warning("Refused an object from %r: %s", _titles(event)[0], reason.partition(" (")[0])
            answer.ErrorComment = reason.encode("ascii", "replace").decode().replace("\\", "/")[:64]
        return answer

    def _take(self, event: Event, file: SpoolFile) -> tuple[int, str]:
        file.is_being_recorded = True
        file.finish()
        # A sender retries when it is told of scarce resources, which cannot help an object that is too large.
        status = OUT_OF_RESOURCES if file.refusal == DISK_FULL else CANNOT_UNDERSTAND
        calling, called = _titles(event)
        caller = self._config.dicom.caller(calling, event.assoc.requestor.address)
        issuer, character_set = (caller.issuer, caller.character_set) if caller else ("", "")
        refusal = file.refusal
        try:
            header = read_header(file.path)
        except MediaError as error:
            refusal = refusal or str(error)
            if (readable := _identifying_part(event, file)) is None:
                return status, refusal
            header = readable
        if is_own_output(use_character_set(header, character_set)):
            return SUCCESS, ""
        if text_in(header, "SOPClassUID") not in IMAGE_CLASSES:
            return WRONG_CLASS, "only pictures and video are analyzed"
        arrival = Arrival(header, calling, called, issuer, character_set)
        if max(len(arrival.uid), len(arrival.study_uid)) > _LONGEST_STORED_UID:
            return CANNOT_UNDERSTAND, f"a UID is past the limit of {_LONGEST_STORED_UID} characters"
        if refusal := refusal or _past_limits(header):
            with suppress(SQLAlchemyError):  # On a disk with no room at all, even this note fails.
                record_refusal(self._store, arrival, refusal)
            return status, refusal
        if len(arrival.uid) > LONGEST_UID:
            log.warning("%r sent a SOP Instance UID of more than 64 characters, which no report can cite", calling)
        try:
            record_object(self._store, arrival, file.path)
        except MediaError as error:
            return CANNOT_UNDERSTAND, str(error)
        return SUCCESS, ""


def _titles(event: Event) -> tuple[str, str]:
    request = cast(A_ASSOCIATE, event.assoc.requestor.primitive)
    return request.calling_ae_title.strip(), request.called_ae_title.strip()


def _identifying_part(event: Event, file: SpoolFile) -> Dataset | None:
    """The identifying attributes of a header that cannot be read whole, so that its study's result can say what it
    lacks.
    """
    if event.context.transfer_syntax.is_deflated:  # pydicom would inflate it without a limit.
        return None
    with suppress(Exception), file.path.open("rb") as stream:  # A malformed header can raise nearly anything.
        header = read_partial(stream, lambda tag, *_: tag > _IDENTIFYING[-1], specific_tags=list(_IDENTIFYING))
        check_identified(header)
        return header
    return None


def _past_limits(header: Dataset) -> str | None:
    try:
        check_header_dimensions(header)
    except MediaError as error:
        return str(error)
    return None
