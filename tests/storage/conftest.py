import pytest
from doomed import Night
from seaweed import Seaweed

from reviewdesk.storage import s3_requests


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    return Night(tmp_path_factory.mktemp("night"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Seaweed(tmp_path_factory.mktemp("s3"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture
def bucket(server):
    return server.bucket()


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that each retry of an S3 request would have waited."""
    monkeypatch.setattr(s3_requests, "sleep", (seconds := []).append)
    return seconds
