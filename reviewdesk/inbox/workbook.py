"""Excel workbooks, read as the CSV that they would be if nothing were lost in saving them so."""

import csv
import tempfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from reviewdesk.database import Database
from reviewdesk.errors import Refused
from reviewdesk.inbox.delimited import HEADER_WITHIN_LINES, open_delimited
from reviewdesk.inbox.source import Source
from reviewdesk.settings import fold


def open_workbook(db: Database, path: Path, key_names: set[str]) -> Source:
    """The one sheet that has the key column. A row's `line` is its number in the sheet."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise Refused(f"it is damaged or cannot be read ({error}). Save it again.") from None
    tables = [
        name
        for name, rows in sheets.items()
        if any(fold(str(cell)) in key_names for row in rows[:HEADER_WITHIN_LINES] for cell in row)
    ]
    if len(tables) > 1:
        raise Refused(f'both "{tables[0]}" and "{tables[1]}" are sheets of rows. Save each as a file of its own.')

    with tempfile.TemporaryDirectory() as folder:
        with (copy := Path(folder) / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(map(_text, row) for row in sheets[(tables or list(sheets))[0]])
        source = open_delimited(db, copy, key_names)
        as_typed = source.as_typed()
    return Source(source.columns, lambda: as_typed)


def _text(cell: object) -> str:
    """A sheet stores the id 7 as 7.0. Line breaks become spaces, so that a row stays on its line."""
    return " ".join(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).splitlines())
