"""The routes, and what holds for all of them."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException

from analyzers.errors import EndonodeError
from dicom_node.admin.monitoring import monitoring_routes
from dicom_node.config.settings import Config, Console
from dicom_node.console import actions, deliveries, login, oversight, study, uploads, worklist
from dicom_node.console.pages import render
from dicom_node.console.visit import NotLoggedInError, Site, visit_of
from dicom_node.logs import log, where_it_failed
from dicom_node.store.database import Store

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(config: Config, console: Console, store: Store, *, with_pages: bool) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = Site(config, console, store)
    app.include_router(monitoring_routes(config, store))
    if not with_pages:
        app.get("/")(lambda: PlainTextResponse("On this address, the console needs [console.tls].", 403))
        return app
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app.include_router(login.router)
    for part in (worklist, study, actions, deliveries, uploads, oversight):
        app.include_router(part.router, dependencies=[Depends(visit_of)])  # So that no route can forget the login.
    app.middleware("http")(_guarded)
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explained)
    app.add_exception_handler(NotLoggedInError, login.ask_to_log_in)
    return app


async def _guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        response = await answer(request)
    except Exception as error:
        response = _explained(request, error)
    response.headers.update(_HEADERS)
    return response


def _explained(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            status, message = error.status_code, error.detail
        case RequestValidationError():
            status, message = 400, "This address is not valid."
        case EndonodeError():
            status, message = 400, str(error)
        case DBAPIError():
            status, message = 503, "The database cannot be reached. Nothing was changed."
        case _:
            log.error("A page failed: %s", where_it_failed(error))
            status, message = 500, "The node failed to do this. Its log says where."
    return render(request, "error.html", status, message=message[:1].upper() + message[1:])
