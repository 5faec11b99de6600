"""Flows without a Prefect server."""

import errno
import subprocess
import sys

import pytest
from sandbox import case
from servers import free_port

from reviewdesk.errors import InaccessibleError, StorageError
from reviewdesk.flows import nightly
from reviewdesk.flows.runtime import tasks
from reviewdesk.flows.runtime.launch import prefect_may_be_configured
from reviewdesk.flows.runtime.tasks import RETRY_SECONDS
from reviewdesk.project import Project

URL = "http://127.0.0.1:1/api"
PROFILES = f'active = "work"\n[profiles.work]\nPREFECT_API_URL = "{URL}"'


@pytest.fixture
def waits(monkeypatch):
    """The seconds that a run would have slept between its tries."""
    slept = []
    monkeypatch.setattr(tasks, "RETRY_SECONDS", RETRY_SECONDS)  # the default, which conftest.py has emptied
    monkeypatch.setattr(tasks, "sleep", slept.append)
    return slept


def fail_first(monkeypatch, *errors):
    left, find = list(errors), nightly.new_files

    def failing(*given):
        if left:
            raise left.pop(0)
        return find(*given)

    monkeypatch.setattr(nightly, "new_files", failing)


def test_a_run_from_cron_outlasts_three_transient_errors_and_fails_at_the_fourth(box, monkeypatch, waits):
    fail_first(monkeypatch, ConnectionError(), OSError(errno.ESTALE, "Stale file handle"), StorageError("S3 is away"))
    assert box.run()["status"] == "published"
    assert waits == [10, 60, 300]
    fail_first(monkeypatch, *[StorageError("S3 is away")] * 4)
    assert "S3 is away" in box.run(exits=1)["message"]


def test_a_run_outlasts_an_outage_that_has_begun_before_it_takes_the_lock(box, monkeypatch, waits):
    def store_releases(project):
        if len(waits) < 2:
            raise StorageError("S3 is away")

    monkeypatch.setattr(Project, "store_releases", store_releases)
    box.run()
    assert waits == [10, 60]


@pytest.mark.parametrize(
    "error",
    [*(OSError(number, "no") for number in (errno.ENOSPC, errno.EROFS, errno.EACCES)), InaccessibleError("denied")],
)
def test_an_error_that_needs_a_person_fails_at_once(box, monkeypatch, waits, error):
    fail_first(monkeypatch, error)
    box.run(exits=1)
    assert waits == []


def test_the_night_runs_untracked_and_says_so_when_the_configured_api_is_down(box, monkeypatch):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    box.adopt()
    box.write("scores/a.csv", [case(1)])
    monkeypatch.setenv("PREFECT_API_URL", url := f"http://127.0.0.1:{free_port()}/api")
    with temporary_settings({PREFECT_API_URL: url}):
        assert "this run is not tracked" in box.command("run").stderr
    assert box.value("select count(*) from cases") == 1


def test_a_run_without_a_server_does_not_import_prefect(box):
    (box.root / "pyproject.toml").write_text('[project]\nname = "receipts-api"\ndependencies = ["prefect"]')
    box.run()
    code = "import sys, reviewdesk, reviewdesk.flows.build; reviewdesk.run('.'); assert 'prefect' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=box.root, check=True)


@pytest.mark.parametrize(
    ("file", "text", "variables"),
    [
        ("home/profiles.toml", PROFILES, {}),
        ("elsewhere.toml", PROFILES, {"PREFECT_PROFILES_PATH": "elsewhere.toml"}),
        (".env", f"PREFECT_API_URL={URL}", {}),
        ("prefect.toml", f'api.url = "{URL}"', {}),
        ("pyproject.toml", f'[tool.prefect.api]\nurl = "{URL}"', {}),
        ("other.txt", "", {"PREFECT_API_URL": URL}),
    ],
)
def test_an_api_is_noticed_wherever_prefect_would_find_it(tmp_path, monkeypatch, file, text, variables):
    from prefect.settings import Settings

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    assert not prefect_may_be_configured()
    (tmp_path / file).write_text(text)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert Settings().api.url == URL
    assert prefect_may_be_configured()


def test_an_env_file_that_may_not_be_read_does_not_stop_a_run(tmp_path, monkeypatch):
    def denied(path):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("SECRET=1")
    monkeypatch.setattr("pathlib.Path.read_bytes", denied)
    assert not prefect_may_be_configured()
