"""From a file to the table `parsed`, or to the reason why it is refused."""

import zlib
from collections.abc import Callable

import duckdb
import pyarrow as pa

from reviewdesk.database import Database
from reviewdesk.errors import Refused
from reviewdesk.inbox.formats import open_source
from reviewdesk.inbox.layouts import Context
from reviewdesk.inbox.parser import Parser
from reviewdesk.inbox.source import Source
from reviewdesk.settings import Input, fold


def read_file(db: Database, context: Context, layout: Callable[[Parser, Context], None], kind: str | None) -> Source:
    """`kind` names the `[inputs.*]` settings that apply, if any."""
    options = context.project.input(kind) if kind else Input()
    key = "starts_at" if kind == "roster" else "case_id"
    theirs = {fold(ours): name for ours, name in options.columns.items()}.get(fold(key), key)
    try:
        source = open_source(db, context.path, {fold(key), fold(theirs)})
        parser = Parser(db, source, context.project.settings, options, kind)
        layout(parser, context)
        parser.finish()
    except (duckdb.OutOfMemoryException, duckdb.InterruptException):
        raise
    except (duckdb.Error, pa.ArrowInvalid, UnicodeDecodeError, OSError, EOFError, zlib.error) as error:
        cause = str(error).splitlines()[0].replace(str(context.path), context.path.name)
        if "utf8" in cause.lower().replace("-", ""):
            raise Refused('it is not UTF-8 text. Save it as "CSV UTF-8", or export it again as UTF-8.') from None
        raise Refused(f"it is damaged or cannot be read ({cause}). Export or copy it again.") from None
    return source
