"""Choose a file's reader by its content. To add a binary format, list it in `SIGNATURES` and in `READERS`."""

import pkgutil
import re
from dataclasses import replace
from pathlib import Path

from reviewdesk.database import Database, literal, spill_folder
from reviewdesk.errors import Refused
from reviewdesk.inbox.file_names import partitions
from reviewdesk.inbox.readers.delimited import read_delimited
from reviewdesk.inbox.readers.json_rows import is_json, read_json
from reviewdesk.inbox.readers.source import NO_ROWS, Column, Hints, Source
from reviewdesk.inbox.readers.text import TextFile
from reviewdesk.inbox.readers.unpacking import unpack
from reviewdesk.names import fold

# The module and function of each binary format's reader, which is imported when first needed.
READERS = {"Parquet": "parquet_rows:read_parquet", "xlsx": "workbook:read_workbook"}
# A file that would have a header even with no rows, and is not a numbered part such as part-00000 or data_0_0_0.
WHOLE_EXPORT = re.compile(r"(?!part[-_.]|.*(\d{5}|_\d+_\d+_\d+\.)).*\.(csv|tsv|xlsx|parquet)", re.I)


def read_file(db: Database, path: Path, hints: Hints) -> Source:
    """The file's rows, with a column for each of its partition folders."""
    if re.search("[\ud800-\udfff]", str(path)):
        raise Refused("its path is not valid UTF-8, as after unzipping an old archive. Rename the file or its folder.")
    file = unpack(path, spill_folder(db))
    if file.format is None:
        source = _read_text(db, TextFile.scan(file.path, hints), hints)
    elif file.format in READERS:
        source = pkgutil.resolve_name(f"{__package__}.{READERS[file.format]}")(db, file.path, hints)
    else:
        raise Refused(f"its format, {file.format}, cannot be read. Save it as .csv, .xlsx, .parquet, .jsonl or .json.")
    source = replace(source, format=", in ".join([source.format, *reversed(file.layers)]))
    return _with_partitions(source, partitions(f"{hints.folder}/{file.member}"))


def _read_text(db: Database, text: TextFile, hints: Hints) -> Source:
    if not (start := text.start()):
        if WHOLE_EXPORT.fullmatch(hints.name):
            raise Refused("it is empty. Export it again, or remove it.")
        return NO_ROWS
    source = (read_json if is_json(start) else read_delimited)(db, text, hints)
    return replace(source, format=f"{source.format}, {text.encoding.upper()}")


def _with_partitions(source: Source, values: dict[str, str]) -> Source:
    """As in Spark and Hive, a folder wins over a column of the same name."""
    if not values or not source.columns:
        return source
    folders = [Column(name, f"{literal(value)}::varchar", from_folder=True) for name, value in values.items()]
    own = [column for column in source.columns if fold(column.name) not in map(fold, values)]
    return replace(
        source,
        columns=own + folders,
        row_text=lambda kept: source.row_text([column for column in kept if not column.from_folder] or kept),
    )
