"""Build and run the demo, with the same functions that the commands call."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import TypedDict, cast

from reviewdesk.database import records
from reviewdesk.demo import owned_files, story, traffic
from reviewdesk.demo.captures import shoot
from reviewdesk.demo.labelled_set import write_labelled
from reviewdesk.demo.outcomes import outcomes
from reviewdesk.demo.photos import read_photos
from reviewdesk.demo.receipts import Receipt, made_up
from reviewdesk.demo.reviewers import GeneratedDesk, roster
from reviewdesk.errors import ReviewdeskError
from reviewdesk.flows.build import run_build
from reviewdesk.flows.nightly import run_nightly
from reviewdesk.holds.cost import HoldCost, hold_cost
from reviewdesk.holds.placing import add_hold
from reviewdesk.lake.holds import DEVICE
from reviewdesk.lake.store import Record
from reviewdesk.project import Project
from reviewdesk.release.adopt import adopt
from reviewdesk.release.promotion import promote
from reviewdesk.release.results import BuildResult
from reviewdesk.release.split import split
from reviewdesk.release.train import train
from reviewdesk.report.morning.pages import INDEX, report
from reviewdesk.report.morning.rendering import MorningReport
from reviewdesk.runs.published_alerts import read_alerts
from reviewdesk.runs.steps import Step, read_steps
from reviewdesk.warehouse.access import connect

SHARES = (40, 12, 34, 14)  # train, calibration, threshold and test, in percent
TARGETS = (0.02, 0.05, 0.1)
# The errors that the target must allow among the threshold receipts. Under 3, even zero errors certify nothing.
ERRORS_ALLOWED = 6
UNCERTIFIED_THRESHOLD = 0.95
DAY = timedelta(days=1)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Size:
    labelled_receipts: int = 2200
    labelled_cases: int = 3000
    training_steps: int | None = None
    captures: int = 500  # of each source of traffic
    days: int = 35
    cases_per_day: int = 1000
    # The runs, in days before today. Every accepted case of the first gets a label.
    nights: tuple[int, ...] = (28, 19, 11, 4, 1, 0)
    build_night: int = 11  # the run after which a release is built from production: the last before the faults


class DemoRelease(TypedDict):
    release: str
    threshold: float
    certified: bool
    conflict: Record | None
    limits: dict[str, float]
    report: str


class PeriodRisk(TypedDict):
    first_day: date
    last_day: date
    devices: list[Record]  # rows of `risk_between`


class ProductionBuild(TypedDict):
    day: date
    result: BuildResult


class DemoHold(TypedDict):
    hold_id: int
    device: str
    cost: HoldCost | None


class Demo(DemoRelease):
    project: Path
    generated: list[str]
    labelled_receipts: int
    runs: int
    captures: int
    story: str
    production_build: ProductionBuild
    incidents: list[Record]
    steps: list[Step]  # as the last morning's page has them, before the hold
    hold: DemoHold
    mornings: list[MorningReport]
    morning_report: Path
    all_days: PeriodRisk
    checked_days: PeriodRisk


def build(root: Path, photos: Path | None = None, size: Size | None = None) -> Demo:
    """Make an example project in `root`, in place of any earlier demo, and run it through yesterday."""
    root, size, today = root.expanduser().resolve(), size or Size(), datetime.now(UTC).date()
    owned_files.check(root)
    labelled, customers = _receipts(size, photos, root)
    # The target is declared from the number of receipts alone, before any is scored.
    evidence = len(labelled) * SHARES[2] / sum(SHARES)
    max_risk = next((risk for risk in TARGETS if risk * evidence >= ERRORS_ALLOWED), TARGETS[-1])
    project = owned_files.start(root, max_risk)

    log.info("Capturing %d labelled receipts, and splitting them.", len(labelled))
    populations = split(project, write_labelled(root, labelled, size.labelled_cases), SHARES)["populations"]
    log.info("Training the reference model on %d captures.", populations["train"]["cases"])
    release = _release(project, train(project, size.training_steps)["model"], size.cases_per_day)

    log.info("Capturing other receipts for the traffic, and scoring them.")
    shots = traffic.stock(customers, size.captures)
    shoot(shots, root, "Capturing the traffic")
    scores = traffic.score(project, release["release"], shots)

    nights = [today - ago * DAY for ago in (size.days, *size.nights)]
    periods = [[start + n * DAY for n in range((end - start).days)] for start, end in itertools.pairwise(nights)]
    days = list(itertools.chain(*periods))
    for night in _operate(project, list(traffic.arrivals(days, size.cases_per_day, shots)), scores, periods):
        if night == today - size.build_night * DAY:
            log.info("Building a release from production.")
            production_build = ProductionBuild(day=night, result=run_build(root, from_production=True))
    # The desk's reviews come a run late here, so the earlier pages were written without them.
    mornings = [report(project, period[-1]) for period in periods]
    steps, hold = read_steps(project), _hold(project)
    return {
        "project": root,
        "generated": [*([] if photos else ["receipts"]), "captures", "labels", "devices", "traffic", "reviewers"],
        **release,
        "labelled_receipts": len(labelled),
        "runs": len(periods),
        "captures": len(shots),
        "story": story.SUMMARY,
        "production_build": production_build,
        "incidents": read_alerts(project),
        "steps": steps,
        "hold": hold,
        "mornings": mornings,
        "morning_report": root / INDEX,
        "all_days": _period_risk(project, days),
        "checked_days": _period_risk(project, periods[0]),
    }


def _receipts(size: Size, photos: Path | None, root: Path) -> tuple[list[Receipt], list[Receipt]]:
    """The receipts to label, and other ones for the traffic."""
    if photos is None:
        labelled = size.labelled_receipts
        receipts = made_up(labelled + size.captures * len(story.SOURCES))
    else:
        receipts = read_photos(photos.expanduser(), size.labelled_receipts * 4 // 3, skip=root)
        labelled = len(receipts) * 3 // 4
    return receipts[:labelled], receipts[labelled:]


def _release(project: Project, model: Path, cases_per_day: int) -> DemoRelease:
    """Build a release and promote it. With too few photos the build meets a conflict; adopt an uncertified one then."""
    log.info("Building a release.")
    built = run_build(project.root, model=str(model), cases_per_day=cases_per_day)
    found = cast(DemoRelease, {key: built.get(key) for key in DemoRelease.__annotations__})
    if built["release"] is None:
        adopted = adopt(project, UNCERTIFIED_THRESHOLD, model=model)
        return found | {"release": adopted.id, "threshold": UNCERTIFIED_THRESHOLD}
    promote(project, built["release"])
    return found


def _operate(
    project: Project, cases: Sequence[traffic.GeneratedCase], scores: traffic.Scores, periods: Sequence[Sequence[date]]
) -> Iterator[date]:
    """Run after each period, and yield that day. The reviews and outcomes of its cases go to later runs."""
    truth = {case.case_id: case.shot.label for case in cases}
    desk = GeneratedDesk(project, truth)
    reviews: list[owned_files.Row] = []
    pending: list[owned_files.Row] = []
    owned_files.deliver(project, "roster", "changes", roster(periods[-1][-1]))
    for number, days in enumerate(periods, 1):
        night = days[-1] + DAY
        log.info("Run %d of %d: the traffic through %s.", number, len(periods), days[-1])
        sent = [case for case in cases if case.received_at.date() in days]
        if number < len(periods):
            traffic.send_log(project, night, sent, scores)
        else:
            traffic.send_images(project, night, sent)
        owned_files.deliver(project, "reviews", night, reviews)
        owned_files.deliver(project, "outcomes", night, [row for row in pending if row["observed_at"].date() < night])
        pending = [row for row in pending if row["observed_at"].date() >= night]
        if refused := run_nightly(project.root, str(night))["refused"]:
            raise ReviewdeskError(f"One of the demo's own files was refused. {refused[0]['message']}")
        reviews = desk.work(last_day=night)
        with connect(project.root) as warehouse:
            pending += outcomes(warehouse, truth, days[0], checked=periods[0])
        yield night


def _hold(project: Project) -> DemoHold:
    device = story.DARKENED.name
    cost = hold_cost(project, DEVICE, device)
    return {"hold_id": add_hold(project, DEVICE, device, "darker photos").hold_id, "device": device, "cost": cost}


def _period_risk(project: Project, days: Sequence[date]) -> PeriodRisk:
    with connect(project.root) as warehouse:
        query = f"""
            select device, cases, accepted, coverage, basis, risk, risk_low, risk_high
            from risk_between('{days[0]}', '{days[-1]}')
            where predicted_class = '(all)'
            order by device = '(all)', cases desc
        """
        return {"first_day": days[0], "last_day": days[-1], "devices": records(warehouse, query)}
