"""Start a run, and append its record to the lake however it ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.lake import Lake
from reviewdesk.lake.releases import active_release_id
from reviewdesk.lake.runs import Run, failure_message, last_run
from reviewdesk.project import Project
from reviewdesk.storage.faults import naming_disk_faults
from reviewdesk.warehouse.versions import LINK, Version


@contextmanager
def recorded_run(project: Project, as_of: str | None) -> Iterator[Run]:
    lake, zone, start = Lake(project.lake), project.settings.timezone, time.monotonic()
    _require_lake(project, lake)
    previous = last_run(lake)
    run = Run(
        run=previous.run + 1 if previous else 1,
        started_at=datetime.now(UTC).isoformat(),
        as_of=_parse_as_of(as_of, ZoneInfo(zone)).isoformat(),
        timezone=zone,
        release=active_release_id(project),
    )

    def record() -> None:
        run.seconds = round(time.monotonic() - start, 3)
        lake.append("runs", asdict(run))

    try:
        with naming_disk_faults(project.root):
            yield run
    except BaseException as error:
        run.status, run.message, run.figures = "failed", failure_message(error), []
        with suppress(OSError):  # writing may fail for the same reason, and the first error is the one to show
            record()
        raise
    record()


def _require_lake(project: Project, lake: Lake) -> None:
    """An unmounted disk or a mistyped address must not start a new lake, which would empty the warehouse."""
    version = None if lake.exists() else Version.published(project.root)
    if version and (manifest := version.manifest()) and manifest.batches:
        raise ReviewdeskError(
            f"{project.lake} holds no lake, but {LINK} was built from one. Mount or restore it, or correct `lake` in "
            f"reviewdesk.toml. To start afresh, delete {LINK}."
        )


def _parse_as_of(text: str | None, zone: ZoneInfo) -> datetime:
    try:
        moment = datetime.now(zone).replace(microsecond=0) if text is None else datetime.fromisoformat(text.strip())
        moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    except (ValueError, OverflowError):
        raise UsageError(f'--as-of "{text}" is not a time. Write 2026-03-04, or 2026-03-04T02:00.') from None
    tomorrow = datetime.now(zone).date() + timedelta(days=1)
    if moment.year < 1970 or moment.date() > tomorrow:
        raise UsageError(f'--as-of "{text}" is out of range. Give a day from 1970-01-01 to tomorrow, {tomorrow}.')
    return moment
