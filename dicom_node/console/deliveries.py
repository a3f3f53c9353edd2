"""Each destination's health, and what was sent to it."""

from typing import Any

from fastapi import APIRouter, Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session, joinedload

from dicom_node.console.pages import PageNumber, page_of, render
from dicom_node.console.visit import Posted, Visit, Visiting
from dicom_node.delivery.destination import sender_for
from dicom_node.delivery.outcome import Kind, Outcome
from dicom_node.store.tables import Delivery, DeliveryState, Result

router = APIRouter(prefix="/deliveries")


@router.get("")
def deliveries(visit: Visiting, state: DeliveryState | None = None, page: PageNumber = 1) -> Response:
    return _page(visit, state, page, {})


@router.post("")
def test_connections(visit: Visiting, _: Posted) -> Response:
    visit.require("operate")
    return _page(
        visit, None, 1, {peer.name: sender_for(peer).probe(visit.config, peer) for peer in visit.config.destinations}
    )


def _page(visit: Visit, state: DeliveryState | None, page: int, tested: dict[str, Outcome]) -> Response:
    query = select(Delivery).options(joinedload(Delivery.result).joinedload(Result.study)).order_by(Delivery.id.desc())
    with visit.store.reading() as session:
        rows, has_more = page_of(session, query.where(Delivery.state == state) if state else query, page)
        peers = [(peer, _health(session, peer.name, tested.get(peer.name))) for peer in visit.config.destinations]
    visit.record("view deliveries")
    return render(visit.request, "deliveries.html", rows=rows, peers=peers, page=page, has_more=has_more, state=state)


def _health(session: Session, name: str, tested: Outcome | None) -> dict[str, Any]:
    def of(state: DeliveryState) -> tuple[Any, ...]:
        return Delivery.destination == name, Delivery.state == state

    pending, parked = (
        session.scalar(select(func.count()).where(*of(state)))
        for state in (DeliveryState.PENDING, DeliveryState.PARKED)
    )
    failing = select(Delivery).where(*of(DeliveryState.PENDING), Delivery.failures > 0)
    first = session.scalar(failing.order_by(Delivery.id).limit(1))
    last = session.scalar(select(Delivery).where(*of(DeliveryState.DELIVERED)).order_by(Delivery.id.desc()).limit(1))
    if tested:
        state, detail = "reachable" if tested.kind == Kind.DELIVERED else "failing", str(tested)
    elif first:
        state, detail = "failing", first.detail
    else:
        state, detail = "parked" if parked else "working" if last else "unused", ""
    return {"state": state, "detail": detail, "pending": pending, "parked": parked, "last": last and last.delivered_at}
