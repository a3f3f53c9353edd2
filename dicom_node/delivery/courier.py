"""One attempt at one delivery, and what its outcome means for the next."""

import time
from dataclasses import dataclass

from analyzers.errors import EndonodeError
from dicom_node.config.settings import Config, Destination
from dicom_node.delivery.destination import sender_for
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.delivery.queue import has_been_overtaken
from dicom_node.delivery.succession import keep_valid_result_last, parcel_of
from dicom_node.logs import log, where_it_failed
from dicom_node.store.database import Store
from dicom_node.store.folder import DISK_FULL, is_disk_full
from dicom_node.store.status import MAX_REFUSALS
from dicom_node.store.tables import Delivery, DeliveryState


@dataclass(frozen=True)
class Courier:
    config: Config
    store: Store

    def deliver(self, delivery_id: int, attempt: int) -> None:
        with self.store.writing() as session:
            delivery = session.get_one(Delivery, delivery_id)
            peer = self._peer(delivery)
            if peer is None or delivery.state != DeliveryState.PENDING or delivery.attempts != attempt:
                return
            delivery.was_offered |= delivery.started_at is not None  # A crash cut the last try short.
            delivery.was_tried, delivery.started_at = True, time.time()
            parcel = parcel_of(self.store.folder, delivery)
        try:
            outcome = sender_for(peer).send(self.config, peer, parcel)
        except EndonodeError as error:
            outcome = Outcome(Kind.REJECTED, str(error))
        except Exception as error:
            failure = Outcome(Kind.REFUSED, f"the node failed: {where_it_failed(error)}")
            outcome = Outcome(Kind.UNAVAILABLE, DISK_FULL) if is_disk_full(error) else failure
        self.record(delivery_id, attempt, outcome)

    def fail(self, delivery_id: int, attempt: int, reason: str) -> None:
        self.record(delivery_id, attempt, Outcome(Kind.UNAVAILABLE, reason, was_offered=True))

    def record(self, delivery_id: int, attempt: int, outcome: Outcome) -> None:
        with self.store.writing() as session:
            delivery = session.get_one(Delivery, delivery_id)
            if delivery.attempts != attempt:
                return
            delivery.attempts, delivery.detail, delivery.started_at = attempt + 1, str(outcome), None
            delivery.was_offered |= outcome.was_offered
            if outcome.kind == Kind.DELIVERED:
                delivery.state, delivery.delivered_at = DeliveryState.DELIVERED, time.time()
                keep_valid_result_last(delivery)
            elif delivery.state == DeliveryState.PENDING and (peer := self._peer(delivery)):
                _put_off(delivery, peer, outcome)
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


def _put_off(delivery: Delivery, peer: Destination, outcome: Outcome) -> None:
    delivery.due_at = time.time() + min(peer.max_retry_seconds, 2 ** min(delivery.failures, 20))
    delivery.failures += 1
    delivery.found_destination_down = outcome.kind == Kind.UNAVAILABLE and not outcome.was_offered
    delivery.refusals += not delivery.found_destination_down
    is_refused_often = delivery.refusals >= MAX_REFUSALS
    delivery.steps_aside = is_refused_often and outcome.was_offered and has_been_overtaken(delivery)
    # A destination that refuses every result may have an outage, which must clear with no command.
    may_be_outage = outcome.was_offered and not delivery.steps_aside
    if outcome.kind == Kind.REJECTED or (outcome.kind == Kind.REFUSED and is_refused_often and not may_be_outage):
        delivery.state = DeliveryState.PARKED
