"""Read a file and parse its rows, or refuse it."""

import zlib
from collections.abc import Callable
from lzma import LZMAError
from tarfile import TarError
from zipfile import BadZipFile

import duckdb
import pyarrow as pa

from reviewdesk.database import Database
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.parser import Parsed, Parser
from reviewdesk.inbox.readers.formats import read_file
from reviewdesk.inbox.readers.nested import with_paths
from reviewdesk.inbox.readers.source import Hints, Source
from reviewdesk.inbox.refusals import unreadable
from reviewdesk.storage.faults import disk_fault

DAMAGE = (duckdb.Error, pa.ArrowInvalid, UnicodeError, OSError, EOFError, zlib.error, LZMAError, BadZipFile, TarError)


def parse_file(db: Database, context: Context, layout: Callable[[Parser], None]) -> Parsed:
    """Readers may be lazy, so a damaged file can raise during either stage."""
    try:
        source = with_paths(db, read_source(db, context), context.options.columns.values())
        layout(parser := Parser(db, source, context))
        return parser.run()
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except DAMAGE as error:
        if disk_fault(error, context.path):
            raise
        raise unreadable(str(error).partition("\n")[0]) from None


def read_source(db: Database, context: Context) -> Source:
    hints = Hints(context.project.relative(context.folder), context.path.name, context.kind, context.options)
    return read_file(db, context.path, hints)
