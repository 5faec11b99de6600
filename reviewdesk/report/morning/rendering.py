"""Query the published warehouse and render a morning report."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from urllib.parse import quote
from zoneinfo import ZoneInfo

from cronsim import CronSim

from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning import plots
from reviewdesk.report.morning.figures import ROWS, Figures, read_figures
from reviewdesk.report.morning.verdict import Verdict, judge
from reviewdesk.report.templating import prepare, write_page
from reviewdesk.storage.s3 import SCHEME
from reviewdesk.warehouse.access import connect

TEMPLATE = "morning.html"
GRACE = timedelta(hours=6)  # the time allowed for a scheduled run, before the page calls itself out of date


def read(project: Project, day: date | None) -> Figures:
    with ThreadPoolExecutor(1) as pool, connect(project.root) as db:
        pool.submit(prepare, TEMPLATE)  # runs while DuckDB has released the GIL
        return read_figures(db, project.settings, day)


class MorningReport(Verdict):
    day: date | None  # None if a run failed and there are no figures
    report: Path


def render(
    path: Path, project: Project, figures: Figures | None, run: Run | None, failure: str | None
) -> MorningReport:
    """Write the page. `run` is the last run, or None for the page of an earlier day."""
    settings = project.settings
    verdict = judge(figures, settings, failed=failure is not None)
    write_page(
        path,
        TEMPLATE,
        name=project.root.name,
        settings=settings,
        figures=figures,
        verdict=verdict,
        failure=failure,
        run=run,
        due=run and _next_due(project, run),
        most=ROWS,
        plots=plots,
        image_link=partial(image_link, endpoint=settings.s3.endpoint),
    )
    return {"day": figures.day if figures else None, "report": path, **verdict}


def image_link(image: str, endpoint: str | None) -> str:
    """The URL of a stored image path, relative to `reports/`. S3 links are unsigned, so they may ask for a login."""
    if not image.startswith(SCHEME):
        return f"{'file://' if image.startswith('/') else '../'}{quote(image)}"
    bucket, _, key = image.removeprefix(SCHEME).partition("/")
    if endpoint:
        return f"{endpoint}/{quote(bucket)}/{quote(key)}"
    return f"https://s3.console.aws.amazon.com/s3/object/{quote(bucket)}?prefix={quote(key)}"


def _next_due(project: Project, run: Run) -> datetime | None:
    """When the first scheduled run of a later day should have replaced this run's page."""
    zone = ZoneInfo(project.settings.timezone)
    day_end = datetime.combine(datetime.fromisoformat(run.started_at).astimezone(zone), time(23, 59, 59), zone)
    return next((at + GRACE for at in CronSim(project.settings.schedule, day_end)), None)
