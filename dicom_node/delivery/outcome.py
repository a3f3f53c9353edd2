"""How one attempt to send ended."""

from dataclasses import dataclass
from enum import Enum


class Kind(Enum):
    DELIVERED = "delivered"
    UNAVAILABLE = "unavailable"
    """The destination is down, busy or silent, and is tried until it is back."""
    REFUSED = "refused"
    """A refusal that may pass. It parks after a few tries, unless the destination takes nothing else either."""
    REJECTED = "rejected"
    """A refusal for good, which parks at once."""


@dataclass(frozen=True)
class Outcome:
    kind: Kind
    summary: str
    peer_comment: str = ""
    """The peer's own words. They may name the patient, and so stay out of logs."""
    was_offered: bool = False
    """The result itself reached the peer, so the fault may lie with this result alone."""

    def __str__(self) -> str:
        return f"{self.summary}: {self.peer_comment}" if self.peer_comment else self.summary
