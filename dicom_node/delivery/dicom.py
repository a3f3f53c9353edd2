"""The PACS as a destination: C-STORE and C-ECHO."""

import io
from collections.abc import Sequence
from dataclasses import replace

from pydicom import dcmread, uid
from pynetdicom import build_context
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext

from dicom_node.config.settings import Config, Pacs
from dicom_node.delivery.association import NoAssociationError, associate, outcome_of, store
from dicom_node.delivery.destination import Parcel
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.net.dicom_socket import VERIFICATION
from reporting.kinds import SOP_CLASSES, ObjectKind

UNCOMPRESSED = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]


def send(config: Config, peer: Pacs, parcel: Parcel) -> Outcome:
    """Send all of the result's objects. A repeat sends the same ones, which a PACS that has them ignores."""
    try:
        with associate(peer, config.dicom.ae_title, _contexts(peer)) as association:
            return _store_all(association, peer, parcel)
    except NoAssociationError as error:
        return error.outcome


def probe(config: Config, peer: Pacs) -> Outcome:
    try:
        with associate(peer, config.dicom.ae_title, [build_context(VERIFICATION), *_contexts(peer)]) as association:
            return _echo(association, peer)
    except NoAssociationError as error:
        return error.outcome


def _store_all(association: Association, peer: Pacs, parcel: Parcel) -> Outcome:
    outcome, declined = Outcome(Kind.DELIVERED, "this version has none of the chosen objects"), []
    for kind in peer.objects or SOP_CLASSES:
        if SOP_CLASSES[kind] not in _accepted(association) and not _is_required(kind, peer):
            declined.append(kind)
        elif content := parcel.documents.dicom(kind):
            answer = replace(store(association, dcmread(io.BytesIO(content))), was_offered=True)
            if answer.kind == Kind.DELIVERED:
                outcome = answer
            elif answer.kind == Kind.UNAVAILABLE or _is_required(kind, peer):
                return answer if kind == "sr" else replace(answer, summary=f"{kind}: {answer.summary}")
            else:
                declined.append(kind)
    return replace(outcome, summary=outcome.summary + _without(declined))


def _echo(association: Association, peer: Pacs) -> Outcome:
    accepted = _accepted(association)
    declined = [kind for kind in peer.objects or SOP_CLASSES if SOP_CLASSES[kind] not in accepted]
    if lacking := [SOP_CLASSES[kind].name.removesuffix(" Storage") for kind in declined if _is_required(kind, peer)]:
        return Outcome(Kind.REJECTED, f"it does not accept {', '.join(lacking)}")
    if VERIFICATION in accepted and (answer := outcome_of(association.send_c_echo())).kind != Kind.DELIVERED:
        return answer
    return Outcome(Kind.DELIVERED, f"it accepts the results{_without(declined)}")


def _contexts(peer: Pacs) -> list[PresentationContext]:
    return [build_context(SOP_CLASSES[kind], list(UNCOMPRESSED)) for kind in peer.objects or SOP_CLASSES]


def _accepted(association: Association) -> set[uid.UID | None]:
    return {context.abstract_syntax for context in association.accepted_contexts}


def _is_required(kind: ObjectKind, peer: Pacs) -> bool:
    return kind == "sr" or peer.objects is not None


def _without(declined: Sequence[ObjectKind]) -> str:
    return f", without {', '.join(declined)}, which it does not take" if declined else ""
