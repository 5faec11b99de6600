"""Sheets for people to fill in. Users' text never runs as a formula in them, and comes back unchanged."""

import csv
import io
import re
from typing import Any

FORMULA_START = r"'*[=+@\t\r-]"  # with any apostrophes before it, so that escaping can be undone
NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"


def as_csv(header: list[str], rows: list[list[Any]]) -> bytes:
    writer = csv.writer(text := io.StringIO())
    writer.writerow(header)
    writer.writerows([guarded(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    # Excel takes a file without the mark for another encoding. Scripts prefer none, so it is left out where it can be.
    return text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig")


def as_workbook(header: list[str], rows: list[list[Any]], choices: dict[str, list[str]]) -> bytes:
    """`choices` gives columns a list to pick from. Columns whose names end in `_at` are for times."""
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO(), {"constant_memory": True}) as book:
        sheet, lists = book.add_worksheet("worklist"), book.add_worksheet("lists")
        for page in (sheet, lists):  # left alone, `write` takes some strings for formulas or links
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


def guarded(text: str) -> str:
    return f"'{text}" if re.match(FORMULA_START, text) else text


def guarded_sql(text: str) -> str:
    """SQL for `guarded`, except that a signed number, which is no formula, is left as it is."""
    is_formula = f"regexp_matches({text}, $re$^{FORMULA_START}$re$) and not regexp_full_match({text}, '{NUMBER}')"
    return f"if({is_formula}, chr(39) || {text}, {text})"


def unguarded(column: str) -> str:
    """SQL that undoes `guarded`."""
    return rf"regexp_replace({column}, $$^'({FORMULA_START})$$, '\1')"
