"""Write cases to Parquet, partitioned by day. DuckDB's partitioned COPY takes three times as long."""

from collections.abc import Iterable
from contextlib import ExitStack
from datetime import date
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reviewdesk.lake.parquet import parquet_writer

MAX_OPEN_FILES = 200
MAX_RUNS = 200  # in a part; with more, sorting it is quicker


def write_by_day(folder: Path, parts: Iterable[pa.Table]) -> dict[date, list[Path]]:
    """Returns each day's files. A day has several only if the rows of over `MAX_OPEN_FILES` days are interleaved."""
    paths: dict[date, list[Path]] = {}
    writers: dict[date, pq.ParquetWriter] = {}
    with ExitStack() as opened:
        for part in parts:
            for day, rows in _by_day(part).items():
                if day not in writers:
                    if len(writers) == MAX_OPEN_FILES:
                        opened.close()
                        writers.clear()
                    path = folder / f"day={day}" / f"{len(paths.setdefault(day, []))}.parquet"
                    path.parent.mkdir(exist_ok=True)
                    paths[day].append(path)
                    writers[day] = opened.enter_context(parquet_writer(path, part.schema))
                writers[day].write_table(pa.concat_tables(rows))
    return paths


def _by_day(part: pa.Table) -> dict[date, list[pa.Table]]:
    """Rows mostly come in long runs of one day, which are sliced out without the copy that a sort makes."""
    runs = pc.run_end_encode(part["day"].combine_chunks())
    if len(runs.values) > MAX_RUNS and len(runs.values) > pc.count_distinct(runs.values).as_py():
        return _by_day(part.sort_by("day"))
    slices: dict[date, list[pa.Table]] = {}
    for day, (start, end) in zip(runs.values.to_pylist(), pairwise([0, *runs.run_ends.to_pylist()]), strict=True):
        slices.setdefault(day, []).append(part.slice(start, end - start))
    return dict(sorted(slices.items()))
