"""The `Contract` class, and the column types that contracts share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

import pyarrow as pa
from pandera.pyarrow import Check, Column, DataFrameSchema


@dataclass(frozen=True)
class Contract:
    description: str
    key: list[str]
    columns: dict[str, Column]
    # The partition column of an incremental table: a run replaces the partitions that changed. None: a full refresh.
    replaced_by: str | None = None
    replaced_in: str | None = None  # the step that lists those partitions, if not `touched_<replaced_by>`
    is_view: bool = False  # it is published as a view of `cases`, and so only its touched days are built, to be checked
    # For a table macro: its parameters, each with SQL for the value at which the macro is checked.
    parameters: dict[str, str] = field(default_factory=dict)

    @cached_property
    def schema(self) -> DataFrameSchema:
        return DataFrameSchema(self.columns, unique=self.key, strict=True, ordered=True, description=self.description)

    @cached_property
    def arrow_schema(self) -> pa.Schema:
        return pa.schema({name: (each.metadata or {})["arrow_type"] for name, each in self.columns.items()})


def column(kind: pa.DataType, description: str, check: Check | None = None, *, nullable: bool) -> Column:
    return Column(kind, check, nullable=nullable, description=description, metadata={"arrow_type": kind})


def text(description: str, *, nullable: bool = False, one_of: tuple[str, ...] = ()) -> Column:
    return column(pa.string(), description, Check.isin(one_of) if one_of else None, nullable=nullable)


def count(description: str, *, nullable: bool = False) -> Column:
    return column(pa.int64(), description, Check.ge(0), nullable=nullable)


def number(description: str, *, nullable: bool = True) -> Column:
    finite = Check.in_range(-inf, inf, include_min=False, include_max=False)
    return column(pa.float64(), description, finite, nullable=nullable)


def amount(description: str, *, nullable: bool = True) -> Column:
    return column(pa.float64(), description, Check.in_range(0, inf, include_max=False), nullable=nullable)


def share(description: str, *, nullable: bool = True) -> Column:
    return column(pa.float64(), description, Check.in_range(0, 1), nullable=nullable)


def list_of(item: pa.DataType, description: str) -> Column:
    return column(pa.list_(item), description, nullable=True)


def flag(description: str, *, nullable: bool = False) -> Column:
    return column(pa.bool_(), description, nullable=nullable)


def time(description: str, *, nullable: bool = False) -> Column:
    return column(pa.timestamp("us", "UTC"), description, nullable=nullable)


def date(description: str, *, nullable: bool = False) -> Column:
    return column(pa.date32(), description, nullable=nullable)


def interval(name: str, description: str, kind: Callable[[str], Column] = share) -> dict[str, Column]:
    """An estimate, and the two ends of its interval."""
    return {name: kind(description), **ends(name, f"`{name}`", kind)}


def ends(name: str, of: str, kind: Callable[[str], Column] = number) -> dict[str, Column]:
    return {
        f"{name}_low": kind(f"The lower end of the 95% interval of {of}."),
        f"{name}_high": kind("Its upper end."),
    }


PERIOD = text("`all` days, or the `recent` 28. Choose one: they overlap.", one_of=("all", "recent"))
RELEASE = text("The release that decided the cases, or `(logged)`.")
DAY = date("The local day on which the cases were received.")
DEVICE = text("The capturing device, trimmed and in lower case; `unknown` if none was given.")
BATCH = text("The batch's id: the start of its file's SHA-256.")
