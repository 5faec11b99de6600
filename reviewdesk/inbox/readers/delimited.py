"""CSV and TSV files, read as text with each row's exact line number."""

import csv
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reviewdesk.database import Database, Relation, create, literal, spill_folder
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_LINE_BYTES, check_columns
from reviewdesk.inbox.readers.dialect import Dialect, find_dialect, with_plain_backslashes_escaped
from reviewdesk.inbox.readers.source import NOT_KEPT, Column, Hints, Source
from reviewdesk.inbox.readers.text import TextFile

BLOCK_BYTES = 2 * MAX_LINE_BYTES
LINE_BREAK = r"\r\n|\r|\n"
MALFORMED = pa.schema({"line": pa.int64(), "short_row": pa.string()})

csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK_BYTES))


def read_delimited(db: Database, text: TextFile, hints: Hints) -> Source:
    text.check_lines()
    dialect = find_dialect(text, hints)
    check_columns(len(dialect.names))
    names = [f"column_{index}" for index in range(len(dialect.names))]
    cell = "without_null_marker({})" if text.has_backslash else "{}"
    columns = [Column(name, cell.format(sql)) for name, sql in zip(dialect.names, names, strict=True)]
    if dialect.escape:
        text = with_plain_backslashes_escaped(text, dialect.separator, spill_folder(db) / "escaped")
    reader = _RowReader(text, dialect, names)
    cells = create(db, "cells", pa.RecordBatchReader.from_batches(reader.schema, reader.batches()))
    reader.check_quotes()
    malformed = create(db, "malformed", pa.Table.from_pylist(reader.malformed, MALFORMED))

    empty = " and ".join(f"trim({column.sql}) = ''" for column in columns)
    repeated_header = " and ".join(f"ltrim({column.sql}, chr(65279)) = {literal(column.name)}" for column in columns)
    well_formed = f"select *, false as malformed from {cells} where not ({empty}) and not ({repeated_header})"
    rows = Relation(f"({well_formed} union all by name select *, true as malformed from {malformed})")

    def row_text(kept: list[Column]) -> str:
        joined = f"delimited_row([{', '.join(column.sql for column in kept)}], {literal(dialect.separator)})"
        return f"if(malformed, coalesce({'short_row' if kept == columns else 'null'}, {NOT_KEPT}), {joined})"

    return Source(rows, columns, row_text, dialect.describe())


class _RowReader:
    """Streams the rows under the header. A quoted cell can span lines, so rows and lines are counted separately."""

    def __init__(self, text: TextFile, dialect: Dialect, names: list[str]) -> None:
        self.text, self.dialect, self.names = text, dialect, names
        self.schema = pa.schema({**dict.fromkeys(names, pa.string()), "line": pa.int64()})
        self.malformed: list[dict[str, object]] = []  # in `MALFORMED`; a row with too many cells keeps no text
        self.breaks: dict[int, int] = {}  # line breaks inside the row that starts on a line, where there are any
        self._skipped: dict[int, pyarrow.csv.InvalidRow] = {}  # by row number, until their lines are known
        self._row = self._line = dialect.header_line + 1  # of the next row

    def batches(self) -> Iterator[pa.RecordBatch]:
        with self.text.open() as file:
            if next(islice(file, self.dialect.header_line, None), None) is None:
                return
        with pa.input_stream(self.text.path, None) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=BLOCK_BYTES,
                    skip_rows=self.dialect.header_line,
                    column_names=self.names,
                    encoding=self.text.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.dialect.separator,
                    escape_char=self.dialect.escape or False,
                    newlines_in_values=True,
                    ignore_empty_lines=False,
                    invalid_row_handler=self._skip,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(self.names, pa.string())),
            ):
                yield batch.append_column("line", pa.array(self._start_lines(_count_line_breaks(batch))))
        self._start_lines(np.zeros(0, np.int64))

    def _skip(self, row: pyarrow.csv.InvalidRow) -> str:
        self._skipped[row.number] = row
        return "skip"

    def _start_lines(self, breaks: np.ndarray) -> np.ndarray:
        """The lines on which the next well-formed rows start, given the breaks in each."""
        rows = np.arange(self._row, self._row + len(breaks) + len(self._skipped) + 1)
        skipped = np.isin(rows, list(self._skipped))
        count = np.flatnonzero(~skipped)[len(breaks)]  # up to the first well-formed row that is still to come
        rows, skipped = rows[:count], skipped[:count]
        invalid = [self._skipped.pop(row) for row in rows[skipped].tolist()]
        texts = [row.text for row in invalid]

        spans = np.ones(count, np.int64)
        spans[~skipped] += breaks
        spans[skipped] += pc.count_substring_regex(pa.array(texts, pa.string()), LINE_BREAK).to_numpy()
        lines = self._line + np.cumsum(spans) - spans
        self._row, self._line = self._row + count, self._line + spans.sum()
        self.breaks.update(zip(lines[spans > 1].tolist(), (spans[spans > 1] - 1).tolist(), strict=True))
        self.malformed += [
            {"line": line, "short_row": row.text if row.actual_columns < row.expected_columns else None}
            for line, row in zip(lines[skipped].tolist(), invalid, strict=True)
            if row.text.strip()
        ]
        return lines[~skipped]

    def check_quotes(self) -> None:
        """Refuse an unclosed quote, which would silently swallow the rows after it."""
        with self.text.open() as file:
            lines = enumerate(file if self.breaks else (), 1)
            for line, text in ((line, text) for line, text in lines if line in self.breaks):
                row = text + "".join(more for _, more in islice(lines, self.breaks[line]))
                try:
                    list(self.dialect.strict_rows([row]))
                except csv.Error:
                    cause = f'the quote (") opened on line {line} is not closed where its cell ends.'
                    raise Refused(f"{cause} Mend that line.") from None


def _count_line_breaks(batch: pa.RecordBatch) -> np.ndarray:
    counts = np.zeros(len(batch), np.int64)
    for column in batch.columns:
        text = bytes(column.buffers()[2] or b"")
        if b"\n" in text or b"\r" in text:
            counts += pc.count_substring_regex(column, LINE_BREAK).to_numpy()
    return counts
