import pytest
from doomed import Night


@pytest.fixture(scope="session")
def night(tmp_path_factory):
    return Night(tmp_path_factory.mktemp("night"))
