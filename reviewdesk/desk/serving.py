"""Run the review page's server."""

import logging
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import duckdb
import uvicorn
from filelock import FileLock, Timeout

from reviewdesk.desk.app import create_app
from reviewdesk.desk.dispatcher import Dispatcher
from reviewdesk.desk.protection import LOOPBACK
from reviewdesk.desk.state import open_state
from reviewdesk.errors import ReviewdeskError
from reviewdesk.project import Project

REFRESH_SECONDS = 0.5

log = logging.getLogger(__name__)


def serve(project: Project, host: str, port: int, on_ready: Callable[[], None]) -> None:
    """Serve until interrupted."""
    _warn_of_address(project.settings.desk.url, host, port)
    with open_state(project) as db, _only_server(project), _listening(host, port) as listener:
        dispatcher = Dispatcher(project, db)
        dispatcher.refresh()
        config = uvicorn.Config(
            create_app(dispatcher),
            lifespan="off",
            ws="none",
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        with _refreshing(dispatcher), suppress(KeyboardInterrupt):
            on_ready()
            uvicorn.Server(config).run([listener])


@contextmanager
def _only_server(project: Project) -> Iterator[None]:
    """Each server has its own copy of the queue, so a second would offer cases that the first had closed."""
    try:
        held = FileLock(project.desk / ".serving").acquire(timeout=0)
    except Timeout:
        raise ReviewdeskError(f"The desk of {project.root} is already being served. Use or stop that server.") from None
    with held:
        yield


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ReviewdeskError(
            f"The desk cannot listen on {host}, port {port}: {error.strerror}. Choose another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or a reply's body waits 40 ms for an ACK
    return listener


@contextmanager
def _refreshing(dispatcher: Dispatcher) -> Iterator[None]:
    stopped = threading.Event()

    def refresh_until_stopped() -> None:
        while not stopped.wait(REFRESH_SECONDS):
            try:
                dispatcher.refresh()
            except (sqlite3.Error, duckdb.Error, MemoryError) as error:
                log.error("The desk's queue could not be updated, and will be tried again: %s", error)
                stopped.wait(10)

    thread = threading.Thread(target=refresh_until_stopped, name="refresh")
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _warn_of_address(url: str, host: str, port: int) -> None:
    address = urlsplit(url)
    if address.scheme == "https":
        return
    if address.hostname not in LOOPBACK:
        log.warning("desk.url is not https, so links and photos cross the network unencrypted. Put it behind TLS.")
    elif host not in LOOPBACK:
        log.warning("Other machines are refused until desk.url is the address that they use. It is now %s.", url)
    elif address.port != port:
        log.warning("Links lead to %s, and not to port %d. Set desk.url, or change the port in each link.", url, port)
