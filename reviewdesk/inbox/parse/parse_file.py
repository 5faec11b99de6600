"""From a file to the table `parsed`, or to the reason why it is refused."""

import re
import zlib
from collections.abc import Callable

import duckdb
import pyarrow as pa

from reviewdesk.database import Database
from reviewdesk.errors import Refused
from reviewdesk.inbox.parse.layouts import Context
from reviewdesk.inbox.parse.parser import Parser
from reviewdesk.inbox.readers.formats import open_source
from reviewdesk.lake import Lake
from reviewdesk.lake.runs import latest_time
from reviewdesk.names import fold
from reviewdesk.settings import Input


def read_file(db: Database, context: Context, layout: Callable[[Parser, Context], None], kind: str | None) -> str:
    """Return SQL on `source` for a row's text. `kind` names the `[inputs.*]` settings that apply, if any."""
    options = context.project.input(kind) if kind else Input()
    key = "starts_at" if kind == "roster" else "case_id"
    theirs = {fold(ours): name for ours, name in options.columns.items()}.get(fold(key), key)
    try:
        source = open_source(db, context.path, {fold(key), fold(theirs)})
        parser = Parser(db, source, context.project.settings, options, kind, latest_time(Lake(context.project.lake)))
        layout(parser, context)
        parser.finish()
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, pa.ArrowInvalid, UnicodeError, OSError, EOFError, zlib.error) as error:
        raise Refused(_explained(str(error).splitlines()[0].replace(str(context.path), context.path.name))) from None
    return source.row_text([column for column in source.columns if column in parser.used])


def _explained(cause: str) -> str:
    """A reader's fault comes through DuckDB as text alone."""
    if re.search("codec can't decode|invalid UTF8", cause):
        return 'it is not text in one encoding (UTF-8, UTF-16 or Windows-1252). Save it as "CSV UTF-8".'
    if "straddl" in cause:
        return 'a quote (") in it is not closed for megabytes. Find the cell that starts with one, and mend it.'
    return f"it is damaged or cannot be read ({without_values(cause)}). Export or copy it again."


def without_values(message: str) -> str:
    """A library's error up to its first quotation, which could be a cell of a column that must not be stored."""
    return re.split("['\"\n]", message)[0].strip(" :")
