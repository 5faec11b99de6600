"""Generate each case's later outcomes: payment, complaint, adjudication or quality check."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, date, timedelta
from random import Random

from reviewdesk.database import Database
from reviewdesk.demo.owned_files import Row

COMPLAINT_RATE = 0.4  # of accepted cases that the model got wrong
ADJUDICATION_RATE = 0.25  # of referred cases


def outcomes(warehouse: Database, truth: Mapping[str, str], first_day: date, checked: Collection[date]) -> list[Row]:
    """All future outcomes of the cases from `first_day` on. All accepted cases of `checked` days get a label."""
    cases = warehouse.execute(
        "select case_id, received_at, day, decision, predicted_class from cases where day >= ? order by case_id",
        [first_day],
    )
    return [
        {"case_id": case_id, "observed_at": received_at.astimezone(UTC) + timedelta(hours=hours), **outcome}
        for case_id, received_at, day, decision, predicted in cases.fetchall()
        for hours, outcome in _draw(Random(f"fate {case_id}"), truth[case_id], predicted, decision, day in checked)
    ]


def _draw(rng: Random, label: str, predicted: str | None, decision: str, checked: bool) -> Iterator[tuple[int, Row]]:
    """A case's outcomes, each with the hours after which it is observed."""
    if decision == "accept":
        yield rng.randint(30, 72), _payment(predicted)
        if checked:
            yield rng.randint(26, 48), {"source": "quality_check", "label": label}
        if predicted != label and rng.random() < COMPLAINT_RATE:
            yield rng.randint(30, 120), {"source": "complaint", "label": label}
    else:
        yield rng.randint(110, 150), _payment(label)
        if rng.random() < ADJUDICATION_RATE:
            yield rng.randint(120, 170), {"source": "adjudication", "label": label}


def _payment(decided_class: str | None) -> Row:
    return {"source": "payments", "result": "paid" if decided_class == "readable" else "resubmitted"}
