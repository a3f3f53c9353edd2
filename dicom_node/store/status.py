"""Where a study stands, and why, as read from its rows."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from dicom_node.store.tables import Delivery, DeliveryState, InstanceState, Result, ResultState, Study

State = Literal[
    "receiving",
    "refused",
    "queued",
    "analyzing",
    "held",
    "failed",
    "delivering",
    "parked",
    "unsigned",
    "outdated",
    "delivered",
    "analyzed",
    "retracted",
]
_NEEDS_ATTENTION: tuple[State, ...] = ("refused", "held", "failed", "parked", "outdated")
MAX_REFUSALS = 5


@dataclass(frozen=True)
class StudyStatus:
    state: State
    reason: str = ""
    is_refused_often: bool = False

    @property
    def needs_attention(self) -> bool:
        return self.state in _NEEDS_ATTENTION or self.is_refused_often


def status_of(study: Study, configured: Collection[str] | None = None) -> StudyStatus:
    """The study's status. `configured` names the destinations that the config still has."""
    if study.is_open:
        return StudyStatus("receiving", "waiting for the quiet period to pass with no transfer under way")
    if not study.results:
        refused = (row.detail for row in study.instances if row.state == InstanceState.REFUSED)
        return StudyStatus("refused", f"nothing was stored: {next(refused, '')}")
    result = study.results[-1]
    if result.state in (ResultState.HELD, ResultState.FAILED):
        return StudyStatus("held" if result.state == ResultState.HELD else "failed", result.detail)
    if result.state == ResultState.QUEUED:
        if result.progress is not None:
            return StudyStatus("analyzing", f"{result.progress:.0%} done")
        return StudyStatus(
            "queued", f"will be tried again: {result.detail}" if result.detail else "waiting for its turn"
        )
    deliveries = [delivery for version in study.results for delivery in version.deliveries]
    if parked := [delivery for delivery in deliveries if delivery.state == DeliveryState.PARKED]:
        return StudyStatus("parked", "; ".join(f"{delivery.destination}: {delivery.detail}" for delivery in parked))
    if pending := [delivery for delivery in deliveries if delivery.state == DeliveryState.PENDING]:
        why = "; ".join(f"{row.destination}: {_why_pending(row, configured)}" for row in pending)
        return StudyStatus("delivering", why, any(row.refusals >= MAX_REFUSALS for row in pending))
    if study.is_retracted:
        return StudyStatus("retracted", result.detail)
    if signing_of(study) == "outdated":
        return StudyStatus("outdated", "it changed after it was signed; nothing is sent until it is signed again")
    if waiting := [row.destination for row in result.deliveries if row.state == DeliveryState.UNSIGNED]:
        return StudyStatus("unsigned", f"waiting for a signature before it goes to {', '.join(waiting)}")
    if not result.deliveries:
        why = "no destination was configured" if study.origin.is_sent_unasked else "an upload is sent only on request"
        return StudyStatus("analyzed", result.detail or why)
    return StudyStatus("delivered", "to " + ", ".join(dict.fromkeys(row.destination for row in result.deliveries)))


def last_signed(study: Study) -> Result | None:
    """The newest signed version, unless it has been retracted."""
    last = next((result for result in reversed(study.results) if result.signed_by or result.is_retraction), None)
    return last if last and last.signed_by else None


def signing_of(study: Study) -> Literal["unsigned", "signed", "outdated"]:
    if (signed := last_signed(study)) is None:
        return "unsigned"
    return "signed" if signed is study.results[-1] and not study.is_open else "outdated"


def is_finished(study: Study) -> bool:
    """Whether nothing more is to be done.

    A retracted study usually awaits its right patient, and so is not finished.
    """
    return status_of(study).state in ("delivered", "analyzed")


def _why_pending(delivery: Delivery, configured: Collection[str] | None) -> str:
    if configured is not None and delivery.destination not in configured:
        return "the config no longer has this destination"
    if not delivery.failures:
        return "being sent" if delivery.started_at else "waiting behind earlier results"
    return f"{delivery.detail}; attempt {delivery.failures + 1} in {max(0, delivery.due_at - time.time()):.0f} s"
