import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

SHARED = Path(os.environ.get("REVIEWDESK_SHARED", Path(__file__).parents[2] / "shared")).resolve()

# A developer's own project, settings, Prefect server and AWS account must not reach the tests.
for name in [name for name in os.environ if name.startswith(("REVIEWDESK_", "PREFECT_", "AWS_"))]:
    if name != "REVIEWDESK_SHARED":
        del os.environ[name]
os.environ["PREFECT_HOME"] = str(Path(tempfile.gettempdir()) / "reviewdesk-tests-prefect")
os.environ |= {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@pytest.fixture(scope="session")
def shared():
    """The folder of public data. Tests that need it skip without it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data is absent; set REVIEWDESK_SHARED")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def _repeatable_and_quick(request):
    """Left out when only the tests of scoring run, which a GPU machine does without the warehouse's libraries."""
    with pytest.MonkeyPatch.context() as patch:
        if any(item.path.parent.name != "scoring" for item in request.session.items):
            from remembered_checks import remember_checks, use_one_thread

            remember_checks(patch)
            use_one_thread(patch)
            patch.setattr("os.fsync", lambda _: None)  # it guards only against a power cut, which no test makes
            patch.setattr("reviewdesk.flows.runtime.tasks.RETRY_SECONDS", ())
            # A new lake's key is random, and so then would be every audit that a test draws.
            patch.setattr("reviewdesk.lake.store.secrets", SimpleNamespace(token_hex=lambda _: "seed"))
        yield


@pytest.fixture
def box(tmp_path):
    """An empty project, with audits off."""
    from sandbox import Sandbox

    return Sandbox(tmp_path / "project")


@pytest.fixture
def browser():
    """Headless Chromium. It lasts for one test, since Playwright holds the thread's event loop while it is open."""
    from browser import launched

    with launched() as opened:
        yield opened


@pytest.fixture
def hook(monkeypatch):
    """A webhook that `alerts.notify` names, and that keeps its `messages`."""
    from webhook import configured

    with configured(monkeypatch) as server:
        yield server


@pytest.fixture
def run_at(monkeypatch):
    """Runs a project with reviewdesk's clock at 02:00 on a day of March 2026, or some years from that."""
    from clock import run_on, use_clock

    use_clock(monkeypatch)
    return run_on
