"""What the courier asks of every kind of destination."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Protocol, cast

from dicom_node.config.settings import Config, Destination
from dicom_node.delivery.outcome import Outcome
from dicom_node.studies.documents import Documents


@dataclass(frozen=True)
class EarlierVersion:
    documents: Documents
    is_acknowledged: bool


@dataclass(frozen=True)
class Parcel:
    """One version of a result, on its way to one destination."""

    documents: Documents
    earlier: list[EarlierVersion]
    """The versions that this destination may hold under the same patient and order, oldest first."""
    corrects_a_signed_version: bool
    edition: int


class Sender(Protocol):
    """The module of this package that is named as the destination's `kind`."""

    def send(self, config: Config, peer: Any, parcel: Parcel) -> Outcome: ...

    def probe(self, config: Config, peer: Any) -> Outcome:
        """Test the connection without sending a result."""


def sender_for(peer: Destination) -> Sender:
    return cast(Sender, import_module(f"{__package__}.{peer.kind}"))
