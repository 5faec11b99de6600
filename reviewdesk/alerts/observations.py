"""The observations in which alerts look for incidents."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import true_runs
from reviewdesk.alerts.episodes import Episode
from reviewdesk.alerts.incident_day import IncidentDay
from reviewdesk.alerts.operations import DeskLoad, IntakeRow
from reviewdesk.lake.acceptances import Acceptance
from reviewdesk.lake.runs import Run
from reviewdesk.stats.arrays import Mask

if TYPE_CHECKING:
    from reviewdesk.alerts.judging import Judgement

Measure = Literal["coverage", "fallbacks", "mistakes", "risk"]


class Cause(NamedTuple):
    """What the cases of an incident show about it."""

    began_on: str  # the first day of the changed cases
    slice: str | None = None  # with `value`, accounts for the change
    value: str | None = None
    share_of_cases: float = 0  # that have this value
    share_of_events: float = 0  # the same among the referrals, the mistakes, or whatever became more frequent
    property: str | None = None  # of the photos, which moved
    before: float | None = None  # its mean
    after: float | None = None


class Observations(NamedTuple):
    runs: Sequence[Run] = ()
    intake: Sequence[IntakeRow] = ()
    acceptances: Sequence[Acceptance] = ()
    judgement: "Judgement | None" = None  # None until a day with cases has ended
    desk: DeskLoad | None = None
    find_cause: Callable[[Measure, IncidentDay], Cause] | None = None


@dataclass(frozen=True)
class Daily:
    """Finds episodes in a mask of the days on which a kind is open: overall in column 0, and then by device."""

    is_open: Callable[["Judgement"], Mask]

    def __call__(self, observations: Observations) -> Iterator[Episode[IncidentDay]]:
        if judged := observations.judgement:
            is_open, days = self.is_open(judged), judged.history.days
            for column in np.flatnonzero(is_open.any(0)).tolist():
                for start, end in true_runs(is_open[:, column]):
                    first = IncidentDay(judged, is_open, column, start, end or len(days))
                    yield Episode(days[start], None if end is None else days[end], first, first.device)
