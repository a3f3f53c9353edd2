"""One attempt at one delivery, and what its outcome means for the next."""

import time
from dataclasses import dataclass

from analyzers.errors import EndonodeError
from dicom_node.config import Config, Destination, Ehr
from dicom_node.delivery import ehr, pacs
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.documents import Documents
from dicom_node.logs import log, where_it_failed
from dicom_node.store.database import Store
from dicom_node.store.tables import Delivery, DeliveryState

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
            documents = Documents(self.store.folder, result)
            corrects = bool(result.signed_by) and _may_hold_a_signed_version(delivery)
        try:
            outcome = self._send(peer, documents, corrects)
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

    def _send(self, peer: Destination, documents: Documents, corrects: bool) -> Outcome:
        if isinstance(peer, Ehr):
            return ehr.send_message(peer, documents.oru(peer, corrects=corrects).read_bytes())
        return pacs.store_objects(peer, self.config.dicom.ae_title, documents.dicom)


def _may_hold_a_signed_version(delivery: Delivery) -> bool:
    earlier = (result for result in delivery.result.study.results if result.version < delivery.result.version)
    sent = (row for result in earlier if result.signed_by for row in result.deliveries)
    return any(row.was_tried and row.destination == delivery.destination for row in sent)
