"""Excel workbooks, read by converting one sheet to CSV."""

import csv
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.utils import column_index_from_string
from openpyxl.utils.escape import unescape

from reviewdesk.database import Database, spill_folder
from reviewdesk.errors import Refused
from reviewdesk.inbox.limits import MIB, check_columns
from reviewdesk.inbox.readers.delimited import read_delimited
from reviewdesk.inbox.readers.dialect import HEADER_WITHIN_LINES
from reviewdesk.inbox.readers.source import Hints, Source
from reviewdesk.inbox.readers.text import TextFile

SHEET_ROWS = 1_048_576
MERGED_RANGE = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_workbook(db: Database, path: Path, hints: Hints) -> Source:
    """The one sheet that has the key column. A row's `line` is its number in the sheet."""
    with tempfile.TemporaryDirectory(dir=spill_folder(db)) as folder:
        with (copy := Path(folder) / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
            try:
                _copy_sheet(path, hints, file)
            except (Refused, MemoryError, OSError):
                raise
            except Exception as error:  # openpyxl raises many types for a damaged file
                raise Refused("it is damaged, or is not a workbook. Save it again, or as CSV.") from error
        return replace(read_delimited(db, TextFile.scan(copy, hints), hints), format="xlsx")


def _copy_sheet(path: Path, hints: Hints, file: IO[str]) -> None:
    with (
        warnings.catch_warnings(action="ignore"),  # about styles and extensions that openpyxl does not know
        path.open("rb") as content,  # given a path, openpyxl goes by its suffix
        closing(openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)) as book,
    ):
        tops = {sheet: _first_rows(sheet) for sheet in book.worksheets}
        tables = [sheet for sheet, top in tops.items() if any(hints.has_key(row) for row in top)]
        if len(tables) > 1:
            first, second, *_ = (sheet.title for sheet in tables)
            raise Refused(f'both "{first}" and "{second}" are sheets of rows. Save each as a file of its own.')
        sheet = (tables or book.worksheets)[0]
        width = max((number for row in tops[sheet] for number, text in enumerate(row, 1) if text), default=1)
        check_columns(width)
        csv.writer(file).writerows(_rows(sheet, width))


def _rows(sheet: Any, width: int) -> Iterator[list[str]]:
    """Each row's text. A merged cell's value fills all the rows that it spans."""
    last_rows = _merged_cells(sheet)
    spanning: dict[int, tuple[str, int]] = {}  # by column: the latest merged cell's text and last row
    for number, row in enumerate(sheet.iter_rows(max_row=SHEET_ROWS, max_col=width), 1):
        texts = list(map(_cell_text, row)) if any(cell.value is not None for cell in row) else []
        for column, text in enumerate(texts if last_rows else ()):
            if (number, column) in last_rows:
                spanning[column] = text, last_rows[number, column]
            elif column in spanning and number <= spanning[column][1]:
                texts[column] = spanning[column][0]
        yield texts


def _merged_cells(sheet: Any) -> dict[tuple[int, int], int]:
    """The last row of each merged range, by its first row and column. openpyxl omits them when it streams."""
    last_rows, text = {}, b""
    with sheet._get_source() as xml:
        while block := xml.read(MIB):
            text = text[-100:] + block
            for letters, first, last in MERGED_RANGE.findall(text):
                last_rows[int(first), column_index_from_string(letters.decode()) - 1] = int(last)
    return last_rows


def _first_rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs record too few rows, which would truncate the sheet
    return [list(map(_cell_text, row)) for row in sheet.iter_rows(max_row=HEADER_WITHIN_LINES)]


def _cell_text(cell: Any) -> str:
    """Line breaks become spaces, so that a row stays on its line. The number 7 that is shown as 007 is the id 007."""
    value = cell.value
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if type(value) is int and re.fullmatch("0+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else " ".join(unescape(str(value)).splitlines())
