"""What every file format is read into."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

NOT_KEPT = "'(not kept)'"  # SQL for the text of a malformed row, which may hold cells of any column


@dataclass(frozen=True)
class Column:
    name: str  # as the file spells it
    sql: str
    type: str = "VARCHAR"


@dataclass(frozen=True)
class Source:
    """A file opened as the relation `source`, which has `line`, `malformed` and the file's columns, not yet cast."""

    columns: list[Column]
    row_text: Callable[[list[Column]], str]  # gives SQL for the text of a row, with only these columns


def numbered(rows: Iterable[tuple[int, str]]) -> pa.RecordBatchReader:
    """A stream of `line` and `raw`."""
    schema = pa.schema({"line": pa.int64(), "raw": pa.string()})
    stream = iter(rows)
    chunks = iter(lambda: list(islice(stream, 10_000)), [])
    batches = (pa.record_batch([[row[0] for row in chunk], [row[1] for row in chunk]], schema) for chunk in chunks)
    return pa.RecordBatchReader.from_batches(schema, batches)
