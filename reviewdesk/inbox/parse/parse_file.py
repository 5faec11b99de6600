"""Read a file and parse its rows, or refuse it."""

import zlib
from collections.abc import Callable

import duckdb
import pyarrow as pa

from reviewdesk.database import Database
from reviewdesk.inbox.parse.parser import Context, Parsed, Parser
from reviewdesk.inbox.readers.formats import read_file
from reviewdesk.inbox.refusals import unreadable
from reviewdesk.names import fold


def parse_file(db: Database, context: Context, layout: Callable[[Parser], None]) -> Parsed:
    """Readers may be lazy, so a damaged file can raise during either stage."""
    key = fold("starts_at" if context.kind == "roster" else "case_id")
    key_names = {key, *(fold(theirs) for ours, theirs in context.options.columns.items() if fold(ours) == key)}
    try:
        parser = Parser(db, read_file(db, context.path, key_names), context)
        layout(parser)
        return parser.run()
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, pa.ArrowInvalid, UnicodeError, OSError, EOFError, zlib.error) as error:
        raise unreadable(str(error).partition("\n")[0]) from None
