"""Generated reviewers, who work the referrals in the hours that the warehouse says are staffed."""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from random import Random

from reviewdesk.database import Database
from reviewdesk.demo.captures import CLASSES
from reviewdesk.demo.folder import Row

ERROR_RATES = {"reviewer-1": 0.02, "reviewer-2": 0.03, "reviewer-3": 0.03, "reviewer-4": 0.08}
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


class Desk:
    """It knows each case's true class, and never sees the prediction."""

    def __init__(self, truth: Mapping[str, str], cases_per_reviewer_hour: float) -> None:
        self._truth, self._rate = truth, cases_per_reviewer_hour
        self._rng = Random("desk")
        self._done: set[str] = set()
        self._clock = datetime.fromtimestamp(0, UTC)

    def work(self, warehouse: Database, last_day: date) -> list[Row]:
        """The reviews of the staffed hours since the last call: urgent cases first, and then the oldest."""
        hours = warehouse.execute(
            "select hour, capacity from hourly_queue where capacity > 0 and hour >= ? and day <= ? order by hour",
            [self._clock, last_day],
        ).fetchall()
        referrals = warehouse.execute(
            "select case_id, arrived_at from cases where decision = 'review' order by urgent desc, received_at, case_id"
        ).fetchall()
        self._clock = hours[-1][0] + HOUR if hours else self._clock
        return [row for hour, capacity in hours for row in self._hour(hour.astimezone(UTC), capacity, referrals)]

    def _hour(self, hour: datetime, capacity: float, referrals: list[tuple[str, datetime]]) -> Iterator[Row]:
        on_duty = Random(str(hour.date())).sample(list(ERROR_RATES), math.ceil(capacity / self._rate))
        ready = [case_id for case_id, arrived_at in referrals if arrived_at <= hour and case_id not in self._done]
        slot = HOUR / self._rate
        for place, case_id in enumerate(ready[: int(capacity)]):
            self._done.add(case_id)
            turn, seat = divmod(place, len(on_duty))
            reviewer, label, started_at = on_duty[seat], self._truth[case_id], hour + turn * slot
            if self._rng.random() < ERROR_RATES[reviewer]:
                label = self._rng.choice([other for other in CLASSES if other != label])
            yield {
                "case_id": case_id,
                "reviewer": reviewer,
                "label": label,
                "started_at": started_at,
                "finished_at": started_at + timedelta(seconds=int(slot.seconds * self._rng.uniform(0.6, 1))),
                "prediction_shown": False,
            }
