"""The time before which `retention_days` erases. That cannot be undone, so the machine's clock is checked first."""

import logging
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from reviewdesk.database import one
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.lake.datasets import DECISIONS
from reviewdesk.lake.runs import Run

MAX_GAP = timedelta(days=7)  # between two runs. A longer one may be a clock that jumped
LATEST_BATCHES = 10
FIRST_DAY = date(1970, 1, 1)

log = logging.getLogger(__name__)


def retention_cutoff(stored: StoredRows, run: Run, days: int) -> datetime:
    """The start of the first local day that is kept. `--as-of` can move it back, but not forward."""
    zone = ZoneInfo(run.timezone)
    today = min(run.day, _credible_time(stored, run).astimezone(zone).date())
    return datetime.combine(today - timedelta(min(days, (today - FIRST_DAY).days)), time(), zone)


def _credible_time(stored: StoredRows, run: Run) -> datetime:
    """The run's start, if the earlier runs or the newest cases lead up to it. Otherwise the time that they lead to."""
    starts = [datetime.fromisoformat(each["started_at"]) for each in [*stored.lake.records("runs"), vars(run)]]
    now, known = starts[-1], starts[0] + _elapsed(starts)
    if now - known > MAX_GAP:
        batches = [batch for batch in stored.batches if batch.has_cases and batch.rows]
        if batches := batches[-LATEST_BATCHES:]:
            rows = stored.read({DECISIONS.name: [batch.name for batch in batches]})
            newest = datetime.fromtimestamp(one(stored.db, f"select epoch(max(received_at)) from {rows}"), UTC)
            known = max(known, newest + _elapsed(starts[(batches[-1].run or 1) - 1 :]))
    if now - known <= MAX_GAP:
        return now
    log.warning(
        f"The clock says {now:%Y-%m-%d}, which neither earlier runs nor the newest cases confirm, so retention_days "
        f"counts from {known:%Y-%m-%d}. Set the clock. If it is right, the next recent cases will confirm it."
    )
    return known


def _elapsed(starts: list[datetime]) -> timedelta:
    """The time from the first of these runs to the last, without any jump of the clock."""
    gaps = (later - earlier for earlier, later in pairwise(starts))
    return sum((gap for gap in gaps if timedelta(0) < gap <= MAX_GAP), timedelta(0))
