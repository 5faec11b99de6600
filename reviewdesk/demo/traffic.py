"""Generate the daily cases, and deliver them to the inbox with a few faults.

Alerts need weeks of traffic, and that many images would take too long to make. So cases are sampled with
replacement from a stock of captures.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import cycle
from random import Random

from reviewdesk.demo import story
from reviewdesk.demo.captures import CLASSES, FOLDER, Shot
from reviewdesk.demo.owned_files import Row, deliver
from reviewdesk.demo.receipts import Receipt
from reviewdesk.project import Project
from reviewdesk.scoring.photo_measures import MEASURES
from reviewdesk.scoring.release import load_release

WEEK = (1.2, 1.1, 1.1, 1.1, 1.2, 0.7, 0.6)  # volume, from Monday
HOURS = (2, 1, 1, 1, 1, 2, 4, 8, 13, 17, 18, 19, 24, 22, 17, 16, 17, 20, 21, 17, 13, 9, 6, 3)  # volume, from midnight
CLASS_SHARES = (0.76, 0.14, 0.10)
COUNTRIES = {"GB": 55, "IE": 20, "NL": 15, "PT": 10}
URGENT = 0.05

Scores = Mapping[str, Row]  # a log's columns for each capture, by its image


@dataclass(frozen=True)
class GeneratedCase:
    case_id: str
    shot: Shot
    received_at: datetime
    urgent: bool
    country: str


def stock(receipts: Sequence[Receipt], each: int) -> list[Shot]:
    """`each` captures per source. Receipts are reused when they run out."""
    rng, fresh = Random("stock"), cycle(receipts)
    sources = [source for source in story.SOURCES for _ in range(each)]
    return [
        Shot(f"demo-stock-{number:04d}", next(fresh), source, *rng.choices(CLASSES, CLASS_SHARES))
        for number, source in enumerate(sources)
    ]


def arrivals(days: Sequence[date], cases_per_day: int, shots: Sequence[Shot]) -> Iterator[GeneratedCase]:
    """The cases of those days, in order of time. The last day counts as yesterday."""
    rng = Random("traffic")
    stocks = {source: [shot for shot in shots if shot.device == source] for source in story.SOURCES}
    for day in days:
        weights = story.weights((days[-1] - day).days + 1, day.weekday() >= 5)
        count = round(cases_per_day * WEEK[day.weekday()] * rng.gauss(1, 0.04))
        seconds = sorted(hour * 3600 + rng.randrange(3600) for hour in rng.choices(range(24), HOURS, k=count))
        sources = rng.choices(list(weights), list(weights.values()), k=count)
        drawn = [rng.choice(stocks[source]) for source in sources]
        for number, (second, shot) in enumerate(zip(seconds, drawn, strict=True)):
            [country] = rng.choices(list(COUNTRIES), list(COUNTRIES.values()))
            received_at = datetime.combine(day, time(), UTC) + timedelta(seconds=second)
            yield GeneratedCase(f"demo-{day:%Y%m%d}-{number:04d}", shot, received_at, rng.random() < URGENT, country)


def score(project: Project, release: str, shots: Sequence[Shot]) -> Scores:
    """What the release makes of each capture: its logits, and the measures of the photo."""
    scored = load_release(project.releases / release).predict([project.root / shot.image for shot in shots])
    columns = [f"logit_{name}" for name in CLASSES]
    return {
        shot.image: dict(zip(columns, row["logits"], strict=True)) | {name: row[name] for name in MEASURES}
        for shot, row in zip(shots, scored.to_pylist(), strict=True)
    }


def send_log(project: Project, night: date, cases: Sequence[GeneratedCase], scores: Scores) -> None:
    """Deliver the cases as a scored log."""
    deliver(project, "scores", night, [{**_row(case), **scores[case.shot.image]} for case in cases])


def send_images(project: Project, night: date, cases: Sequence[GeneratedCase]) -> None:
    """Deliver the cases as images to score. One upload is lost, one is truncated, and three rows are bad."""
    rows, rng = [_row(case) for case in cases], Random("mishaps")
    whole = (project.root / cases[0].shot.image).read_bytes()
    (project.root / FOLDER / "demo-broken.jpg").write_bytes(whole[: len(whole) // 2])
    for place, name in zip(rng.sample(range(len(rows)), 2), ("lost", "broken"), strict=True):
        rows[place] = {**rows[place], "image": f"../../{FOLDER}/demo-{name}.jpg"}
    for fault in ({"case_id": ""}, {"case_id": "demo-undated", "received_at": "n/a"}, {"device": "fax"}):
        rows.append({**rng.choice(rows[: len(cases)]), **fault})
    deliver(project, "receipts", night, rows)


def _row(case: GeneratedCase) -> Row:
    return {
        "case_id": case.case_id,
        "received_at": case.received_at,
        "image": f"../../{case.shot.image}",
        "receipt_id": case.shot.receipt.id,
        "device": case.shot.device.name,
        "urgent": case.urgent,
        "country": case.country,
    }
