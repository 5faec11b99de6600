"""How a delimited file is written: where its header is, its separator, and whether backslashes escape."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from reviewdesk.errors import Refused
from reviewdesk.inbox.readers.source import Hints
from reviewdesk.inbox.readers.text import TextFile

HEADER_WITHIN_LINES = 50
SEPARATORS = {"\x01": "Ctrl-A", "\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
BACKSLASH = "\\"


@dataclass(frozen=True)
class Dialect:
    header_line: int  # its last line, since a quoted name can span several; 0 if the `header` setting names the columns
    separator: str
    names: list[str]
    escape: str | None = None

    def strict_rows(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """A stray or unclosed quote raises `csv.Error`."""
        return csv.reader(lines, delimiter=self.separator, escapechar=self.escape, strict=True)

    def describe(self) -> str:
        header = f"header on line {self.header_line}" if self.header_line else "no header"
        return f"CSV with {SEPARATORS[self.separator]}{' and backslash escapes' if self.escape else ''}, {header}"


def find_dialect(text: TextFile, hints: Hints) -> Dialect:
    """Spark escapes a quote with a backslash, and Snowflake a separator. That reading is used if it fits more rows."""
    standard = _find_header(text, hints)
    if not text.has_backslash:
        return standard
    with text.open() as file:
        if not any(map(re.compile(rf'\\["\n{standard.separator}]').search, file)):
            return standard
    escaped, misfits = replace(standard, escape=BACKSLASH), _count_misfits(text, standard)
    return escaped if misfits and _count_misfits(text, escaped) < misfits else standard


def with_plain_backslashes_escaped(text: TextFile, separator: str, copy: Path) -> TextFile:
    r"""Double the backslashes that escape nothing, as in `C:\photos` and `\N`, which a CSV parser would drop."""
    backslash = re.compile(rf'\\(["\r\n\\{separator}])|(\\)')
    with text.open(newline="") as file, copy.open("w", encoding="utf-8", newline="") as output:
        output.writelines(backslash.sub(r"\\\1\2", line) for line in file)
    return replace(text, path=copy, encoding="utf-8")


def _find_header(text: TextFile, hints: Hints) -> Dialect:
    """The first line that names the key column, else the `header` setting.

    Failing both it is the first line with any columns, so that the refusal can list them.
    """
    with text.open() as file:
        lines = list(islice(file, HEADER_WITHIN_LINES))
    sniffer, candidates = csv.Sniffer(), []
    for above, line in enumerate(lines):
        sniffer.preferred = sorted(SEPARATORS, key=line.count, reverse=True)  # a name may contain a separator
        try:
            separator = sniffer.sniff(line[:2000], "".join(SEPARATORS)).delimiter
        except csv.Error:
            continue
        names = next(reader := csv.reader(lines[above:], delimiter=separator))
        candidates.append(Dialect(above + reader.line_num, separator, names))
        if hints.has_key(names):
            return candidates[-1]
    if names := hints.options.header:
        fits = {each: sum(len(row) == len(names) for row in csv.reader(lines, delimiter=each)) for each in SEPARATORS}
        if not any(fits.values()):
            raise Refused(f"it has no header, and its rows do not have the {len(names)} cells that `header` names.")
        return Dialect(0, max(fits, key=fits.__getitem__), names)
    if not candidates:
        raise Refused("it is not a table: it has no header line. Add the column names, or move it out of the inbox.")
    return candidates[0]


def _count_misfits(text: TextFile, dialect: Dialect) -> int:
    """The rows with a stray quote, or with too few or too many cells."""
    with text.open() as file:
        rows, misfits = dialect.strict_rows(islice(file, dialect.header_line, None)), 0
        while True:
            try:
                for row in rows:
                    misfits += len(row) not in (0, len(dialect.names))
                return misfits
            except csv.Error:
                misfits += 1
