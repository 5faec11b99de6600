"""The `Contract` class, and the column types that contracts share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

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


def text(description: str, *, nullable: bool = False, one_of: tuple[str, ...] = ()) -> Column:
    return Column(pa.string(), Check.isin(one_of) if one_of else None, nullable=nullable, description=description)


def count(description: str, *, nullable: bool = False) -> Column:
    return Column(pa.int64(), Check.ge(0), nullable=nullable, description=description)


def number(description: str, *, nullable: bool = True) -> Column:
    finite = Check.in_range(-float("inf"), float("inf"), include_min=False, include_max=False)
    return Column(pa.float64(), finite, nullable=nullable, description=description)


def amount(description: str, *, nullable: bool = True) -> Column:
    return Column(
        pa.float64(), Check.in_range(0, float("inf"), include_max=False), nullable=nullable, description=description
    )


def share(description: str, *, nullable: bool = True) -> Column:
    return Column(pa.float64(), Check.in_range(0, 1), nullable=nullable, description=description)


def numbers(description: str) -> Column:
    return Column(pa.list_(pa.float64()), nullable=True, description=description)


def flag(description: str, *, nullable: bool = False) -> Column:
    return Column(pa.bool_(), nullable=nullable, description=description)


def time(description: str, *, nullable: bool = False) -> Column:
    return Column(pa.timestamp("us", "UTC"), nullable=nullable, description=description)


def date(description: str, *, nullable: bool = False) -> Column:
    return Column(pa.date32(), nullable=nullable, description=description)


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
