"""Who is asking, whether they may, and whether a form really came from one of these pages."""

import hashlib
import hmac
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from sqlalchemy.orm import Session
from starlette.datastructures import FormData

from dicom_node.admin.accounts import user_of
from dicom_node.config.settings import Config, Console
from dicom_node.store.database import Store
from dicom_node.store.tables import AuditEntry, Study, User
from dicom_node.store.user_roles import UserRole

LOGIN_COOKIE = "endonode"
_LARGEST_FORM = 1_000_000
_ROLES_FOR = {
    "sign": {UserRole.CLINICIAN},
    "operate": {UserRole.CLINICIAN, UserRole.ADMIN},
    "audit": {UserRole.ADMIN},
}


class NotLoggedInError(Exception):
    pass


@dataclass(frozen=True)
class Site:
    config: Config
    console: Console
    store: Store


@dataclass(frozen=True)
class Visit(Site):
    user: User
    request: Request

    def may(self, action: str) -> bool:
        return self.user.role in _ROLES_FOR[action]

    def require(self, action: str) -> None:
        if not self.may(action):
            raise HTTPException(403, f"This needs the role {' or '.join(sorted(_ROLES_FOR[action]))}.")

    def record(self, action: str, detail: str = "", study_id: int | None = None) -> None:
        with self.store.writing() as session:
            session.add(AuditEntry(study_id=study_id, actor=self.user.name, action=action, detail=detail))


def visit_of(request: Request) -> Visit:
    site: Site = request.app.state.site
    token, is_poll = request.cookies.get(LOGIN_COOKIE, ""), request.url.path.endswith("/state")
    if (user := user_of(site.store, token, 60 * site.console.idle_minutes, is_activity=not is_poll)) is None:
        raise NotLoggedInError
    request.state.visit = visit = Visit(site.config, site.console, site.store, user, request)
    return visit


Visiting = Annotated[Visit, Depends(visit_of)]


def form_token(cookie: str) -> str:
    """The token that a form must carry.

    Another site can make a browser send the cookie, but cannot read it to derive this.
    """
    return hashlib.sha256(f"form {cookie}".encode()).hexdigest()


async def read_form(request: Request, cookie_name: str, largest: float = _LARGEST_FORM) -> FormData:
    if not 0 < int(request.headers.get("content-length", 0)) <= largest or "transfer-encoding" in request.headers:
        raise HTTPException(413, f"The form is empty, or past the limit of {largest / 1e6:,.0f} MB.")
    form, cookie = await request.form(max_fields=5000), request.cookies.get(cookie_name)
    is_ours = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (is_ours and cookie and hmac.compare_digest(str(form.get("token")).encode(), form_token(cookie).encode())):
        await form.close()
        raise HTTPException(403, "The form has expired or came from another site. Reload the page and try again.")
    return form


async def _posted(visit: Visiting) -> AsyncIterator[FormData]:
    form = await read_form(visit.request, LOGIN_COOKIE)
    yield form
    await form.close()


Posted = Annotated[FormData, Depends(_posted)]


def text_of(form: Mapping[str, Any], name: str) -> str:
    return value.strip() if isinstance(value := form.get(name), str) else ""


def study_numbered(session: Session, number: int) -> Study:
    if (study := session.get(Study, number) if 0 < number < 2**31 else None) is None:
        raise HTTPException(404, "There is no such study.")
    return study
