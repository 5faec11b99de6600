"""Split labelled cases into frozen populations: stratified by class and device, and grouped by receipt."""

import logging
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.database import Database, records, scratch
from reviewdesk.errors import Refused, StorageError, UsageError
from reviewdesk.files import sha256
from reviewdesk.inbox.labelled_file import read_labelled
from reviewdesk.lake import Lake
from reviewdesk.lake.populations import (
    POPULATIONS,
    SCHEMA,
    SPLITS,
    count_current,
    first_rows,
    freeze,
    read_frozen,
    with_device_names,
)
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.release.erased_cases import with_erasures
from reviewdesk.release.split_counts import PopulationCounts, ThinSlice, count_populations, thin_slices
from reviewdesk.stats.allocation import FREE, allocate, linked_groups
from reviewdesk.stats.arrays import Codes

DEFAULT_SHARES = (40, 15, 25, 20)

# A repeated case must agree on these. Images are compared by hash, not by path.
VALUES = [name for name in SCHEMA.names if name not in ("case_id", "population", "image", "file", "line")]
SCORES = ("logits", "top_probability", "logged_confidence")  # compared at the coarser precision of the two
FACTS = ("receipt_id", "device", "label")  # which a row with another model's scores must repeat, as it must any image

log = logging.getLogger(__name__)


class SplitResult(TypedDict):
    file: str
    rows_read: int
    stored: int
    rescored: int  # of those stored: known cases, with another model's scores
    duplicates: int
    retired: int
    shares: dict[str, float]
    populations: dict[str, PopulationCounts]
    thin: list[ThinSlice]


def split(
    project: Project,
    path: Path,
    shares: Sequence[float] | None = None,
    revision: str | None = None,
    replace: bool = False,
) -> SplitResult:
    """Add a file's cases to the populations, atomically, and count what each population then holds.

    `shares` are parts for all four populations, or for the three after `train`. They default to the last split's.
    `revision` names the model of the scores that name none. `replace` retires all earlier cases.
    """
    asked = _check_shares(shares) if shares is not None else None
    name = project.relative(path.resolve())
    incoming = _read(project, path, name, (revision or "").strip() or None)
    with project.lock(), scratch(project.work) as db:
        lake = Lake(project.lake)
        last = lake.latest(SPLITS)
        asked = asked or (last["asked_shares"] if last else list(DEFAULT_SHARES))
        frozen, classes = with_device_names(read_frozen(lake), project.settings.device_names), project.settings.classes
        current = count_current(lake)
        retired = len(frozen) if replace else len(frozen) - current
        if last and last["classes"] != classes[: len(last["classes"])] and pc.count(frozen["logits"][retired:]).as_py():
            raise UsageError(
                f"The populations hold scores for the classes {last['classes']}, in that order, and the settings "
                "now name others. Put `classes` back, or retire those cases with --replace."
            )
        has_images = incoming["image"].null_count < len(incoming)
        parts = np.array([asked[0] * has_images, *asked[1:]], float)
        rows = with_erasures(db, project, frozen, incoming)
        is_new = np.append(np.zeros(retired, bool), _first_occurrences(db, rows[retired:]))
        first = np.append(np.arange(retired), retired + first_rows(rows["case_id"][retired:]))
        is_case = is_new & (first == np.arange(len(rows)))
        rows = _assign_populations(rows, first, is_case, len(frozen), parts, has_images)
        cases, added = rows.filter(is_case), rows[len(frozen) :].filter(is_new[len(frozen) :])
        populations = count_populations(cases, classes)
        summary: SplitResult = {
            "file": name,
            "rows_read": len(incoming),
            "stored": len(added),
            "rescored": len(added) - int(is_case[len(frozen) :].sum()),
            "duplicates": len(incoming) - len(added),
            "retired": len(frozen["case_id"][len(frozen) - current :].unique()) if replace else 0,
            "shares": dict(zip(POPULATIONS, (parts / parts.sum()).tolist(), strict=True)),
            "populations": populations,
            "thin": thin_slices(populations, train_is_wanted=bool(parts[0])),
        }
        if len(added):
            context = {"split_at": datetime.now(UTC), "classes": classes, "asked_shares": asked, "replace": replace}
            freeze(lake, added, {**context, **summary})
            _warn_of_copies(cases)
    return summary


