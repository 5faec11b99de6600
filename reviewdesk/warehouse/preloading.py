"""Import the checking libraries, which takes seconds, while DuckDB works on another core."""

from functools import cache
from importlib import import_module
from threading import Thread


@cache
def preload_checks() -> None:
    # What both threads need is imported first: two threads in one import can each see the other's half-made modules.
    for shared in ("pandas", "pyarrow.dataset", "pyarrow.parquet"):
        import_module(shared)
    Thread(target=_import_checks, name="preload").start()


def _import_checks() -> None:
    import_module("reviewdesk.contracts.registry")
    import_module("reviewdesk.expectations.runner")
