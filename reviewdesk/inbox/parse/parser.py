"""Cast a file's columns to typed ones, and give each bad row its reason.

A layout declares its columns and checks on a `Parser`, which collects the SQL and runs it in one pass.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, literal
from reviewdesk.inbox.parse.column_finder import ColumnFinder, Reading
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.date_order import date_formats, infer_date_order
from reviewdesk.inbox.parse.zone_names import zone_offsets
from reviewdesk.inbox.readers.source import Column, Source

FLOATS = ("FLOAT", "DOUBLE")
NUMERIC = re.compile(r"FLOAT|DOUBLE|DECIMAL.*\)|U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
MAX_DAYS_AHEAD = 30  # a row that is less far in the future waits, in case it is our clock that is wrong
FEW_TEXTS = 16  # for so few, a linear search of a map is much quicker than a join


@dataclass(frozen=True)
class Parsed:
    rows: Relation  # `line`, our columns, and `fault`, which is NULL for a good row
    good: Relation  # `line` and our columns
    bad: Relation  # `line`, `reason` and `column_name`
    source: Relation  # the reader's rows
    row_text: str  # an expression on `source` for a row's text, without the columns that were not read
    good_rows: int
    bad_rows: int
    unanswered: int  # reviews with no label yet, which are neither good nor bad
    reading: Reading

    @property
    def rows_read(self) -> int:
        return self.good_rows + self.bad_rows


class Parser(ColumnFinder):
    def __init__(self, db: Database, source: Source, context: Context) -> None:
        super().__init__(db, source, context)
        self.values: dict[str, str] = {}  # expressions on the source; names that start with _ are not output
        self.shared: dict[str, str] = {}  # expressions on `values` that several outputs and checks use, computed once
        self.outputs: dict[str, str] = {}  # expressions on `values`, which add to or replace them in the output
        self._checks: list[tuple[str, str, str]] = [("malformed", "malformed_row", "")]
        self._times: dict[str, Column] = {}
        self._translations = count()

    def reject_if(self, condition: str, reason: str, column: str) -> None:
        """Quarantine the rows where a condition on the values holds. A row gets the first reason that fits it."""
        self._checks.append((condition, reason, column))

    def text(self, name: str, *, required: bool = False, if_empty: str | None = None) -> None:
        self.values[name] = text_of(self.find(name, required=required))
        if if_empty:
            self.reject_if(f"{name} is null", if_empty, name)

    def optional_text(self, name: str) -> None:
        """Text in which `NA` and the like are NULL, so that they do not group unrelated cases."""
        self.values[name] = nonblank_text(self.find(name))

    def id(self, name: str, if_empty: str | None = None) -> None:
        """An id. It is required if `if_empty` gives the reason to quarantine a row without one."""
        if if_empty:
            self.text(name, required=True, if_empty=if_empty)
        else:
            self.optional_text(name)
        self.reject_if(f"is_rounded({name})", "rounded_id", name)

    def category(self, name: str, default: str, *, required: bool = False) -> None:
        text = nonblank_text(self.find(name, required=required))
        self.values[name] = f"coalesce(plain_name({text}), {literal(default)})"

    def cast(self, name: str, column: Column | None, cast: Callable[[Column | None], str], reason: str) -> None:
        """A row is quarantined if its cell is not blank and the cast gives NULL."""
        self.values[name] = cast(column)
        if column:
            self.values[f"_{name}"] = column.sql
            typed = text_of(Column(column.name, f"_{name}", column.type))
            self.reject_if(f"{name} is null and not is_blank({typed})", reason, column.name)

    def flag(self, name: str) -> None:
        self.cast(name, self.find(name), lambda column: f"read_flag({text_of(column)})", "unreadable_flag")

    def number(self, name: str, *, required: bool = False) -> None:
        column = self.find(name, required=required)
        self.cast(name, column, number_of, "unreadable_number")
        self.outputs[name] = f"nullif({name}, 'nan'::double)"

    def roster_figure(self, name: str, *, required: bool = False) -> None:
        """A number that may exceed 1,000, so that 1,200 is ambiguous."""
        self.number(name, required=required)
        self.reject_if(f"not isnan({name}) and not is_roster_figure({name})", "unreadable_number", name)
        if self.find(name):
            self.reject_if(rf"regexp_full_match(trim(_{name}::varchar), '[1-9],\d{{3}}')", "ambiguous_number", name)

    def class_name(self, name: str, column: Column | None) -> None:
        self.cast(name, column, lambda _: self.map_distinct(column, self.settings.class_of), "unknown_class")

    def map_distinct(self, column: Column | None, translate: Callable[[str], str | None]) -> str:
        """SQL for a Python function of a column's text. The function is called once for each distinct text."""
        if not column:
            return "null::varchar"
        distinct = self.db.sql(f"select distinct {text_of(column)} from {self.source.rows}")
        texts = distinct.to_arrow_table()[0].drop_null()
        meanings = pa.array(map(translate, texts.to_pylist()), pa.string())
        table = create(
            self.db, f"translations_{next(self._translations)}", pa.table({"text": texts, "meaning": meanings})
        )
        if len(texts) <= FEW_TEXTS:
            self.db.execute(f"set variable {table} = (select map_from_entries(list((text, meaning))) from {table})")
            return f"getvariable('{table}')[{text_of(column)}]::varchar"
        return f"(select meaning from {table} where text = {text_of(column)})"

    def time(self, name: str, *, required: bool = False, future: bool = False) -> None:
        column = self.find(name, required=required)
        self.cast(name, column, _time_of, "unreadable_time")
        if column:
            self._times[name] = column
            if required:
                self.reject_if(f"{name} is null", "unreadable_time", column.name)
            self.reject_if(f"{name} < timestamptz '1970-01-02 00:00:00+00'", "zero_time", column.name)
            limit = self.context.now + timedelta(days=3650 if future else MAX_DAYS_AHEAD)
            self.reject_if(f"{name} > timestamptz '{limit}'", "future_time", column.name)

    def run(self) -> Parsed:
        reading = self.check_columns()
        db, source, options, kind = self.db, self.source, self.context.options, self.context.kind
        written = [text_of(column) for column in self._times.values() if column.type == "VARCHAR"]
        times = " union all ".join(f"select line, {text} as text from {source.rows}" for text in written)
        order = options.date_order or (infer_date_order(db, Relation(f"({times})"), kind) if times else "dmy")
        db.execute("set variable date_formats = ?", [date_formats(order)])
        offsets = zone_offsets(self.context.timezone, self.context.now.year)
        db.execute("set variable zone_offsets = map(?, ?)", [list(offsets), list(offsets.values())])
        db.execute(f"set timezone = {literal(self.context.timezone)}")

        values = ", ".join(f"{value} as {name}" for name, value in self.values.items())
        kept = {name: name for name in self.values if not name.startswith("_")} | self.outputs
        outputs = ", ".join(f"{value} as {name}" for name, value in kept.items())
        faults = " ".join(
            f"when {condition} then {{'reason': '{reason}', 'column_name': nullif({literal(column)}, '')}}"
            for condition, reason, column in self._checks
        )
        shared = "".join(f", {value} as {name}" for name, value in self.shared.items())
        cast = f"select *{shared} from (select line, malformed, {values} from {source.rows})"
        rows = create(db, "parsed", f"(select line, case {faults} end as fault, {outputs} from ({cast}))")
        good = Relation(f"(select * exclude (fault) from {rows} where fault is null)")
        bad = Relation(f"(select line, fault.* from {rows} where fault.reason != 'unanswered')")
        counts = dict(db.execute(f"select fault.reason, count(*) from {rows} group by all").fetchall())
        good_rows, unanswered = counts.pop(None, 0), counts.pop("unanswered", 0)
        row_text = source.row_text([column for column in source.columns if column in self._used])
        return Parsed(rows, good, bad, source.rows, row_text, good_rows, sum(counts.values()), unanswered, reading)


def text_of(column: Column | None) -> str:
    """SQL for a cell as trimmed text, NULL when empty. Data frames store the id 7 as 7.0 beside an empty cell."""
    if column is None:
        return "null::varchar"
    if column.type in FLOATS or column.type.startswith("DECIMAL"):
        return rf"nullif(regexp_replace({column.sql}::varchar, '\.0+$|^-?nan$', ''), '')"
    return f"nullif(trim({column.sql}::varchar), '')"


def nonblank_text(column: Column | None) -> str:
    return f"case when not is_blank({text_of(column)}) then {text_of(column)} end"


def number_of(column: Column | None) -> str:
    if column and NUMERIC.fullmatch(column.type):
        return f"{column.sql}::double"
    return f"read_number({text_of(column)})"


def _time_of(column: Column | None) -> str:
    if column is None:
        return "null::timestamptz"
    if column.type.startswith(("TIMESTAMP", "DATE")) and not column.type.endswith("]"):
        zoned = "TZ" in column.type or "ZONE" in column.type
        return f"try({column.sql}{'' if zoned else '::timestamp'}::timestamptz)"
    return f"read_time({text_of(column)}, getvariable('date_formats'), getvariable('zone_offsets'))"
