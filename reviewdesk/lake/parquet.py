"""The options of the lake's Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def parquet_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Text is dictionary-encoded, until a small page fills as it does for ids. Times and counts get min/max.

    Line numbers mostly rise by one, so they are delta-encoded.
    """
    min_max = [field.name for field in schema if pa.types.is_temporal(field.type) or pa.types.is_integer(field.type)]
    return pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[field.name for field in schema if field.type == pa.string()],
        dictionary_pagesize_limit=1 << 14,
        column_encoding={name: "DELTA_BINARY_PACKED" for name in ("line", "origin_line") if name in schema.names},
        write_statistics=min_max,
        write_batch_size=8192,
    )
