"""The cases that customers send in, day by day, and the mishaps on their way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import cycle
from random import Random

from reviewdesk.demo.captures import CLASSES, DEVICES, Shot, shoot
from reviewdesk.demo.folder import Row, deliver
from reviewdesk.demo.receipts import Receipt
from reviewdesk.project import Project

WEEK = (1.2, 1.1, 1.1, 1.1, 1.2, 0.7, 0.6)  # volume, from Monday
HOURS = (2, 1, 1, 1, 1, 2, 4, 8, 13, 17, 18, 19, 24, 22, 17, 16, 17, 20, 21, 17, 13, 9, 6, 3)  # volume, from midnight
CLASS_SHARES = (0.76, 0.14, 0.10)
COUNTRIES = {"GB": 55, "IE": 20, "NL": 15, "PT": 10}
URGENT = 0.05
RETAKEN = 0.15  # of bad captures, the share whose receipt is the next to be captured again


@dataclass(frozen=True)
class Case:
    shot: Shot
    received_at: datetime
    urgent: bool
    country: str


def arrivals(days: Sequence[date], cases_per_day: int, receipts: Sequence[Receipt]) -> Iterator[Case]:
    """The cases of those days, in order of time. Receipts are used again when they run out."""
    rng, fresh, retake = Random("traffic"), cycle(receipts), None
    for day in days:
        shares = [device.weekend_share if day.weekday() >= 5 else device.share for device in DEVICES]
        hours = rng.choices(range(24), HOURS, k=round(cases_per_day * WEEK[day.weekday()] * rng.gauss(1, 0.04)))
        for number, second in enumerate(sorted(hour * 3600 + rng.randrange(3600) for hour in hours)):
            [device], [label] = rng.choices(DEVICES, shares), rng.choices(CLASSES, CLASS_SHARES)
            [country] = rng.choices(list(COUNTRIES), list(COUNTRIES.values()))
            shot = Shot(f"demo-{day:%Y%m%d}-{number:04d}", retake or next(fresh), device, label)
            retake = shot.receipt if label != "readable" and rng.random() < RETAKEN else None
            received_at = datetime.combine(day, time(), UTC) + timedelta(seconds=second)
            yield Case(shot, received_at, rng.random() < URGENT, country)


def send(project: Project, night: date, cases: Sequence[Case]) -> None:
    """Capture the cases, and deliver them as one file. One upload is lost, one breaks off, and three rows are bad."""
    shoot([case.shot for case in cases], project.root, "Capturing the traffic")
    rows = [_row(case) for case in cases]
    rng = Random(f"mishaps {night}")
    lost, broken = (project.root / case.shot.image for case in rng.sample(cases, 2))
    lost.unlink()
    broken.write_bytes(broken.read_bytes()[: broken.stat().st_size // 2])
    for fault in ({"case_id": ""}, {"case_id": f"demo-undated-{night}", "received_at": "n/a"}, {"device": "unknown"}):
        rows.append({**rng.choice(rows[: len(cases)]), **fault})
    deliver(project, "receipts", night, rows)


def _row(case: Case) -> Row:
    return {
        "case_id": case.shot.case_id,
        "received_at": case.received_at,
        "image": f"../../{case.shot.image}",
        "receipt_id": case.shot.receipt.id,
        "device": case.shot.device.name,
        "urgent": case.urgent,
        "country": case.country,
    }