def _check_shares(shares: Sequence[float]) -> list[float]:
    if len(shares) not in (3, 4) or not all(0 <= share < math.inf for share in shares) or not any(shares[-3:]):
        raise UsageError(
            "--shares needs parts for train, calibration, threshold and test, such as 40,15,25,20, or for the last "
            "three alone. None may be negative, and one of the last three must be over 0."
        )
    return [0, *shares][-4:]


def _read(project: Project, path: Path, name: str, revision: str | None) -> pa.Table:
    """The file's rows, checked and cast to the lake's schema."""
    rows = read_labelled(project, path)
    if not len(rows):
        raise Refused(f"{name} was refused: it has no rows. Give it one for each labelled case.")
    rows = rows.append_column("file", pa.repeat(name, len(rows)))
    named = pc.coalesce(rows["model_revision"].cast(pa.string()), pa.scalar(revision, pa.string()))
    rows = rows.drop_columns("model_revision").append_column("model_revision", named)
    unknown = rows.filter(pc.field("population").is_valid() & ~pc.field("population").isin(POPULATIONS))
    if len(unknown):
        row = _row(unknown, 0)
        raise Refused(
            f'{name} was refused: "{row["population"]}" on line {row["line"]} is not a population. '
            f"Write one of {', '.join(POPULATIONS)}, or leave it empty."
        )
    blank = rows.filter(pc.field("image").is_null() & pc.field("logits").is_null() & pc.field("logged_class").is_null())
    # In a set of scores, a case that could not be scored is evidence too: it counts as referred.
    if len(blank) == len(rows) or (len(blank) and rows["image"].null_count < len(rows)):
        raise Refused(
            f"{name} was refused: line {blank['line'][0]} has neither an image nor scores "
            f"({len(blank):,} of {len(rows):,} rows are so). Fill in or remove those rows, and split again."
        )
    return rows.append_column("image_sha256", _hashes(project, rows)).select(SCHEMA.names).cast(SCHEMA)


def _hashes(project: Project, rows: pa.Table) -> pa.Array:
    def content(image: str) -> str | None:
        try:
            return sha256(path) if (path := project.image(image)).is_file() else None
        except StorageError:
            raise
        except (OSError, ValueError):
            return None

    images = rows["image"].unique().drop_null()
    with ThreadPoolExecutor() as pool:
        found = pool.map(content, images.to_pylist())
        hashes = list(progress_bar("Reading images", len(images), over=found))
    column = pa.array(hashes, pa.string()).take(pc.index_in(rows["image"], images))
    if len(missing := rows.filter(pc.and_(rows["image"].is_valid(), column.is_null()))):
        row = _row(missing, 0)
        raise Refused(
            f"{row['file']} was refused: the image {row['image']} on line {row['line']} is missing or cannot be opened "
            f"({len(missing):,} of {len(rows):,} rows are so). Paths are absolute, or relative to the file. "
            "Mend or remove those rows, and split again."
        )
    return column


def _assign_populations(
    rows: pa.Table, first: np.ndarray, is_case: np.ndarray, frozen: int, shares: np.ndarray, has_images: bool
) -> pa.Table:
    """Each row with its population. The first `frozen` are the lake's, and stay as they are.

    `first` is the first row of each row's case, and `is_case` marks those that are not retired.
    """
    groups = linked_groups(_codes(rows["receipt_id"]), _codes(rows["image_sha256"]))
    parts = _fixed_parts(rows, groups, frozen)
    # Images and scores are balanced separately, or new images would all go to `train`, which scores leave empty.
    balanced = is_case & ((np.arange(len(rows)) >= frozen) | (rows["image"].is_valid().to_numpy() == has_images))
    labels, devices = _codes(rows["label"]), _codes(rows["device"])
    parts[balanced] = allocate(groups[balanced], labels[balanced], devices[balanced], parts[balanced], shares.tolist())
    return rows.set_column(0, "population", pa.array(POPULATIONS).take(parts[first]))


