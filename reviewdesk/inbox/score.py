"""Score a batch's images in parts. Each finished part is kept on disk, so a run that dies loses only the others."""

import logging
import shutil
import time
import uuid
from collections.abc import Iterator
from itertools import tee
from typing import TYPE_CHECKING, Protocol

import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from reviewdesk.database import Database, one, parquet, parts
from reviewdesk.files import replacing
from reviewdesk.project import Project
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.release import Release

if TYPE_CHECKING:
    from reviewdesk.scoring.images import ImagePath

FOLDER = "scored"
SECONDS_BETWEEN_LOGS = 60

log = logging.getLogger(__name__)


class Workers(Protocol):
    def part_size(self, images: int) -> int: ...

    def predict(self, release: Release, parts: Iterator[list["ImagePath"]], progress: Progress) -> Iterator[pa.Table]:
        """Each part's `logits` and `fallback`, in order."""


def score_images(db: Database, cases: str, project: Project, release: Release, batch: str, workers: Workers) -> None:
    """Make the table `scored`, with the `line`, `logits` and `fallback` of each of `cases`."""
    folder = project.work / FOLDER / f"{batch}-{release.id}"
    db.execute("create or replace table scored (line bigint, image varchar, logits double[], fallback varchar)")
    if kept := list(folder.glob("*.parquet")):
        # A fallback is tried again, since its image may have come meanwhile.
        db.execute(f"""
            insert into scored by name
            from {parquet(kept)} semi join (from {cases}) using (line, image) where fallback is null
        """)
    db.execute(
        f"create or replace table unscored as select line, image from (from {cases}) anti join scored using (line)"
    )
    done, left = one(db, "select count(*) from scored"), one(db, "select count(*) from unscored")
    if done:
        log.info("Going on after the %s images that an earlier run scored.", f"{done:,}")

    asked, answered = tee(parts(db, "from unscored order by line", workers.part_size(left)))
    paths = ([path and project.image(path) for path in part["image"].to_pylist()] for part in asked)
    total, logged = done + left, time.monotonic()
    with tqdm(initial=done, total=total, desc="Scoring", unit="image", disable=None) as bar:
        for scores, part in zip(workers.predict(release, paths, bar.update), answered, strict=True):
            part = part.append_column("logits", scores["logits"]).append_column("fallback", scores["fallback"])
            with replacing(folder / f"{uuid.uuid4().hex}.parquet") as draft:
                pq.write_table(part, draft)
            db.register("part", part)
            db.execute("insert into scored by name from part")
            done += len(part)
            if bar.disable and time.monotonic() > logged + SECONDS_BETWEEN_LOGS:
                log.info("Scored %s of %s images.", f"{done:,}", f"{total:,}")
                logged = time.monotonic()


def forget_parts(project: Project) -> None:
    """For when every batch is stored or refused."""
    shutil.rmtree(project.work / FOLDER, ignore_errors=True)
