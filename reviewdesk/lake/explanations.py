"""Occlusion tests. Each record in the `explanations` ledger commits one Parquet file of measurements."""

from pathlib import Path

import pyarrow as pa

from reviewdesk.lake.datasets import FLAG, NUMBER, TEXT
from reviewdesk.lake.store import Lake, Record, unique_name

LEDGER = DATASET = "explanations"
BOX = pa.list_(pa.int32())
# One row per case and baseline. Boxes are in pixels of the model's input, and maps hold each patch's effect.
SCHEMA = pa.schema(
    {
        "explanation": pa.int64(),
        **dict.fromkeys(["case_id", "baseline", "population", "device", "true_class", "predicted_class"], TEXT),
        "confidence": NUMBER,
        "untested": TEXT,
        "defect_box": BOX,
        "background_boxes": pa.list_(BOX),
        **dict.fromkeys(["ink", "background_ink", "pixel_change"], NUMBER),
        "alters": FLAG,
        **dict.fromkeys(["defect_effect", "background_effect", "excess", "rank_correlation"], NUMBER),
        "peak_in_box": FLAG,
        "map": pa.list_(NUMBER),
        "randomised_map": pa.list_(NUMBER),
    }
)


def next_number(lake: Lake) -> int:
    return len(lake.records(LEDGER)) + 1


def store_explanation(lake: Lake, record: Record, rows: list[Record]) -> None:
    """Hold the project's lock from the call of `next_number` until this returns."""
    table = pa.Table.from_pylist([row | {"explanation": record["explanation"]} for row in rows], SCHEMA)
    name = unique_name(record["explanation"])
    lake.write(DATASET, name, SCHEMA, [table])
    lake.append(LEDGER, record | {"rows": len(rows), "file": name})


def files(lake: Lake, records: list[Record]) -> list[Path]:
    return lake.files(DATASET, map(file_name, records))


def latest_verdict(lake: Lake, release: str) -> Record | None:
    """The result of the latest occlusion test of a release, if it has had one."""
    records = [record for record in lake.records(LEDGER) if record["release"] == release]
    keys = ("explanation", "created_at", "verdict", "reason", "report")
    return {key: records[-1][key] for key in keys} if records else None


def file_name(record: Record) -> str:
    return record.get("file", f"{record['explanation']:08d}")  # format 1 has no "file"
