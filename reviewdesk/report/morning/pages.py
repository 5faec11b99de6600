"""Write the morning report's files: one dated page a day, and `index.html`, which shows the last run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, cast

from reviewdesk.errors import UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.runs import Run, failure_message, is_backdated, last_run, read_runs
from reviewdesk.project import Project
from reviewdesk.report import page_files
from reviewdesk.warehouse.versions import LINK

if TYPE_CHECKING:
    from reviewdesk.report.morning.figures import Figures
    from reviewdesk.report.morning.rendering import MorningReport

INDEX = f"{page_files.FOLDER}/{page_files.INDEX}"
DATED = f"{page_files.FOLDER}/{page_files.MORNINGS}"

log = logging.getLogger(__name__)


def report(project: Project, day: date | None = None) -> "MorningReport":
    """Write a day's page again. The latest day's is also `index.html`."""
    with project.lock():
        run = last_run(Lake(project.lake))
        if run and _has_failed(run) and day is None:
            page = _write_failure(project, run.message or "")
        else:
            page = _write(project, run, day)
        _tidy(project)
        return page


def update_report(project: Project, run: Run) -> Path | None:
    """The nightly task. It never fails the run: if the page cannot be written, the outdated one is removed."""
    with _logging_errors(project):
        if run.status != "published" and _is_up_to_date(project):
            return latest_page(project)
        latest = _write(project, run)["report"]
        later = [page for page in project.root.glob(DATED) if page.name > latest.name]
        if later and not is_backdated(read_runs(Lake(project.lake), run)):  # then a run with a fast clock wrote them
            for page in later:
                page.unlink()
        if keep := project.settings.report.keep:
            for page in sorted(project.root.glob(DATED), key=lambda page: page.stat().st_mtime_ns)[:-keep]:
                page.unlink()
        _tidy(project)
    return latest_page(project)


def report_failure(project: Project, error: BaseException) -> None:
    """Show the failure at the top of `index.html`, even if it is the lake that has failed."""
    with _logging_errors(project):
        if not isinstance(error, UsageError) or _has_failed(last_run(Lake(project.lake))):  # else no run began
            _write_failure(project, failure_message(error))


def latest_page(project: Project) -> Path | None:
    return index if (index := project.root / INDEX).is_file() else None


def _is_up_to_date(project: Project) -> bool:
    """`index.html` is a hard link to a dated page, unless it shows a failure. A hold or a build outdates it."""
    index, warehouse = latest_page(project), project.root / LINK
    if not index or not any(map(index.samefile, project.root.glob(DATED))):
        return False
    return not warehouse.exists() or warehouse.stat().st_mtime_ns <= index.stat().st_mtime_ns


def _has_failed(run: Run | None) -> bool:
    return run is not None and run.status == "failed"


def _write(project: Project, run: Run | None, day: date | None = None) -> "MorningReport":
    from reviewdesk.report.morning.rendering import read, render  # slow, and not needed if nothing is new

    content = read(project, day)
    figures = cast("Figures", content.figures)
    path = project.root / page_files.FOLDER / page_files.morning_name(figures.day)
    is_index = figures.is_latest and not _has_failed(run)
    page = render(path, project, content, run if is_index else None, None)
    if is_index:
        page_files.make_index(path)
    return page


def _write_failure(project: Project, message: str) -> "MorningReport":
    from reviewdesk.report.morning.rendering import Content, read, render

    content = Content()
    with suppress(Exception):  # the warehouse may be absent, or be what has failed
        content = read(project, None)
    return render(project.root / INDEX, project, content, None, message)


def _tidy(project: Project) -> None:
    """After pages have come or gone: mend the links between them, and delete the photos that none shows."""
    from reviewdesk.report.navigation import update_links
    from reviewdesk.report.photo_copies import remove_unshown_photos

    update_links(project)
    remove_unshown_photos(project.root / page_files.FOLDER)


@contextmanager
def _logging_errors(project: Project) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning(f"The morning report could not be written: {error}. Fix that, and run `reviewdesk report`.")
        with suppress(OSError):
            (project.root / INDEX).unlink()
