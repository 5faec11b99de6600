"""The review page's routes.

GET  /join, POST /join       exchange a link's secret for a cookie
GET  /, /adjudicate, /lead   the pages; the last two are the lead's
POST /<task>/<action>        resume, answer, skip, undo or leave, for the task `review` or `adjudicate`
GET  /photos/<ticket>        the photo of a case that the caller holds
"""

import asyncio
import hashlib
import logging
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from reviewdesk.desk.dispatcher import Dispatcher
from reviewdesk.desk.links import SESSION_SECONDS, Person
from reviewdesk.desk.photo_rendering import render_photo
from reviewdesk.desk.protection import Protection
from reviewdesk.desk.state import Task
from reviewdesk.errors import Refused, ReviewdeskError
from reviewdesk.names import CANNOT_JUDGE
from reviewdesk.templates import environment_for

MAX_BODY_BYTES = 16_384
PHOTO_THREADS = 16  # their own, so that slow storage cannot hold up the other requests

log = logging.getLogger(__name__)

templates = environment_for("reviewdesk.desk")


class _JoinRequest(BaseModel):
    secret: str


class _CaseRequest(BaseModel):
    ticket: str


class _AnswerRequest(_CaseRequest):
    label: str | None  # None is "Cannot judge"


def create_app(dispatcher: Dispatcher) -> ASGIApp:
    site = _Site(dispatcher)
    routes = [
        Route("/join", site.join_page),
        Route("/join", site.join, methods=["POST"]),
        Route("/", site.review_page),
        Route("/adjudicate", site.adjudication_page),
        Route("/lead", site.lead_page),
        Route("/photos/{ticket}", site.photo),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        Route("/{task}/{action}", site.act, methods=["POST"]),
    ]
    faults = dict.fromkeys(
        [HTTPException, ValidationError, ReviewdeskError, OSError, MemoryError, sqlite3.Error], _fault
    )
    app = Starlette(routes=routes, exception_handlers=faults, max_body_size=MAX_BODY_BYTES)
    app.router.redirect_slashes = False
    return Protection(app, dispatcher.project.settings.desk.url)


class _Site:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher, self._project, self._settings = dispatcher, dispatcher.project, dispatcher.project.settings
        self._photo_threads = ThreadPoolExecutor(PHOTO_THREADS, "photos")
        self._is_tls = self._settings.desk.url.startswith("https:")
        # Cookies ignore the port, so two projects' desks on one machine need two names.
        suffix = hashlib.sha256(bytes(self._project.root)).hexdigest()[:8]
        self._cookie = f"{'__Host-' if self._is_tls else ''}reviewdesk-{suffix}"

    async def join_page(self, request: Request) -> Response:
        return _page("join.html")

    async def join(self, request: Request) -> Response:
        cookie = self._dispatcher.sign_in(_JoinRequest.model_validate_json(await request.body()).secret)
        if cookie is None:
            raise HTTPException(401, "This link is incomplete, or no longer valid. Ask the desk's lead for a new one.")
        response = JSONResponse({})
        response.set_cookie(
            self._cookie, cookie, max_age=SESSION_SECONDS, secure=self._is_tls, httponly=True, samesite="strict"
        )
        return response

    async def review_page(self, request: Request) -> Response:
        return self._case_page(self._person(request), "review")

    async def adjudication_page(self, request: Request) -> Response:
        return self._case_page(self._person(request, lead=True), "adjudicate")

    def lead_page(self, request: Request) -> Response:
        return _page("lead.html", person=self._person(request, lead=True), desk=self._dispatcher.overview())

    async def act(self, request: Request) -> Response:
        """`resume` and `undo` may wait for DuckDB. The others take a millisecond, and stay on the event loop."""
        task, dispatcher, body = request.path_params["task"], self._dispatcher, await request.body()
        person = self._person(request, lead=task == "adjudicate")
        match request.path_params["action"] if task in get_args(Task) else None:
            case "resume":
                return JSONResponse(await run_in_threadpool(dispatcher.resume, person, task))
            case "answer":
                answer = _AnswerRequest.model_validate_json(body)
                if answer.label is not None and answer.label not in self._settings.classes:
                    raise HTTPException(422, "Not saved: the classes have changed. Reload the page.")
                reply = dispatcher.answer(person, task, answer.ticket, answer.label)
            case "skip":
                reply = dispatcher.skip(person, task, _CaseRequest.model_validate_json(body).ticket)
            case "undo":
                ticket = _CaseRequest.model_validate_json(body).ticket
                reply = await run_in_threadpool(dispatcher.undo, person, task, ticket)
            case "leave":
                dispatcher.leave(person, task)
                return JSONResponse({})
            case _:
                raise HTTPException(404)
        await run_in_threadpool(dispatcher.flush)
        return JSONResponse(reply)

    async def photo(self, request: Request) -> Response:
        """A JPEG, or for a case that has no photo to show, its id as JSON."""
        case = self._dispatcher.leased_case(self._person(request), request.path_params["ticket"])
        if case is None:
            raise HTTPException(404, "You hold no such case.")
        rendered = await asyncio.get_running_loop().run_in_executor(self._photo_threads, self._render, case["image"])
        if isinstance(rendered, bytes):
            return Response(rendered, media_type="image/jpeg")
        return JSONResponse({"case_id": case["case_id"], "problem": rendered})

    def _render(self, image: str | None) -> bytes | str:
        if image is None:
            return "no_image"
        try:
            return render_photo(self._project.image(image))
        except Refused as error:  # on an S3 that is not configured
            log.warning("A photo was not shown: %s", error)
            return "missing_image"

    def _case_page(self, person: Person, task: Task) -> Response:
        # A class that is itself called "cannot judge" takes that button's place.
        cannot_judge = self._settings.class_of(CANNOT_JUDGE) is None
        return _page("case.html", person=person, task=task, classes=self._settings.classes, cannot_judge=cannot_judge)

    def _person(self, request: Request, lead: bool = False) -> Person:
        person = self._dispatcher.person(request.cookies.get(self._cookie, ""))
        if person is None:
            raise HTTPException(401, "Open your personal link to sign in. The desk's lead can give you one.")
        if lead and not person.is_lead:
            raise HTTPException(403, "This page is for the desk's lead.")
        return person


def _page(template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(templates.get_template(template).render({"person": None} | values), status)


async def _fault(request: Request, error: Exception) -> Response:
    """A message for the reviewer. The cause of a server's fault may name a path, so it goes to the log alone."""
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, ValidationError):
        status, message = 422, "The request was not understood. Reload the page."
    elif isinstance(error, Refused):
        status, message = 409, str(error)
    else:
        log.error("A request failed: %s", error)
        status, message = 503, "The desk's server has a fault. Its log says more."
    if "text/html" in request.headers.get("accept", ""):
        return _page("message.html", status, message=message)
    return PlainTextResponse(message, status)
