"""The words in which suites are written. The `promise` of each names it in the `checks` table.

Each gives an expectation in Great Expectations' own JSON form, so that writing a suite needs no import of it.
"""

from collections.abc import Callable
from typing import Any

Fact = Callable[[str], int]
Expectation = dict[str, Any]
Suite = list[Expectation]
Result = tuple[str, bool, str | None]  # a promise, whether it held, and what was found


def _expect(kind: str, promise: str, **kwargs: object) -> Expectation:
    return {"type": f"expect_{kind}", "description": promise, "kwargs": kwargs}


def rows(expected: int, promise: str) -> Expectation:
    return _expect("table_row_count_to_equal", promise, value=expected)


def total(column: str, expected: int, promise: str) -> Expectation:
    return _expect("column_sum_to_be_between", promise, column=column, min_value=expected, max_value=expected)


def within(column: str, low: float | None, high: float | None, promise: str) -> Expectation:
    """Passes on NULL and on no rows, so a suite also needs a total."""
    return _expect("column_values_to_be_between", promise, column=column, min_value=low, max_value=high)


def zero(column: str, promise: str) -> Expectation:
    return within(column, -1e-6, 1e-6, promise)


def holds(column: str, promise: str) -> Expectation:
    return _expect("column_values_to_be_in_set", promise, column=column, value_set=[True])


def inside(name: str) -> str:
    """SQL for whether an estimate, if there is one, lies in its interval."""
    return f"({name} is null or {name} between {name}_low - 1e-9 and {name}_high + 1e-9) is true"
