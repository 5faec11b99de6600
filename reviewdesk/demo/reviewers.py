"""Generated reviewers, who work through the worklist in the hours that the warehouse says are staffed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time, timedelta
from random import Random

from reviewdesk.database import records
from reviewdesk.demo.captures import CLASSES
from reviewdesk.demo.owned_files import Row
from reviewdesk.desk.worklist import read_worklist
from reviewdesk.project import Project
from reviewdesk.warehouse.access import connect

ERROR_RATES = {"reviewer-1": 0.003, "reviewer-2": 0.005, "reviewer-3": 0.005, "reviewer-4": 0.02}
CASE_COLUMNS = "case_id, arrived_at, predicted_class, audited, second_review"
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
        self._cases: dict[str, Row] = {}
        self._answers: dict[str, dict[str, str]] = defaultdict(dict)  # by case and reviewer
        self._clock = datetime.fromtimestamp(0, UTC)

    def work(self, last_day: date) -> list[Row]:
        """The reviews of the staffed hours since the last call."""
        with connect(self._project.root) as warehouse:
            hours = warehouse.execute(
                "select hour, capacity from hourly_queue where capacity > 0 and hour >= ? and day <= ? order by hour",
                [self._clock, last_day],
            ).fetchall()
            cases = records(warehouse, f"select {CASE_COLUMNS} from cases where arrived_at is not null")
        self._cases = {case["case_id"]: case for case in cases}
        worklist = read_worklist(self._project, None, None)[1]
        waiting = {case_id: self._cases[case_id]["arrived_at"] for case_id, *_ in worklist}
        self._clock = hours[-1][0] + HOUR if hours else self._clock
        return [row for hour, capacity in hours for row in self._work_hour(hour.astimezone(UTC), capacity, waiting)]

    def _work_hour(self, hour: datetime, capacity: float, waiting: dict[str, datetime]) -> Iterator[Row]:
        on_duty = Random(str(hour.date())).sample(list(ERROR_RATES), math.ceil(capacity / self._rate))
        slot = HOUR / self._rate
        for place in range(int(capacity)):
            turn, seat = divmod(place, len(on_duty))
            reviewer = on_duty[seat]
            for case_id, arrived_at in waiting.items():
                if arrived_at <= hour and reviewer not in self._answers[case_id]:
                    yield self._review(case_id, reviewer, hour + turn * slot, slot)
                    if not self._needs_another_review(case_id):
                        del waiting[case_id]
                    break

    def _needs_another_review(self, case_id: str) -> bool:
        """As the review page would know at once. The worklist learns it from a run, and the demo's are days apart."""
        case, labels = self._cases[case_id], list(self._answers[case_id].values())
        if len(labels) == 1:
            return case["second_review"] or (case["audited"] and labels != [case["predicted_class"]])
        return len(labels) == len(set(labels)) == 2

    def _review(self, case_id: str, reviewer: str, started_at: datetime, slot: timedelta) -> Row:
        label = self._truth[case_id]
        if self._rng.random() < ERROR_RATES[reviewer]:
            label = self._rng.choice([other for other in CLASSES if other != label])
        self._answers[case_id][reviewer] = label
        return {
            "case_id": case_id,
            "reviewer": reviewer,
            "label": label,
            "started_at": started_at,
            "finished_at": started_at + timedelta(seconds=int(slot.seconds * self._rng.uniform(0.6, 1))),
            "prediction_shown": False,
        }
