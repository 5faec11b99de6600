"""Generated reviewers, who work through the worklist in the hours that the warehouse says are staffed."""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from random import Random

from reviewdesk.demo.captures import CLASSES
from reviewdesk.demo.owned_files import Row
from reviewdesk.desk.worklist import read_worklist
from reviewdesk.project import Project
from reviewdesk.warehouse.access import connect

ERROR_RATES = {"reviewer-1": 0.003, "reviewer-2": 0.005, "reviewer-3": 0.005, "reviewer-4": 0.02}
HOUR = timedelta(hours=1)


def roster(last_day: date) -> list[Row]:
    """Two exceptions to the weekly shifts: a Friday when one reviewer is away, and overtime on the day after."""
    friday = last_day - timedelta(days=(last_day.weekday() - 5) % 7 + 1)
    return [
        {"starts_at": start, "ends_at": start + hours * HOUR, "reviewers": 1}
        for start, hours in (
            (datetime.combine(friday, time(9), UTC), 1),
            (datetime.combine(friday + timedelta(days=1), time(10), UTC), 3),
        )
    ]


class GeneratedDesk:
    """Blind reviewers: they answer each case's true class, with their own error rates."""

    def __init__(self, project: Project, truth: Mapping[str, str]) -> None:
        self._project, self._truth, self._rate = project, truth, project.settings.desk.cases_per_reviewer_hour
        self._rng = Random("desk")
        self._answered: set[tuple[str, str]] = set()
        self._clock = datetime.fromtimestamp(0, UTC)

    def work(self, last_day: date) -> list[Row]:
        """The reviews of the staffed hours since the last call."""
        with connect(self._project.root) as warehouse:
            hours = warehouse.execute(
                "select hour, capacity from hourly_queue where capacity > 0 and hour >= ? and day <= ? order by hour",
                [self._clock, last_day],
            ).fetchall()
            arrivals = dict(warehouse.execute("select case_id, arrived_at from cases").fetchall())
        waiting = {case_id: arrivals[case_id] for case_id, *_ in read_worklist(self._project, None, None)[1]}
        self._clock = hours[-1][0] + HOUR if hours else self._clock
        return [row for hour, capacity in hours for row in self._work_hour(hour.astimezone(UTC), capacity, waiting)]

    def _work_hour(self, hour: datetime, capacity: float, waiting: dict[str, datetime]) -> Iterator[Row]:
        on_duty = Random(str(hour.date())).sample(list(ERROR_RATES), math.ceil(capacity / self._rate))
        slot = HOUR / self._rate
        for place in range(int(capacity)):
            turn, seat = divmod(place, len(on_duty))
            reviewer = on_duty[seat]
            for case_id, arrived_at in waiting.items():
                if arrived_at <= hour and (case_id, reviewer) not in self._answered:
                    del waiting[case_id]
                    yield self._review(case_id, reviewer, hour + turn * slot, slot)
                    break

    def _review(self, case_id: str, reviewer: str, started_at: datetime, slot: timedelta) -> Row:
        self._answered.add((case_id, reviewer))
        label = self._truth[case_id]
        if self._rng.random() < ERROR_RATES[reviewer]:
            label = self._rng.choice([other for other in CLASSES if other != label])
        return {
            "case_id": case_id,
            "reviewer": reviewer,
            "label": label,
            "started_at": started_at,
            "finished_at": started_at + timedelta(seconds=int(slot.seconds * self._rng.uniform(0.6, 1))),
            "prediction_shown": False,
        }
