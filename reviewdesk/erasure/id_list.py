"""Read the file that `erase --cases` takes: a table with a `case_id` column, or a bare list of ids."""

import json
import re
from contextlib import suppress
from pathlib import Path

from reviewdesk.database import Database, first_column, one
from reviewdesk.errors import Refused, UsageError, first_line
from reviewdesk.inbox.parse.parse_file import DAMAGE
from reviewdesk.inbox.parse.parser import text_of
from reviewdesk.inbox.readers.formats import read_file
from reviewdesk.inbox.readers.source import Hints
from reviewdesk.inbox.refusals import unreadable
from reviewdesk.names import fold
from reviewdesk.project import INPUTS, Project
from reviewdesk.settings import Input
from reviewdesk.sheets import unescape_sql

ONE_COLUMN = "it needs one column named case_id, or one id a line and nothing else."


def read_ids(db: Database, project: Project, path: Path) -> list[str]:
    """The distinct ids, in the file's order. The column may have the name that an input's `columns` gives it."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Give --cases a list of ids, one a line, or a table with case_id.")
    names = _spellings(project, ["case_id"])
    others = ["receipt_id", "device", "image", "reviewer", "batch", *project.settings.slices]
    hints = Hints("", path.name, None, Input(header=["case_id"], columns={"case_id": names[0]} if names else {}))
    try:
        ids = _json_list(path) or _column(db, path, hints, [*others, *_spellings(project, others)])
        if hints.has_key(ids[:1]):  # a header, read as an id
            del ids[0]
        if not ids:
            raise Refused("it has no id. Write one a line.")
    except (Refused, *DAMAGE) as error:
        cause = error if isinstance(error, Refused) else unreadable(first_line(error))
        raise Refused(f"{path} was refused: {cause}") from None
    return list(dict.fromkeys(ids))


def _spellings(project: Project, columns: list[str]) -> list[str]:
    """The names that the inputs' `columns` give to these."""
    mapped = (pair for kind in INPUTS for pair in project.input(kind).columns.items())
    return [theirs for ours, theirs in mapped if fold(ours) in map(fold, columns)]


def _json_list(path: Path) -> list[str]:
    """The inbox's readers take only lists of rows."""
    with suppress(ValueError):
        values = json.loads(path.read_bytes())
        if isinstance(values, list) and all(isinstance(value, str | int) for value in values):
            return list(map(str, values))
    return []


def _column(db: Database, path: Path, hints: Hints, others: list[str]) -> list[str]:
    """A list under one of the `others` as its header is refused: customer 17 is not case 17."""
    source = read_file(db, path, hints)
    if not (columns := [column for column in source.columns if hints.has_key([column.name])] or source.columns):
        return []
    if len(columns) > 1:
        raise Refused(ONE_COLUMN)
    if line := one(db, f"select min(line) from {source.rows} where malformed"):
        raise Refused(f"line {line} has more or fewer cells than the others. Mend it, and try again.")
    query = f"select {unescape_sql(text_of(columns[0]))} from {source.rows} order by line"
    ids = [value for value in first_column(db, query) if value]
    if "no header" in source.format and ids and all(re.search("[,;\t]", value) for value in ids):
        raise Refused(ONE_COLUMN)  # a table, read as one column
    for header in (columns[0].name, *ids[:1]):
        if fold(header) in map(fold, others) and not hints.has_key([header]):
            raise Refused(f"it lists {header}, and not case_id. Select by that column with --where.")
    return ids
