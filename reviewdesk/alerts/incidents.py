"""An incident, and the ones that follow from the ledger of runs."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import date, datetime
from itertools import groupby
from typing import Any

from reviewdesk.lake.runs import Run

SEVERITIES = dict.fromkeys(["risk_above_target", "confident_errors", "stale_input", "run_failed"], "critical")
SEVERITIES["new_device"] = "info"


@dataclass
class Incident:
    kind: str
    device: str | None
    opened_on: date
    resolved_on: date | None
    cause: str
    query: str
    accepted: bool = False
    run: int | None = None  # tells apart the failures of one day

    def row(self) -> dict[str, Any]:
        """Its row of the `alerts` table."""
        identity = f"{self.kind} {self.opened_on} {self.run} {self.device!r}"
        row = {"alert_id": hashlib.sha256(identity.encode()).hexdigest()[:10], **asdict(self)}
        del row["run"]
        severity = SEVERITIES.get(self.kind, "warning")
        return row | {"severity": severity, "message": f"{self.cause} To see more: {self.query}"}


def failures(runs: list[Run]) -> Iterator[Incident]:
    """Failed runs in a row are one incident, which the next run that succeeds resolves."""
    streaks = [list(streak) for _, streak in groupby(runs, lambda run: run.status == "failed")]
    for (first, *_), after in zip(streaks, [*streaks[1:], None], strict=False):
        if first.status == "failed":
            opened_on = _day(first)
            yield Incident(
                "run_failed",
                None,
                opened_on,
                max(_day(after[0]), opened_on) if after else None,
                f"Run {first.run} failed: {(first.message or '')[:1000].rstrip('.')}.",
                f"select * from runs where run >= {first.run}",
                run=first.run,
            )


def _day(run: Run) -> date:
    return datetime.fromisoformat(run.as_of).date()
