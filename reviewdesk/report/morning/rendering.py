"""Query the published warehouse and render a morning report."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim

from reviewdesk.holds.summary import hold_status
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.report.morning import plots
from reviewdesk.report.morning.comparisons import PhotoComparison, compare
from reviewdesk.report.morning.figures import ROWS, Figures, read_figures
from reviewdesk.report.morning.verdict import Verdict, incident_chains, judge, troubles
from reviewdesk.report.navigation import Links
from reviewdesk.report.photo_copies import copy_photos
from reviewdesk.report.templating import now, prepare, write_page
from reviewdesk.runs.steps import read_steps
from reviewdesk.warehouse.access import current_tables

GRACE = timedelta(hours=6)  # the time allowed for a scheduled run, before the page calls itself out of date
MOST_TROUBLES = 3  # on the first screen


class Content(NamedTuple):
    """What a page shows. It is empty if a run failed and the warehouse cannot be read."""

    figures: Figures | None = None
    comparisons: Sequence[PhotoComparison] = ()
    photos: Mapping[str, str] = {}  # addresses, by case id


class MorningReport(Verdict):
    day: date | None  # None if a run failed and there are no figures
    report: Path


def read(project: Project, day: date | None) -> Content:
    """All that comes from the warehouse, which can be read even if the lake has failed."""
    shows_photos = project.settings.report.photos
    with ThreadPoolExecutor(1) as pool, current_tables(project.root) as db:
        pool.submit(prepare, "morning")  # runs while DuckDB has released the GIL
        figures = read_figures(db, project.settings, day)
        incidents = [incident for chain in incident_chains(figures) for incident in chain if shows_photos]
        comparisons = compare(db, project.root, incidents, figures.last or figures.day)
    compared = [case for each in comparisons if each.after for case in each.before + each.after]
    photos = copy_photos(project, [*compared, *figures.rows["mistakes"]])
    comparisons = [each.having(photos) for each in comparisons]
    return Content(figures, [each for each in comparisons if each.before and each.after], photos)


def render(path: Path, project: Project, content: Content, run: Run | None, failure: str | None) -> MorningReport:
    """Write the page. `run` is the last run, or None for the page of an earlier day or of a failure."""
    settings, figures = project.settings, content.figures
    verdict = judge(figures, settings, failed=failure is not None)
    day = figures.day if figures else None
    release = next((row["release"] for row in reversed(figures.rows["decided_by"])), None) if figures else None
    write_page(
        path,
        "morning.html",
        **content._asdict(),
        name=project.root.name,
        settings=settings,
        links=Links(project).row(path.name, day, release),
        written=now(settings.timezone),
        verdict=verdict,
        steps=read_steps(project, run) if run else [],
        standing=hold_status(project) if run else None,
        troubles=troubles(figures, settings) if figures and failure is None else [],
        failure=failure,
        run=run,
        due=run and _next_due(project, run),
        most=ROWS,
        most_troubles=MOST_TROUBLES,
        plots=plots,
    )
    return {"day": day, "report": path, **verdict}


def _next_due(project: Project, run: Run) -> datetime | None:
    """When the first scheduled run of a later day should have replaced this run's page."""
    zone = ZoneInfo(project.settings.timezone)
    day_end = datetime.combine(datetime.fromisoformat(run.started_at).astimezone(zone), time(23, 59, 59), zone)
    return next((at + GRACE for at in CronSim(project.settings.schedule, day_end)), None)
