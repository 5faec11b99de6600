import pytest
from review_desk import Desk, accepted, loaded, referral
from sandbox import Sandbox


@pytest.fixture(scope="session")
def _five_cases(tmp_path_factory):
    cases = [referral("new", 2), accepted("audit", 6), referral("old", 8), referral("urgent", 1, urgent=True)]
    return loaded(Sandbox(tmp_path_factory.mktemp("desk") / "project"), [*cases, referral("newest", 1)])


@pytest.fixture
def stocked(_five_cases, tmp_path):
    """A project whose queue is urgent, old, audit, new, newest. The model says `readable` of each."""
    return _five_cases.copy(tmp_path / "stocked")


@pytest.fixture
def desk(stocked):
    with Desk(stocked) as started:
        yield started
