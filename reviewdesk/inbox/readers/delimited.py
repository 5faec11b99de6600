"""CSV and TSV files, read as text with each row's exact line number."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reviewdesk.database import Database, Relation, create, literal
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MAX_LINE_BYTES, check_columns
from reviewdesk.inbox.readers.source import NOT_KEPT, Column, Source
from reviewdesk.inbox.readers.text import TextFile, is_gzipped
from reviewdesk.names import fold

HEADER_WITHIN_LINES = 50
BLOCK_BYTES = 2 * MAX_LINE_BYTES
SEPARATORS = "\t;|,"
LINE_BREAK = r"\r\n|\r|\n"
MALFORMED = pa.schema({"line": pa.int64(), "short_row": pa.string()})

csv.field_size_limit(max(csv.field_size_limit(), 2 * BLOCK_BYTES))


@dataclass(frozen=True)
class Header:
    line: int  # its last line, since a quoted name can span several
    separator: str
    names: list[str]


def read_delimited(db: Database, path: Path, key_names: set[str]) -> Source:
    (text := TextFile.scan(path)).check_lines()
    header = _find_header(text, key_names)
    check_columns(len(header.names))
    columns = [Column(name, f"column_{index}") for index, name in enumerate(header.names)]
    reader = _RowReader(text, header, [column.sql for column in columns])
    cells = create(db, "cells", pa.RecordBatchReader.from_batches(reader.schema, reader.batches()))
    reader.check_quotes()
    malformed = create(db, "malformed", pa.Table.from_pylist(reader.malformed, MALFORMED))

    empty = " and ".join(f"trim({column.sql}) = ''" for column in columns)
    repeated_header = " and ".join(f"ltrim({column.sql}, chr(65279)) = {literal(column.name)}" for column in columns)
    well_formed = f"select *, false as malformed from {cells} where not ({empty}) and not ({repeated_header})"
    rows = Relation(f"({well_formed} union all by name select *, true as malformed from {malformed})")

    def row_text(kept: list[Column]) -> str:
        joined = f"delimited_row([{', '.join(column.sql for column in kept)}], {literal(header.separator)})"
        return f"if(malformed, coalesce({'short_row' if kept == columns else 'null'}, {NOT_KEPT}), {joined})"

    return Source(rows, columns, row_text)


def has_key(names: Iterable[str], key_names: set[str]) -> bool:
    return any(fold(name.strip(' "')) in key_names for name in names)


def _find_header(text: TextFile, key_names: set[str]) -> Header:
    """The first line that names the key column; else the first with any columns, so that the refusal can list them."""
    with text.open() as file:
        lines = list(islice(file, HEADER_WITHIN_LINES))
    sniffer, candidates = csv.Sniffer(), []
    for above, line in enumerate(lines):
        sniffer.preferred = sorted(SEPARATORS, key=line.count, reverse=True)  # a name may contain a separator
        try:
            separator = sniffer.sniff(line[:2000], SEPARATORS).delimiter
        except csv.Error:
            continue
        names = next(reader := csv.reader(lines[above:], delimiter=separator))
        candidates.append(Header(above + reader.line_num, separator, names))
        if has_key(names, key_names):
            return candidates[-1]
    if not candidates:
        raise Refused("it has no header line. Start it with the column names, separated by commas, or remove it.")
    return candidates[0]


class _RowReader:
    """Streams the rows under the header. A quoted cell can span lines, so rows and lines are counted separately."""

    def __init__(self, text: TextFile, header: Header, names: list[str]) -> None:
        self.text, self.header, self.names = text, header, names
        self.schema = pa.schema({**dict.fromkeys(names, pa.string()), "line": pa.int64()})
        self.malformed: list[dict[str, object]] = []  # in `MALFORMED`; a row with too many cells keeps no text
        self.breaks: dict[int, int] = {}  # line breaks inside the row that starts on a line, where there are any
        self._skipped: dict[int, pyarrow.csv.InvalidRow] = {}  # by row number, until their lines are known
        self._row = self._line = header.line + 1  # of the next row

    def batches(self) -> Iterator[pa.RecordBatch]:
        with self.text.open() as file:
            if next(islice(file, self.header.line, None), None) is None:
                return
        with pa.input_stream(self.text.path, "gzip" if is_gzipped(self.text.path) else None) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=BLOCK_BYTES,
                    skip_rows=self.header.line,
                    column_names=self.names,
                    encoding=self.text.encoding,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.header.separator,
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
                    list(csv.reader([row], delimiter=self.header.separator, strict=True))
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
