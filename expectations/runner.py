"""Run a table's suite.

Great Expectations takes two seconds to import, and holds the interpreter while it validates. So, unless it is loaded
here already, it gets a process of its own, and works beside DuckDB and pandera.
"""

import gc
import os
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import import_module, util
from typing import TYPE_CHECKING

from reviewdesk.children import Child, serve
from reviewdesk.expectations.rules import Result

if TYPE_CHECKING:
    from reviewdesk.database import Database

VALIDATOR = "reviewdesk.expectations.validator"

_children: dict[int, Child] = {}  # by their parent's id, which a fork changes


def start() -> Callable[..., list[Result]]:
    """Have Great Expectations load, unless it has. Its process is kept for later runs."""
    if "great_expectations" in sys.modules:
        return import_module(VALIDATOR).validate
    child = _children.get(os.getpid())
    if child is None or child.process.poll() is not None:
        child = _children[os.getpid()] = Child(__name__)
    return child.call


class Runner:
    def __init__(self) -> None:
        self._validate, self._queue = start(), ThreadPoolExecutor(1, "expectations")

    def check(self, db: "Database", table: str, changed: str) -> Future[list[Result]]:
        """`changed` names the rows to check. The database is read at once, and the suite runs meanwhile."""
        module = import_module(f"reviewdesk.expectations.{table}")
        frame = db.execute(f"with changed as (from {changed}) from ({module.ROWS})").df()
        suite = module.suite(lambda query: int(db.execute(query).fetchall()[0][0] or 0))
        return self._queue.submit(self._validate, frame, suite)


def _defer(package: str, name: str) -> None:
    """Put off loading a module until it is used."""
    spec = util.find_spec(f"{package}.{name}")
    assert spec
    assert spec.loader
    spec.loader = util.LazyLoader(spec.loader)
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    setattr(sys.modules[package], name, module)


if __name__ == "__main__":
    gc.disable()
    # These two are a third of the import, and no suite uses them. The second is optional, and now seems absent.
    _defer("scipy", "stats")
    sys.modules["sqlalchemy"] = None  # type: ignore[assignment]
    validator = import_module(VALIDATOR)
    gc.freeze()
    gc.enable()
    serve(validator.validate)
