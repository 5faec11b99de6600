"""Helpers for writing suites. The `check_name` of each is its name in the `checks` table.

Each returns an expectation in Great Expectations' JSON form, so that a suite need not import that library.
"""

from collections.abc import Callable
from typing import Any

Fact = Callable[[str], int]  # runs a query, and returns its one number
Expectation = dict[str, Any]
Suite = list[Expectation]
Result = tuple[str, bool, str | None]  # a check_name, whether it held, and what was found


def _expect(kind: str, check_name: str, **kwargs: object) -> Expectation:
    return {"type": f"expect_{kind}", "description": check_name, "kwargs": kwargs}


def rows(expected: int, check_name: str) -> Expectation:
    return _expect("table_row_count_to_equal", check_name, value=expected)


def total(column: str, expected: int, check_name: str) -> Expectation:
    return _expect("column_sum_to_be_between", check_name, column=column, min_value=expected, max_value=expected)


def within(column: str, low: float | None, high: float | None, check_name: str) -> Expectation:
    """Passes on NULL and on no rows, so a suite also needs a total."""
    return _expect("column_values_to_be_between", check_name, column=column, min_value=low, max_value=high)


def zero(column: str, check_name: str) -> Expectation:
    return within(column, -1e-6, 1e-6, check_name)


def holds(column: str, check_name: str) -> Expectation:
    return _expect("column_values_to_be_in_set", check_name, column=column, value_set=[True])


def inside(name: str) -> str:
    """SQL for whether an estimate, if there is one, lies in its interval."""
    return f"({name} is null or {name} between {name}_low - 1e-9 and {name}_high + 1e-9) is true"
