"""Logging in and out."""

import math
import re
import secrets
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from dicom_node.admin import accounts
from dicom_node.console.interruptions import interrupted_review, resume_review
from dicom_node.console.pages import render
from dicom_node.console.visit import LOGIN_COOKIE, Posted, Visiting, form_token, read_form, text_of

router = APIRouter()
_FORM_COOKIE = "endonode-form"


@router.get("/login")
def login_page(request: Request) -> Response:
    return _page(request, 200, "", request.query_params.get("next", ""))


async def ask_to_log_in(request: Request, _: Exception) -> Response:
    if interrupted := await interrupted_review(request):
        return _page(
            request, 401, "Your login has expired, and nothing was signed. Your choices are kept.", *interrupted
        )
    is_page = request.method == "GET" and request.url.path != "/"
    return RedirectResponse(_login_address(request.url.path if is_page else ""), 303)


def _login_address(wanted: str) -> str:
    return f"/login?{urlencode({'next': wanted})}" if wanted else "/login"


async def _login_form(request: Request) -> FormData:
    return await read_form(request, _FORM_COOKIE)


@router.post("/login")
def log_in(request: Request, form: Annotated[FormData, Depends(_login_form)]) -> Response:
    address = request.client.host if request.client else ""
    store, wanted, review = request.app.state.site.store, request.query_params.get("next", ""), text_of(form, "review")
    try:
        token = accounts.log_in(store, text_of(form, "name"), str(form.get("password")), address)
    except accounts.ThrottledError as error:
        return _page(request, 429, str(error), wanted, review)
    if token is None:
        return _page(request, 401, "The name or the password is wrong.", wanted, review)
    if user := accounts.user_of(store, token, math.inf, is_activity=False):
        resume_review(store, user, wanted, review)
    response = RedirectResponse(wanted if re.fullmatch(r"(/[a-z0-9]+)+", wanted) else "/", 303)
    return _with_cookie(request, response, LOGIN_COOKIE, token)


@router.post("/logout")
def log_out(visit: Visiting, _: Posted) -> Response:
    accounts.log_out(visit.store, visit.request.cookies[LOGIN_COOKIE])
    visit.record("logout")
    response = RedirectResponse("/login", 303)
    response.delete_cookie(LOGIN_COOKIE)
    return response


def _page(request: Request, status: int, fault: str, wanted: str, review: str = "") -> Response:
    cookie = request.cookies.get(_FORM_COOKIE) or secrets.token_urlsafe()
    page = render(
        request,
        "login.html",
        status,
        fault=fault,
        token=form_token(cookie),
        action=_login_address(wanted),
        review=review,
    )
    return _with_cookie(request, page, _FORM_COOKIE, cookie)


def _with_cookie(request: Request, response: Response, name: str, value: str) -> Response:
    response.set_cookie(name, value, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response
