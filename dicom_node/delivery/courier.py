"""One attempt at one delivery, and what its outcome means for the next."""

import hashlib
import time
from dataclasses import dataclass
from pathlib import Path

from analyzers.errors import EndonodeError
from dicom_node.config import Config, Destination, Ehr
from dicom_node.delivery import ehr, pacs
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.logs import log, where_it_failed
from dicom_node.store.database import Store
from dicom_node.store.folder import write_durably
from dicom_node.store.tables import Delivery, DeliveryState, Result
from dicom_node.store.versions import load_report
from reporting.oru import observation_result
from reporting.oru_settings import OruSettings

MAX_REFUSALS = 5


@dataclass(frozen=True)
class Courier:
    config: Config
    store: Store

    def deliver(self, delivery_id: int, attempt: int) -> None:
        with self.store.writing() as session:
            delivery = session.get_one(Delivery, delivery_id)
            result, peer = delivery.result, self._peer(delivery)
            if peer is None or delivery.state != DeliveryState.PENDING or delivery.attempts != attempt:
                return
            delivery.was_tried = True
        try:
            outcome = self._send(peer, result)
        except EndonodeError as error:
            outcome = Outcome(Kind.REJECTED, str(error))
        except Exception as error:
            outcome = Outcome(Kind.REFUSED, f"the node failed: {where_it_failed(error)}")
        self.record(delivery_id, attempt, outcome)

    def fail(self, delivery_id: int, attempt: int, reason: str) -> None:
        self.record(delivery_id, attempt, Outcome(Kind.UNAVAILABLE, reason))

    def record(self, delivery_id: int, attempt: int, outcome: Outcome) -> None:
        with self.store.writing() as session:
            delivery = session.get_one(Delivery, delivery_id)
            if delivery.attempts != attempt:
                return
            delivery.attempts, delivery.detail = attempt + 1, str(outcome)
            if outcome.kind == Kind.DELIVERED:
                delivery.state, delivery.delivered_at = DeliveryState.DELIVERED, time.time()
            elif delivery.state == DeliveryState.PENDING and (peer := self._peer(delivery)):
                delivery.due_at = time.time() + min(peer.max_retry_seconds, 2 ** min(delivery.failures, 20))
                delivery.failures += 1
                delivery.refusals += outcome.kind == Kind.REFUSED
                if outcome.kind == Kind.REJECTED or delivery.refusals >= MAX_REFUSALS:
                    delivery.state = DeliveryState.PARKED
            tell = log.info if outcome.kind == Kind.DELIVERED else log.warning
            tell(
                "Study %d to %s: %s, %s",
                delivery.result.study_id,
                delivery.destination,
                delivery.state,
                outcome.summary,
            )

    def _peer(self, delivery: Delivery) -> Destination | None:
        return next((peer for peer in self.config.destinations if peer.name == delivery.destination), None)

    def _send(self, peer: Destination, result: Result) -> Outcome:
        if isinstance(peer, Ehr):
            return ehr.send_message(peer, self._message_file(peer, result).read_bytes())
        return pacs.store_report(peer, self.config.dicom.ae_title, self.store.folder.of_result(result) / "sr.dcm")

    def _message_file(self, peer: Ehr, result: Result) -> Path:
        """Written once, so that a resend is identical even after an upgrade, unless the operator mends a setting."""
        settings = hashlib.sha256(peer.model_dump_json(include=set(OruSettings.model_fields)).encode()).hexdigest()[:8]
        path = self.store.folder.of_result(result) / f"oru-{peer.name}-{settings}.hl7"
        if not path.exists():
            write_durably(path, observation_result(load_report(self.store.folder, result), peer, peer.name))
        return path
