"""Checks against fixed limits, with no baseline: a desk that falls behind, bad input, and failed runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import groupby
from typing import NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import latched, true_runs
from reviewdesk.alerts.episodes import Episode
from reviewdesk.lake.acceptances import Acceptance
from reviewdesk.lake.runs import Run
from reviewdesk.settings.schema import Desk
from reviewdesk.stats.arrays import Floats, Mask

ROUNDING = 1e-6  # cases that sums of fractional capacities leave over
OVERDUE_SHARE, MIN_OVERDUE = 0.5, 10  # of a usual day's arrivals, and in cases: any desk has a few late ones
RECOVERED = 0.5  # a backlog must fall to this part of its limit to resolve, so that the incident does not flap
MAX_BAD_SHARE, MIN_BAD_ROWS = 0.01, 5  # a few bad rows are normal, in a large batch or a small one
ACCEPTED_MARGIN = 2  # times an accepted share of bad rows, which varies from night to night


@dataclass(frozen=True)
class DeskLoad:
    """The arrays are the columns of `desk_strain`, by day, with NaN for NULL."""

    settings: Desk
    last_ended: date
    days: list[date]
    arrivals: Floats
    usual_arrivals: Floats
    capacity: Floats
    backlog: Floats
    backlog_limit: Floats
    overflow: Floats
    overdue: Floats

    @property
    def overdue_limit(self) -> Floats:
        return np.maximum(OVERDUE_SHARE * self.usual_arrivals, MIN_OVERDUE)

    @property
    def behind_in_plan(self) -> Mask:
        too_long = (self.overflow > ROUNDING) | (self.backlog >= self.backlog_limit + 1)
        return latched(too_long, ~(self.backlog > RECOVERED * self.backlog_limit))

    @property
    def behind_in_fact(self) -> Mask:
        return latched(self.overdue > self.overdue_limit, ~(self.overdue > RECOVERED * self.overdue_limit))


class Backlog(NamedTuple):
    opened_on: date
    first_week_arrivals: float
    lasts: bool
    day: date  # of the figures below: the latest while it lasts, and otherwise the first
    max_wait_hours: float
    overflow: int
    overdue: float  # 0 unless they are too many
    week_arrivals: float
    week_capacity: float


class IntakeRow(NamedTuple):
    """A row of `intake_days`."""

    day: date
    batch: str | None
    file: str | None
    rows_read: int
    quarantined: int
    refusal: str | None

    @property
    def bad_share(self) -> float:
        return self.quarantined / self.rows_read


class BadInput(NamedTuple):
    batches: list[IntakeRow]  # with too many bad rows, the worst first
    refusals: dict[str | None, str]  # messages by file


def backlogs(desk: DeskLoad | None) -> Iterator[Episode[Backlog]]:
    """If the input stops while the desk is behind, the episode lasts until the waiting cases expire."""
    if desk is None:
        return
    days, in_fact = desk.days, desk.behind_in_fact
    for start, end in true_runs(desk.behind_in_plan | in_fact):
        expired_on = days[-1 if end is None else end - 1] + timedelta(days=desk.settings.expire_days)
        ends_on = expired_on if end is None else min(expired_on, days[end])
        lasts = ends_on > desk.last_ended
        at = (end or len(days)) - 1 if lasts else start
        first_week, week = (slice(max(index - 6, 0), index + 1) for index in (start, at))
        facts = Backlog(
            opened_on=days[start],
            first_week_arrivals=desk.arrivals[first_week].sum(),
            lasts=lasts,
            day=days[at],
            max_wait_hours=desk.settings.max_wait_hours,
            overflow=int(np.ceil(np.nan_to_num(desk.overflow[at]) - ROUNDING)),
            overdue=desk.overdue[at] if in_fact[at] else 0,
            week_arrivals=desk.arrivals[week].sum(),
            week_capacity=desk.capacity[week].sum(),
        )
        yield Episode(days[start], None if lasts else ends_on, facts)


def bad_inputs(intake: Sequence[IntakeRow], acceptances: Sequence[Acceptance]) -> list[Episode[BadInput]]:
    """`intake` is in order of day. An episode lasts until a night's batches are clean and no file is refused.

    Accepting one raises the limit on bad rows, and ignores its refused files for as long as they stay refused.
    """
    accepted_on = [date.fromisoformat(each.day) for each in acceptances if each.kind == "quarantine"]
    limit, episodes, current = MAX_BAD_SHARE, [], None
    bad: list[IntakeRow] = []
    refused: dict[str | None, str] = {}  # messages by file
    ignored: set[str | None] = set()
    for day, group in groupby(intake, lambda row: row.day):
        rows = list(group)
        if current and any(current.opened_on <= accepted < day for accepted in accepted_on):
            ignored |= refused.keys()
            limit, current, bad = ACCEPTED_MARGIN * bad[0].bad_share if bad else limit, None, []
        if batches := [row for row in rows if row.batch]:
            bad = [batch for batch in batches if batch.quarantined >= MIN_BAD_ROWS and batch.bad_share > limit]
            bad.sort(key=lambda batch: batch.bad_share, reverse=True)
        ignored &= {row.file for row in rows if row.refusal}
        refused = {row.file: row.refusal for row in rows if row.refusal and row.file not in ignored}
        if current and not (bad or refused):
            current.resolved_on, current = day, None
        elif current:
            current.facts = BadInput(bad, refused)
        elif bad or refused:
            episodes.append(current := Episode(day, None, BadInput(bad, refused)))
    return episodes


def failed_runs(runs: Sequence[Run]) -> Iterator[Episode[list[Run]]]:
    """Consecutive failed runs are one episode, which the next run that succeeds resolves."""
    streaks = [list(streak) for _, streak in groupby(runs, lambda run: run.status == "failed")]
    for streak, after in zip(streaks, [*streaks[1:], None], strict=False):
        if (run := streak[0]).status == "failed":
            yield Episode(run.day, max(after[0].day, run.day) if after else None, streak, run=run.run)
