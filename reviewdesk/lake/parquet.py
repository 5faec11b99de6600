"""How our Parquet files are written."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def parquet_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    """Only text gets a dictionary, which soon gives up on ids. Only times and counts get ranges for readers to skip."""
    ranged = [field.name for field in schema if pa.types.is_temporal(field.type) or pa.types.is_integer(field.type)]
    return pq.ParquetWriter(
        path,
        schema,
        use_dictionary=[field.name for field in schema if field.type == pa.string()],
        dictionary_pagesize_limit=1 << 14,
        write_statistics=ranged,
        write_batch_size=8192,
    )
