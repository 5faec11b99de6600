"""The review page's server, in this process or in one of its own, and people who use it as the page's script does."""

import asyncio
import subprocess
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import httpx
from sandbox import case
from servers import eventually, running

from reviewdesk.desk.app import create_app
from reviewdesk.desk.dispatcher import Dispatcher
from reviewdesk.desk.state import open_state
from reviewdesk.project import Project

NO_SECOND_REVIEWS = "[desk]\nsecond_review_rate = 0\n"
START = datetime.now(UTC).replace(microsecond=0)


def hours_ago(hours):
    return START - timedelta(hours=hours)


def referral(case_id, hours=5, **more):
    return case(case_id, hours_ago(hours), 0.5, **more)


def accepted(case_id, hours=5, **more):
    return case(case_id, hours_ago(hours), **more)


def loaded(box, cases, settings=NO_SECOND_REVIEWS, **options):
    """The project after a run over these cases, with every accepted one drawn for audit."""
    box.configure(settings, **{"audit": "rate = 1"} | options).adopt()
    box.write("scores/a.csv", cases)
    box.run()
    return box


class Reviewer:
    """Signs in with a link. Cases that have no photo are known by their ids, as on the page."""

    def __init__(self, client, link, task="review"):
        origin, _, secret = link.partition("/join#")
        self.client, self.task, self.state = client, task, None
        client.headers["origin"] = origin
        self.joined = client.post("/join", json={"secret": secret}).raise_for_status()

    def post(self, action, status=200, **body):
        response = self.client.post(f"/{self.task}/{action}", json=body)
        assert response.status_code == status, response.text
        if status == 200 and action != "leave":
            self.state = response.json()
        return response

    @property
    def ticket(self):
        return self.state["current"]["ticket"]

    def photo(self, which="current"):
        return self.client.get(f"/photos/{self.state[which]['ticket']}")

    def case_id(self, which="current"):
        return self.state[which] and self.photo(which).json()["case_id"]

    def resume(self):
        self.post("resume")
        return self.case_id()

    def answer(self, label="readable"):
        self.post("answer", ticket=self.ticket, label=label)
        return self.case_id()

    def skip(self):
        self.post("skip", ticket=self.ticket)
        return self.case_id()

    def undo(self):
        self.post("undo", ticket=self.state["undo"])
        return self.case_id()

    def work(self, labels=None):
        """Answer all that is offered, `readable` unless `labels` says otherwise, and return the ids in order."""
        seen = []
        while case_id := self.resume():
            seen.append(case_id)
            self.post("answer", ticket=self.ticket, label=(labels or {}).get(case_id, "readable"))
        return seen


class Desk:
    """The application without a socket. Leaving the block is a stop of the server; cookies outlive it."""

    def __init__(self, box):
        self.box, self._stack = box, ExitStack()

    def __enter__(self):
        project = Project(self.box.root)
        self.url = project.settings.desk.url
        self.dispatcher = Dispatcher(project, self._stack.enter_context(open_state(project)))
        self._app = create_app(self.dispatcher)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def client(self):
        async def handle(request):
            response = await httpx.ASGITransport(self._app).handle_async_request(request)
            return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())

        transport = httpx.MockTransport(lambda request: asyncio.run(handle(request)))
        return httpx.Client(base_url=self.url, transport=transport)

    def reviewer(self, name):
        return Reviewer(self.client(), self.box.json("desk", "invite", name)["url"])

    def lead(self, name="lead"):
        return Reviewer(self.client(), self.box.json("desk", "invite", name, "--lead")["url"], "adjudicate")


@contextmanager
def served(box, port, log=subprocess.DEVNULL):
    """`reviewdesk desk serve`, which is killed with SIGKILL afterwards."""
    with running(
        "reviewdesk", "desk", "serve", "--port", port, "--project", box.root, stdout=log, stderr=log
    ) as server:
        eventually(lambda: server.poll() is not None or httpx.get(f"http://127.0.0.1:{port}/join"))
        assert server.poll() is None
        yield server
