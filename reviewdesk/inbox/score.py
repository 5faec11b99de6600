"""Score a batch's images in parts. Each finished part is checkpointed on disk, so an interrupted run resumes."""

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

from reviewdesk.database import Database, Relation, create, one, parquet, parts
from reviewdesk.errors import InaccessibleError, Refused
from reviewdesk.files import replacing
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project
from reviewdesk.scoring.cores import Progress
from reviewdesk.scoring.photo_measures import MEASURES
from reviewdesk.scoring.release import Release

if TYPE_CHECKING:
    from reviewdesk.scoring.images import ImagePath

CHECKPOINTS = "scored"
SCORED = {"logits": pa.list_(pa.float64()), "fallback": pa.string()} | dict.fromkeys(MEASURES, pa.float64())
SECONDS_BETWEEN_LOGS = 60

log = logging.getLogger(__name__)


class Workers(Protocol):
    def part_size(self, images: int) -> int: ...

    def predict(self, release: Release, parts: Iterator[list["ImagePath"]], progress: Progress) -> Iterator[pa.Table]:
        """Each part's columns of `SCORED`, in order."""


def score_images(
    db: Database, cases: Relation, project: Project, release: Release, batch: str, workers: Workers, run: Run
) -> Relation:
    """The cases with the columns of `SCORED` filled in. The devices that scored them are noted in `run`."""
    folder = project.work / CHECKPOINTS / f"{batch}-{release.id}"
    create(db, "scored", pa.schema({"line": pa.int64(), "image": pa.string(), **SCORED}).empty_table())
    if checkpoints := list(folder.glob("*.parquet")):  # fallbacks are retried, since an image may have arrived since
        finished = f"from {parquet(checkpoints)} semi join {cases} using (line, image) where fallback is null"
        db.execute(f"insert into scored by name {finished}")
    unscored = create(db, "unscored", f"(select line, image from {cases} anti join scored using (line))")
    done, left = one(db, "select count(*) from scored"), one(db, f"select count(*) from {unscored}")
    if done:
        log.info("Going on after the %s images that an earlier run scored.", f"{done:,}")

    inputs, outputs = tee(parts(db, f"from {unscored} order by line", workers.part_size(left)))
    paths = ([path and project.image(path) for path in part["image"].to_pylist()] for part in inputs)
    total, logged = done + left, time.monotonic()
    try:
        with tqdm(initial=done, total=total, desc="Scoring", unit="image", disable=None) as bar:
            for scores, part in zip(workers.predict(release, paths, bar.update), outputs, strict=True):
                part = pa.table(
                    {name: part[name] for name in part.column_names} | {name: scores[name] for name in SCORED}
                )
                with replacing(folder / f"{uuid.uuid4().hex}.parquet") as draft:
                    pq.write_table(part, draft)
                db.from_arrow(part).insert_into("scored")
                run.scored_on = sorted({*run.scored_on, scores.schema.metadata[b"scored_on"].decode()})
                done += len(part)
                if bar.disable and time.monotonic() > logged + SECONDS_BETWEEN_LOGS:
                    log.info("Scored %s of %s images.", f"{done:,}", f"{total:,}")
                    logged = time.monotonic()
    except InaccessibleError as error:
        raise Refused(f"its image {error}") from error
    filled = ", ".join(f"scored.{name} as {name}" for name in SCORED)
    return Relation(f"(select cases.* replace ({filled}) from {cases} as cases join scored using (line))")


def delete_checkpoints(project: Project) -> None:
    shutil.rmtree(project.work / CHECKPOINTS, ignore_errors=True)
