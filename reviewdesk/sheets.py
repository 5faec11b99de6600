"""Write CSV and xlsx sheets in which users' text cannot run as a formula, and is read back unchanged."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

FORMULA_START = r"'*[=+@\t\r-]"  # with any apostrophes before it, so that escaping can be undone
_starts_formula = re.compile(FORMULA_START).match
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"

WORKLIST_HEADER = ["case_id", "image", "reviewer", "label", "started_at", "finished_at"]
ANCHORING_HEADER = [*WORKLIST_HEADER, "prediction", "prediction_shown"]
ADJUDICATION_HEADER = ["case_id", "image", "reason", "prediction", "answers", "label", "source", "observed_at"]


def is_own_sheet(names: Iterable[str]) -> bool:
    """Whether these are the columns of a sheet that `worklist` writes, in any order."""
    return set(names) in map(set, (WORKLIST_HEADER, ANCHORING_HEADER, ADJUDICATION_HEADER))


def as_csv(header: list[str], rows: list[list[Any]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    writer.writerows([escape_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    # Excel needs a byte order mark to recognise UTF-8. Scripts prefer none, so ASCII goes without.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def as_workbook(header: list[str], rows: list[list[Any]], choices: dict[str, list[str]]) -> bytes:
    """`choices` gives columns a drop-down list. Columns whose names end in `_at` are for times."""
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": True}) as book:
        sheet, lists = book.add_worksheet("worklist"), book.add_worksheet("lists")
        for page in (sheet, lists):  # by default, `write` takes some strings for formulas or links
            page.add_write_handler(str, xlsxwriter.worksheet.Worksheet.write_string)
        lists.hide()
        sheet.freeze_panes(1, 0)
        text, time = (book.add_format({"num_format": form}) for form in ("@", "yyyy-mm-dd hh:mm:ss"))
        for index, name in enumerate(header):
            longest = max((len(str(row[index] or "")) for row in rows[:1000]), default=0)
            sheet.set_column(index, index, min(max(longest, 18), 70) + 2, time if name.endswith("_at") else text)
        for index, (name, values) in enumerate(choices.items()):
            lists.write_row(index, 0, values)
            source = "=lists!" + xlsxwriter.utility.xl_range_abs(index, 0, index, len(values) - 1)
            column = header.index(name)
            sheet.data_validation(1, column, max(len(rows), 1), column, {"validate": "list", "source": source})
        sheet.write_row(0, 0, header, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            for index, cell in enumerate(row):
                if cell is not None:
                    sheet.write_string(number, index, str(cell))
    return file.getvalue()


def escape_formula(text: str) -> str:
    return f"'{text}" if _starts_formula(text) else text


def unescape_formula(text: str) -> str:
    return re.sub(f"^'(?={FORMULA_START})", "", text)


def escape_formula_sql(text: str) -> str:
    """SQL for `escape_formula`, except that a signed number, which is no formula, is left as it is."""
    is_formula = f"regexp_matches({text}, $re$^{FORMULA_START}$re$) and not regexp_full_match({text}, '{NUMBER}')"
    return f"if({is_formula}, chr(39) || {text}, {text})"


def unescape_sql(column: str) -> str:
    """SQL for `unescape_formula`."""
    return rf"regexp_replace({column}, $$^'({FORMULA_START})$$, '\1')"
