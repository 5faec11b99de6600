"""Read the file that `erase --cases` takes: a table with a `case_id` column, or a bare list of ids."""

from pathlib import Path

from reviewdesk.database import Database, one
from reviewdesk.errors import Refused, UsageError
from reviewdesk.inbox.parse.parse_file import DAMAGE
from reviewdesk.inbox.parse.parser import text_of
from reviewdesk.inbox.readers.formats import read_file
from reviewdesk.inbox.readers.source import Hints
from reviewdesk.inbox.refusals import unreadable
from reviewdesk.names import fold
from reviewdesk.project import INPUTS, Project
from reviewdesk.settings import Input
from reviewdesk.sheets import unescape_sql


def read_ids(db: Database, project: Project, path: Path) -> list[str]:
    """The distinct ids, in the file's order. The column may have the name that any input's `columns` gives it."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Give --cases a list of ids, one a line, or a table with case_id.")
    mapped = (project.input(kind).columns.items() for kind in INPUTS)
    names = [theirs for columns in mapped for ours, theirs in columns if fold(ours) == fold("case_id")]
    hints = Hints("", path.name, None, Input(header=["case_id"], columns={"case_id": names[0]} if names else {}))
    try:
        source = read_file(db, path, hints)
        columns = [column for column in source.columns if hints.has_key([column.name])] or source.columns
        if len(columns) != 1:
            raise Refused("it needs one column named case_id, or one id a line and nothing else.")
        if line := one(db, f"select min(line) from {source.rows} where malformed"):
            raise Refused(f"line {line} has more or fewer cells than the others. Mend it, and try again.")
        query = f"select {unescape_sql(text_of(columns[0]))} from {source.rows} order by line"
        ids = list(dict.fromkeys(value for (value,) in db.execute(query).fetchall() if value))
    except (Refused, *DAMAGE) as error:
        cause = error if isinstance(error, Refused) else unreadable(str(error).partition("\n")[0])
        raise Refused(f"{path} was refused: {cause}") from None
    return ids[1:] if ids and hints.has_key(ids[:1]) else ids
