"""The labelled cases that `split` assigned to populations. Each record of `splits` commits one Parquet file.

A case has a row for each model that has scored it. A record with `replace` retires the rows of all before it, which
then only keep their receipts in their populations.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.files import sha256
from reviewdesk.lake.store import Lake, unique_name
from reviewdesk.project import Project
from reviewdesk.storage.s3 import S3Path

POPULATIONS = ("train", "calibration", "threshold", "test")
SPLITS, DATASET = "splits", "populations"
SCHEMA = pa.schema(
    {
        "population": pa.string(),
        "case_id": pa.string(),
        "receipt_id": pa.string(),
        "device": pa.string(),
        "label": pa.string(),
        "image": pa.string(),
        "image_sha256": pa.string(),
        "logits": pa.list_(pa.float64()),
        "top_probability": pa.float64(),
        "logged_class": pa.string(),
        "logged_confidence": pa.float64(),
        "model_revision": pa.string(),
        "defect_left": pa.float64(),
        "defect_top": pa.float64(),
        "defect_right": pa.float64(),
        "defect_bottom": pa.float64(),
        "file": pa.string(),
        "line": pa.int64(),
    }
)
HAS_SCORES = ds.field("logits").is_valid() | ds.field("logged_class").is_valid()


def read_population(lake: Lake, name: str, where: ds.Expression | None = None) -> pa.Table:
    """One population's cases, in order of `case_id`: of each, one row that meets `where`, with its image if any has."""
    if name not in POPULATIONS:
        raise ValueError(f"{name!r} is not one of {POPULATIONS}")
    own = ds.field("population") == name
    rows = _committed_cases(lake).to_table(filter=own if where is None else own & where)
    rows = rows.sort_by([("case_id", "ascending"), ("image", "ascending")])
    return rows.filter(first_rows(rows["case_id"]) == np.arange(len(rows)))


def first_rows(keys: pa.ChunkedArray) -> np.ndarray:
    """For each row, the index of the first with the same key."""
    codes = pc.index_in(keys, keys.unique()).to_numpy()
    return np.unique(codes, return_index=True)[1][codes]


def with_device_names(cases: pa.Table, names: Mapping[str, str]) -> pa.Table:
    """The cases with each alias in `device` replaced, since one may be declared after they were frozen."""
    found = pc.index_in(cases["device"], pa.array(list(names), pa.string()))
    device = pc.coalesce(pa.array(list(names.values()), pa.string()).take(found), cases["device"])
    return cases.set_column(cases.column_names.index("device"), "device", device)


def check_labels(name: str, cases: pa.Table, classes: Sequence[str]) -> None:
    """Raise if these cases of a population have a label that is no longer among the classes."""
    if unknown := sorted(set(cases["label"].unique().to_pylist()) - set(classes)):
        raise UsageError(f"The {name} population has cases of {', '.join(unknown)}. Put that back in `classes`.")


def read_ids(lake: Lake, name: str) -> pa.Table:
    """A population's ids and image hashes, retired ones included, for excluding its cases. No label is read."""
    columns = ["case_id", "receipt_id", "image_sha256"]
    return _committed_cases(lake, retired=True).to_table(columns, filter=ds.field("population") == name)


def read_membership(lake: Lake) -> pa.Table:
    """Each case's population and which inputs it has. No label or score is read, so nothing leaks from `test`."""
    columns = {name: ds.field(name) for name in ("population", "case_id", "receipt_id", "file", "model_revision")}
    kinds = {"has_image": ds.field("image").is_valid(), "has_logits": ds.field("logits").is_valid()}
    widths = {"has_scores": HAS_SCORES, "classes": pc.list_value_length(ds.field("logits"))}
    return _committed_cases(lake).to_table(columns | kinds | widths)


def frozen_image(project: Project, case: dict[str, Any]) -> Path | S3Path:
    """A case's image. Raise if it has changed since the split, as it could now be another population's image."""
    path = project.image(case["image"])
    if not path.is_file() or sha256(path) != case["image_sha256"]:
        raise ReviewdeskError(
            f'{path}, the image of case "{case["case_id"]}", is missing or has changed since it was split. '
            "Put the original back."
        )
    return path


def read_frozen(lake: Lake) -> pa.Table:
    """Every row, the retired ones first, for `split` alone. Other code reads only the population that it needs."""
    return _committed_cases(lake, retired=True).to_table()


def count_current(lake: Lake) -> int:
    """How many rows are not retired."""
    return _committed_cases(lake).count_rows()


def freeze(lake: Lake, cases: pa.Table, record: dict[str, Any]) -> None:
    """Add cases to their populations, with a row group for each, so that a reader of one skips the others."""
    name = unique_name(len(lake.records(SPLITS)) + 1)
    parts = (cases.filter(ds.field("population") == population) for population in POPULATIONS)
    lake.write(DATASET, name, SCHEMA, parts)
    lake.append(SPLITS, {"split": name, **record})


def _committed_cases(lake: Lake, retired: bool = False) -> ds.Dataset:
    records = lake.records(SPLITS)
    first = 0 if retired else max((place for place, record in enumerate(records) if record.get("replace")), default=0)
    return ds.dataset(lake.files(DATASET, (record["split"] for record in records[first:])), SCHEMA, "parquet")