def _first_occurrences(db: Database, rows: pa.Table) -> np.ndarray:
    """Whether each row is the first of its case from its model. A later one may only repeat it."""
    image_alone = pc.and_(rows["image"].is_valid(), pc.and_(rows["logits"].is_null(), rows["logged_class"].is_null()))
    model = pc.if_else(
        image_alone, "", pc.binary_join_element_wise(rows["model_revision"].fill_null(""), "scores", " ")
    )
    facts = [f"earlier.{name} != later.{name}" for name in (*FACTS, "image_sha256")]
    _refuse_differences(db, rows, first_rows(rows["case_id"]), facts, [*FACTS, "image_sha256"])
    original = first_rows(pc.binary_join_element_wise(rows["case_id"], model, "\n"))
    values = [f"earlier.{name} is distinct from later.{name}" for name in VALUES if name not in SCORES]
    _refuse_differences(db, rows, original, [*values, "not same_scores(earlier, later)"], VALUES)
    return original == np.arange(len(rows))


def _refuse_differences(
    db: Database, rows: pa.Table, original: np.ndarray, differ: list[str], names: list[str]
) -> None:
    repeats = original != np.arange(len(rows))
    db.register("earlier", rows.take(original[repeats]))
    db.register("later", rows.filter(repeats))
    query = f"from earlier positional join later select earlier, later where {' or '.join(differ)} order by later.line"
    for pair in records(db, f"{query} limit 1"):
        old, new = pair["earlier"], pair["later"]
        changed = [name.removesuffix("_sha256") for name in names if str(old[name]) != str(new[name])]
        way_out = "Remove the row, or give it a case_id of its own."
        if {*changed} <= {*SCORES, "logged_class"}:
            way_out = "If these are another model's scores, name it with --revision NAME."
        raise Refused(
            f'{new["file"]} was refused: case "{new["case_id"]}" on line {new["line"]} differs in '
            f"{' and '.join(changed)} from the one first read on line {old['line']} of {old['file']}. A frozen case "
            f"never changes. {way_out} To retire all the earlier cases, add --replace."
        )


def _fixed_parts(cases: pa.Table, groups: Codes, frozen: int) -> Codes:
    """The population that the lake or the file has given to each case's group, or `FREE`."""
    named = pc.index_in(cases["population"], pa.array(POPULATIONS)).fill_null(FREE).to_numpy()
    pinned = np.flatnonzero(named != FREE)
    anchor = np.full(groups.max() + 1, len(cases))  # each group's first row that names a population
    np.minimum.at(anchor, groups[pinned], pinned)
    parts = np.append(named, FREE)[anchor[groups]]
    for other in pinned[named[pinned] != parts[pinned]][:1]:
        members = np.flatnonzero(groups == groups[other])
        raise Refused(_clash_message(cases, anchor[groups[other]], other, members[members >= frozen], frozen))
    return parts


def _clash_message(cases: pa.Table, anchor: int, other: int, newcomers: Codes, frozen: int) -> str:
    def claim(index: int) -> str:
        row = _row(cases, index)
        verb = "is frozen in" if index < frozen else f"is put by line {row['line']} in"
        return f'receipt "{row["receipt_id"]}" {verb} {row["population"]}'

    start = f"{cases['file'][-1]} was refused: {claim(anchor)}, and {claim(other)}."
    if cases["receipt_id"][anchor] == cases["receipt_id"][other]:
        return f"{start} A receipt has one population, and never moves. Mend that line's population, or empty it."
    lines = cases["line"].take(newcomers).to_pylist()
    listed = ", ".join(map(str, lines[:10])) + (", ..." if len(lines) > 10 else "")
    return (
        f"{start} Identical images tie them together (see line {listed}), and no image may be in two populations. "
        "Remove the copy, or mend its receipt_id or population."
    )


def _warn_of_copies(cases: pa.Table) -> None:
    images = cases.select(["image_sha256", "image", "receipt_id", "label"]).drop_null().group_by("image_sha256")
    counts = images.aggregate([("image", "min"), ("receipt_id", "count_distinct"), ("label", "count_distinct")])
    for column, remark in (("receipt_id", "Their receipts are kept together."), ("label", "Check those labels.")):
        if len(copies := counts.filter(pc.field(f"{column}_count_distinct") > 1)):
            example = pc.min(copies["image_min"])
            log.warning(
                "Identical images with more than one %s: %d, such as %s. %s", column, len(copies), example, remark
            )


def _codes(column: pa.ChunkedArray) -> Codes:
    """Each value's index among the sorted distinct values, which does not depend on row order. NULL is -1."""
    return pc.index_in(column, column.unique().drop_null().sort()).fill_null(-1).to_numpy()


def _row(table: pa.Table, index: int) -> dict[str, Any]:
    return table.slice(index, 1).to_pylist()[0]
