"""The labelled cases that a build sent to adjudication. Its record in `builds` commits one Parquet file of them.

The latest request replaces the earlier ones in the queue. A verdict counts for any case that was ever requested.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds

from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.datasets import TEXT
from reviewdesk.lake.releases import BUILDS
from reviewdesk.lake.store import Lake, Record, unique_name

DATASET = "rechecks"
PRODUCTION = "production"  # in place of a population, for a case of the production sample
CASE = ("case_id", "population", "image", "predicted_class", "frozen_label")
# `batches_before` is the length of the batches ledger at the request. Only a later batch can hold its verdict.
SCHEMA = pa.schema({**dict.fromkeys(CASE, TEXT), "batches_before": pa.int64()})


def write_request(lake: Lake, cases: pa.Table) -> Record:
    """The field that commits the request, for the next record of `builds`. Hold the project's lock."""
    if not len(cases):
        return {DATASET: None}
    name, batches = unique_name(len(lake.records(BUILDS)) + 1), pa.repeat(len(read_batches(lake)), len(cases))
    lake.write(DATASET, name, SCHEMA, [cases.append_column("batches_before", batches)])
    return {DATASET: name}


def requests(lake: Lake) -> list[Record]:
    """The records of the builds that made a request, even an empty one, oldest first."""
    return [record for record in lake.records(BUILDS) if DATASET in record]


def request_files(lake: Lake, records: list[Record]) -> list[Path]:
    return lake.files(DATASET, (record[DATASET] for record in records if record[DATASET]))


def requested_cases(lake: Lake, record: Record) -> pa.Table:
    """One request's cases, the most confident first."""
    return ds.dataset(request_files(lake, [record]), SCHEMA, "parquet").to_table()
