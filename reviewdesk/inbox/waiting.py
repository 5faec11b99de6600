"""Which rows must wait: those whose time is still to come, and cases whose image may still be arriving."""

import logging
from datetime import datetime, timedelta

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, literal
from reviewdesk.inbox.readers.signatures import signature_of
from reviewdesk.lake.datasets import Dataset
from reviewdesk.project import Project

CLOCK_TOLERANCE = timedelta(days=1)  # a row that is no further ahead is stored at once
SHORTEST_HEADER = 12  # bytes

log = logging.getLogger(__name__)


def due_rows(dataset: Dataset, rows: Relation, now: datetime) -> Relation:
    """The rows whose time has come."""
    if dataset.time is None:
        return rows
    return Relation(f"(from {rows} where {dataset.time} <= {literal(now + CLOCK_TOLERANCE)})")


def without_late_images(
    db: Database, scored: Relation, given_up: Relation, project: Project, as_of: datetime
) -> Relation:
    """The scored cases, less those of recent days whose image is missing or may be cut short, unless `given_up`."""
    oldest = as_of - timedelta(days=project.settings.desk.expire_days)
    failed = db.execute(f"""
        select line, image, fallback from {scored} anti join {given_up} using (case_id)
        where fallback in ('missing_image', 'unreadable_image') and image is not null
            and received_at >= {literal(oldest)}
    """).fetchall()
    images = {line: path for line, path, reason in failed if reason == "missing_image" or _may_be_cut(project, path)}
    if images:
        log.warning(
            f"Cases that wait for an image that is missing or cut short: {len(images):,}. The first is %s. "
            "Paths are absolute or relative to their list: if that one is wrong, mend the list now.",
            images[min(images)],
        )
    late = create(db, "late_images", pa.table({"line": pa.array(list(images), pa.int64())}))
    return Relation(f"(from {scored} anti join {late} using (line))")


def _may_be_cut(project: Project, image: str) -> bool:
    """False for a file that no further bytes can turn into an image."""
    from reviewdesk.scoring.images import BadImage, read_image

    try:
        content = read_image(project.image(image))
    except BadImage:  # an uploader may keep its file closed to others until it is complete
        return True
    is_preallocated = content.startswith(b"\0\0")
    return len(content) < SHORTEST_HEADER or is_preallocated or signature_of(content) in ("image", "PDF")
