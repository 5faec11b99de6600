"""From the published warehouse to a morning report's file."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from cronsim import CronSim

from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning import plots
from reviewdesk.report.morning.figures import ROWS, Figures, read_figures
from reviewdesk.report.morning.verdict import judge
from reviewdesk.report.templating import prepare, write_page
from reviewdesk.storage.s3 import SCHEME
from reviewdesk.warehouse.access import connect

TEMPLATE = "morning.html"
GRACE = timedelta(hours=6)  # for a scheduled run to end


def read(project: Project, day: date | None) -> Figures:
    with ThreadPoolExecutor(1) as pool, connect(project.root) as db:
        pool.submit(prepare, TEMPLATE)  # DuckDB leaves the interpreter free meanwhile
        return read_figures(db, project.settings, day)


def render(
    path: Path, project: Project, figures: Figures | None, run: Run | None, failure: str | None
) -> dict[str, Any]:
    """Write the page, and return its verdict. `run` is the last one, unless the page is of an earlier day."""
    settings = project.settings
    verdict = judge(figures, settings.policy.max_risk, failed=failure is not None)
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
    return {"verdict": verdict.name, "reasons": verdict.reasons}


def image_link(image: str, endpoint: str | None) -> str:
    """Where a browser finds a stored path, from `reports/`. A link to S3 holds no credentials, and may ask for some."""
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
