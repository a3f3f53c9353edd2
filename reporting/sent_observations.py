"""The observations that earlier messages left at an EHR, so that the next can take back those that are gone."""

from collections.abc import Iterable
from dataclasses import dataclass

DELETED, WRONG = "D", "W"
"""The values of OBX-11 that take an observation back, in a new version and in a retraction."""


@dataclass(frozen=True)
class SentMessage:
    text: str
    is_acknowledged: bool


@dataclass(frozen=True)
class SentObservation:
    """OBX-2, OBX-3 and OBX-4 as they were written."""

    value_type: str
    identifier: str
    sub_id: str

    @property
    def key(self) -> tuple[str, str]:
        """What an EHR files it by."""
        return self.identifier.split("^")[0], self.sub_id


def observations_left_by(messages: Iterable[SentMessage]) -> list[SentObservation]:
    """A message without an answer may have added its observations, and cannot be trusted to have deleted any."""
    left: dict[tuple[str, str], SentObservation] = {}
    for message in messages:
        for fields in (segment.split("|") for segment in message.text.split("\r") if segment.startswith("OBX|")):
            observation = SentObservation(*fields[2:5])
            if fields[11] not in (DELETED, WRONG):
                left[observation.key] = observation
            elif message.is_acknowledged:
                left.pop(observation.key, None)
    return list(left.values())
