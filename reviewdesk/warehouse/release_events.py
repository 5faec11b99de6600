"""The `releases` table. It changes between runs, and is then published on its own."""

import pyarrow as pa

from reviewdesk.database import Database, create
from reviewdesk.lake import Lake
from reviewdesk.lake.releases import ACTIVATIONS, BUILDS
from reviewdesk.project import Project
from reviewdesk.warehouse.amending import publish_table

SCHEMA = pa.schema(
    dict.fromkeys(["at", "action", "release", "conflict", "message", "model_revision", "always_review"], pa.string())
    | dict.fromkeys(["certified", "has_model"], pa.bool_())
    | dict.fromkeys(["sequence", "test_looks"], pa.int64())
    | dict.fromkeys(["threshold", "temperature", "max_risk", "assurance", "min_coverage"], pa.float64())
    | dict.fromkeys(["test_coverage", "test_risk", "test_risk_low", "test_risk_high"], pa.float64())
)


def add_releases(db: Database, lake: Lake) -> None:
    """`ledger_releases`."""
    rows = [
        record | {"sequence": n} for ledger in (BUILDS, ACTIVATIONS) for n, record in enumerate(lake.records(ledger))
    ]
    create(db, "ledger_releases", pa.Table.from_pylist(rows, SCHEMA))


def publish_releases(project: Project) -> None:
    """Hold the project's lock."""
    publish_table(project, "releases", add_releases)
