"""A signer's form outlasts a refusal and an expired login. What it held is kept, and never signed unasked."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData

from dicom_node.console.decisions import choices_in
from dicom_node.console.visit import LOGIN_COOKIE, Visiting, read_form, text_of
from dicom_node.store.database import Store
from dicom_node.store.tables import Study, User
from dicom_node.studies.choices import keep_choices


def keep_form(store: Store, user: User, number: int, form: Mapping[str, Any]) -> None:
    """Keep the form's choices, if it is this user's review of that study."""
    with store.reading() as session:
        if text_of(form, "signer") != user.name or (study := session.get(Study, number)) is None:
            return
        choices = choices_in(form, store.folder, study)
    with store.writing() as session:
        keep_choices(session.get_one(Study, number), user, choices)


async def review_form(visit: Visiting, number: int) -> FormData:
    """The posted review. One from before a login in another tab is refused like any stale form, but kept."""
    try:
        return await read_form(visit.request, LOGIN_COOKIE)
    except HTTPException as refusal:
        if not _is_own_page(visit.request, refusal) or not visit.may("sign"):
            raise
    await run_in_threadpool(keep_form, visit.store, visit.user, number, await visit.request.form())
    raise HTTPException(403, "The form is from an earlier login. Your choices were kept: open the study to sign.")


async def interrupted_review(request: Request) -> tuple[str, str] | None:
    """The study's address and the form as one text, if a review was posted without a valid login."""
    if request.method != "POST" or not (posted := re.fullmatch(r"(/studies/\d+)/(sign|recompute)", request.url.path)):
        return None
    try:
        await read_form(request, LOGIN_COOKIE)
    except HTTPException as refusal:
        if not _is_own_page(request, refusal):
            return None
    fields = [(name, value) for name, value in (await request.form()).items() if name != "token"]
    return posted[1], urlencode(fields)


def resume_review(store: Store, user: User, address: str, review: str) -> None:
    if review and (study := re.fullmatch(r"/studies/(\d{1,9})", address)):
        with suppress(HTTPException):  # The study's page says why there is nothing to sign.
            keep_form(store, user, int(study[1]), dict(parse_qsl(review)))


def _is_own_page(request: Request, refusal: HTTPException) -> bool:
    """Whether only the token is wrong, and the browser vouches that the form came from this site."""
    return refusal.status_code == 403 and request.headers.get("sec-fetch-site") == "same-origin"
