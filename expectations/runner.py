"""Run a table's suite in a child process.

Great Expectations takes seconds to import and holds the GIL while it validates. In its own process it works in
parallel with DuckDB and pandera.
"""

import gc
import os
import sys
from collections.abc import Callable
from concurrent.futures import Executor, Future
from importlib import import_module, util
from typing import TYPE_CHECKING, Any

from reviewdesk.children import Child, serve
from reviewdesk.expectations.rules import Result, Suite

if TYPE_CHECKING:
    import pyarrow as pa

    from reviewdesk.database import Database

_children: dict[int, Child] = {}  # by the parent's process id, since a fork cannot share its parent's child


def start() -> Child:
    """Start the validator's process, unless it is running. It is kept for later runs."""
    child = _children.get(os.getpid())
    if child is None or child.process.poll() is not None:
        child = _children[os.getpid()] = Child(__name__)
    return child


def validate(rows: "pa.Table", suite: Suite) -> list[Result]:
    return start().call(rows, suite)


def submit_suite(executor: Executor, db: "Database", table: str, answer: Callable[[str], Any]) -> Future[list[Result]]:
    """Query the rows of `new_<table>` and have the suite's queries answered now, and validate on `executor`."""
    module = import_module(f"reviewdesk.expectations.{table}")
    rows = db.sql(f"with changed as (from new_{table}) from ({module.ROWS})").to_arrow_table()
    return executor.submit(validate, rows, module.suite(lambda query: int(answer(query) or 0)))


if __name__ == "__main__":
    gc.disable()
    # Great Expectations imports these optional packages if they are installed. Frames in memory need none of them.
    sys.modules.update(dict.fromkeys(["boto3", "botocore", "sqlalchemy"]))  # type: ignore[arg-type]
    # scipy.stats is a third of the import time, and no suite needs it. It still loads if an expectation uses it.
    spec = util.find_spec("scipy.stats")
    if spec and spec.loader:
        spec.loader = util.LazyLoader(spec.loader)
        stats = sys.modules[spec.name] = vars(sys.modules["scipy"])["stats"] = util.module_from_spec(spec)
        spec.loader.exec_module(stats)
    from reviewdesk.expectations import validator

    gc.freeze()
    gc.enable()
    serve(validator.validate)
