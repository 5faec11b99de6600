"""Write cases to Parquet, partitioned by day. DuckDB's partitioned COPY takes three times as long."""

from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reviewdesk.lake.parquet import parquet_writer

MAX_OPEN_FILES = 200


def write_by_day(folder: Path, parts: Iterable[pa.Table]) -> dict[date, list[Path]]:
    """Returns each day's files. A day has several only if the rows of over `MAX_OPEN_FILES` days are interleaved."""
    paths: dict[date, list[Path]] = {}
    writers: dict[date, pq.ParquetWriter] = {}
    with ExitStack() as opened:
        for part in parts:
            days = sorted(tuple(found.values()) for found in pc.value_counts(part["day"]).to_pylist())
            part, start = part.sort_by("day") if len(days) > 1 else part, 0
            for day, rows in days:
                if day not in writers:
                    if len(writers) == MAX_OPEN_FILES:
                        opened.close()
                        writers.clear()
                    path = folder / f"day={day}" / f"{len(paths.setdefault(day, []))}.parquet"
                    path.parent.mkdir(exist_ok=True)
                    paths[day].append(path)
                    writers[day] = opened.enter_context(parquet_writer(path, part.schema))
                writers[day].write_table(part.slice(start, rows))
                start += rows
    return paths
