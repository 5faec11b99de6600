"""`reviewdesk schedule`: Prefect's server, UI and runner in one process, so that none outlives the others."""

import asyncio
import logging
import os
import secrets
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.project import SETTINGS_FILE, Project
from reviewdesk.settings import Settings

if TYPE_CHECKING:
    from prefect.schedules import Schedule

LOOPBACK = "127.0.0.1"

log = logging.getLogger(__name__)


def serve_schedule(project: Project, port: int, ready: Callable[[str], None]) -> None:
    """Run until SIGINT or SIGTERM. `ready` is called with the UI's URL. Prefect must not have been imported yet."""
    try:
        lock = FileLock(project.work / "schedule.lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(f"Another `reviewdesk schedule` is running for {project.root}. Stop that one first.") from None
    with lock, _listening(port) as listener:
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        os.environ.update(_environment(project.work / "prefect", url))
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # until the runner installs its handlers
        schedule = prefect_schedule(project.settings)
        with _serving(listener):
            _start_runner(project, schedule, lambda: ready(url))


def prefect_schedule(settings: Settings) -> "Schedule":
    """Translate `schedule` for Prefect, so that it fires at the times that the tables and the report assume."""
    from prefect.schedules import Cron

    fields = settings.schedule.split()
    cron = " ".join(fields[-5:] + fields[:-5])  # with six fields, Prefect takes the seconds last
    # As in Debian's cron, the day of the month and the weekday must both match if either starts with a star.
    either = not (fields[-3].startswith("*") or fields[-1].startswith("*"))
    try:
        return Cron(cron, timezone=settings.timezone, day_or=either)
    except ValueError:
        raise UsageError(
            f'Prefect cannot keep the schedule "{settings.schedule}". Write its days as plain numbers, lists or ranges '
            f"in {SETTINGS_FILE}."
        ) from None


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise UsageError(f"Port {port} cannot be used ({cause}). Choose another with --port.") from None


def _environment(home: Path, url: str) -> dict[str, str]:
    """For the server, runner and runs. Neither other users nor other sites' pages can call the server."""
    home.mkdir(exist_ok=True)
    home.chmod(0o700)
    if not (file := home / "login").exists():
        file.write_text(f"admin:{secrets.token_urlsafe()}")
    login = file.read_text().strip()
    return {
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{url}/api",
        "PREFECT_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": url,
        "PREFECT_SERVER_CSRF_PROTECTION_ENABLED": "true",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "no_proxy": ",".join(filter(None, [LOOPBACK, os.environ.get("no_proxy") or os.environ.get("NO_PROXY")])),
    }


@contextmanager
def _serving(listener: socket.socket) -> Iterator[None]:
    import uvicorn
    from prefect.server.api.server import create_app

    server = uvicorn.Server(uvicorn.Config(create_app(), log_level="warning", timeout_graceful_shutdown=5))
    thread = threading.Thread(target=server.run, args=([listener],), name="Prefect's server")
    thread.start()
    try:
        while not server.started:
            thread.join(0.1)
            if not thread.is_alive():
                raise ReviewdeskError(
                    f"Prefect's server did not start. Remove {os.environ['PREFECT_HOME']}, which holds only the UI's "
                    "history of runs, and try again."
                )
        yield
    finally:
        server.should_exit = True
        thread.join()


def _start_runner(project: Project, schedule: "Schedule", ready: Callable[[], None]) -> None:
    from prefect.runner import Runner
    from prefect.types.entrypoint import EntrypointType

    from reviewdesk.flows.nightly import nightly

    class QuietRunner(Runner):
        def handle_sigterm(self, *_: object, **__: object) -> None:
            log.info("Stopping. A run that is under way is cancelled, and the next one resumes its work.")
            logging.disable(logging.ERROR)  # the server would print a traceback for each request that this cuts off
            super().handle_sigterm()

    runner = QuietRunner("reviewdesk", limit=1)
    runner.add_flow(
        nightly,
        "schedule",
        schedule=schedule,
        parameters={"project": str(project.root)},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    signal.signal(signal.SIGINT, runner.handle_sigterm)
    ready()
    asyncio.run(runner.start())
