"""A step of a flow. The order of the steps is written once, and is given the way to run each."""

from collections.abc import Callable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Step(Protocol):
    """`in_process`, or `tracking.as_task`. `retry` says that the work is safe to do again after a passing fault."""

    def __call__(self, name: str, work: Callable[[], T], /, retry: bool = False) -> T: ...


def in_process(_name: str, work: Callable[[], T], retry: bool = False) -> T:
    return work()
