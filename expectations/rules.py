"""The words in which suites are written. The `promise` of each names it in the `checks` table."""

from collections.abc import Callable

import great_expectations.expectations as gx
from great_expectations.expectations import Expectation

Fact = Callable[[str], int]
Suite = list[Expectation]


def rows(expected: int, promise: str) -> Expectation:
    return gx.ExpectTableRowCountToEqual(value=expected, description=promise)


def total(column: str, expected: int, promise: str) -> Expectation:
    return gx.ExpectColumnSumToBeBetween(column=column, min_value=expected, max_value=expected, description=promise)


def within(column: str, low: float | None, high: float | None, promise: str) -> Expectation:
    """Passes on NULL and on no rows, so a suite also needs a total."""
    return gx.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high, description=promise)


def zero(column: str, promise: str) -> Expectation:
    return within(column, -1e-6, 1e-6, promise)


def holds(column: str, promise: str) -> Expectation:
    return gx.ExpectColumnValuesToBeInSet(column=column, value_set=[True], description=promise)


def inside(name: str) -> str:
    """SQL for whether an estimate, if there is one, lies in its interval."""
    return f"({name} is null or {name} between {name}_low - 1e-9 and {name}_high + 1e-9) is true"
