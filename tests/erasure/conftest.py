import pytest
from markers import plant
from sandbox import Sandbox


@pytest.fixture(scope="session")
def marked(tmp_path_factory):
    """Not to be changed: copy it."""
    return plant(Sandbox(tmp_path_factory.mktemp("marked") / "project"))


@pytest.fixture(scope="session")
def erased(marked, tmp_path_factory):
    """The same after its marked cases are erased, and the command's result."""
    box = marked.copy(tmp_path_factory.mktemp("erased") / "project")
    return box, box.json("erase", "--cases", box.root / "ids.txt", "--yes")
