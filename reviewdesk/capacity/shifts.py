"""The smallest addition to a weekly roster, in whole people and shifts, with which the desk copes.

This is a heuristic. It starts from a generous addition, and removes people hour by hour for as long as the desk copes
(reverse deletion). Sweeping forward in time leaves each person as late as the waits allow, where they serve the most
cases. A week has no first hour, so the sweep is tried from each day, and in both directions.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise, product
from math import ceil
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from reviewdesk.capacity.simulation import NO_CASE, coping_test
from reviewdesk.settings.schema import WEEKDAYS, Desk
from reviewdesk.stats.arrays import Codes, Floats, Mask

MIN_SHIFT, MAX_SHIFT = 2, 8  # hours

People = NDArray[np.int64]  # added in each hour of the week
Test = Callable[[People], bool]


class AddedShift(TypedDict):
    """As in `[[desk.shifts]]`."""

    days: list[str]
    start: str
    end: str
    reviewers: int


def smallest_addition(arrivals: Floats, urgent: Floats, capacity: Floats, desk: Desk) -> People:
    """`arrivals` and `urgent` span whole repeats of `capacity`, which spans whole days.

    Among additions of equal hours, it prefers hours that are staffed already, and then fewer people at once.
    """
    rate, test = desk.cases_per_reviewer_hour, coping_test(arrivals, urgent, desk.max_wait_hours, desk.max_backlog)

    def copes(people: People) -> bool:
        return test(capacity + rate * people)

    if copes(none := np.zeros(len(capacity), np.int64)):
        return none
    plenty = ceil(arrivals.sum() / rate)
    at_least = max(MIN_SHIFT, ceil(((arrivals.mean() - capacity.mean()) * len(capacity) - NO_CASE) / rate))
    best = none + plenty
    for hours in _usable_hours(capacity > 0, lambda hours: copes(plenty * hours)):
        for people in _candidates(hours, plenty, copes):
            best = people if people.sum() < best.sum() else best
            if best.sum() <= at_least:
                return best
    return best


def as_shifts(people: People) -> list[AddedShift]:
    """Each person's stretch of hours, cut into even shifts of at most `MAX_SHIFT`."""
    week, counts = len(people), Counter[tuple[int, int]]()
    for below, level in pairwise(np.unique([0, *people]).tolist()):
        for start, length in _stretches(people >= level):
            pieces = ceil(length / MAX_SHIFT)
            for begins, ends in pairwise(start + length * piece // pieces for piece in range(pieces + 1)):
                counts[begins % week, ends % 24] += level - below
    days = defaultdict(list)
    for (begins, ends), count in sorted(counts.items()):
        days[begins % 24, ends, count].append(WEEKDAYS[begins // 24])
    return [
        {"days": names, "start": f"{begins:02d}:00", "end": f"{ends:02d}:00", "reviewers": count}
        for (begins, ends, count), names in days.items()
    ]


def _usable_hours(staffed: Mask, suffice: Callable[[Mask], bool]) -> list[Mask]:
    """The staffed hours, and those times of day or office hours on any day. Failing both, evenings, and then nights."""
    clock = np.arange(len(staffed)) % 24
    office = (clock >= 9) & (clock < 17)
    if not staffed.any():  # a new roster starts from Monday to Friday
        staffed = office & (np.arange(len(staffed)) < 5 * 24)
    usual = np.isin(clock, clock[staffed]) | office
    choices = [staffed, usual, usual | ((clock >= 6) & (clock < 22)), clock >= 0]
    choices = [hours & ~_works_a_lone_hour(hours * 1) for hours in choices]
    return list(filter(suffice, choices[:2])) or [next(filter(suffice, choices[2:]))]


def _candidates(hours: Mask, plenty: int, copes: Test) -> Iterator[People]:
    fewest = bisect_left(range(plenty), True, key=lambda count: copes(count * hours))
    for at_once, direction, start in product((fewest, 2 * fewest), (1, -1), range(0, len(hours), 24)):
        order, people = np.roll(np.arange(len(hours)), -start)[::direction], at_once * hours
        _remove_in_order(people, order[hours[order]], copes)
        yield _lengthened(people, hours, order, copes)


def _remove_in_order(people: People, hours: Codes, copes: Test) -> None:
    """As `_remove` from each hour in turn, but a stretch that is not needed at all goes in one step."""
    if len(hours) == 1:
        return _remove(people, hours, copes)
    before, people[hours] = people[hours], 0
    if not copes(people):
        people[hours] = before
        for half in np.array_split(hours, 2):
            _remove_in_order(people, half, copes)
    return None


def _lengthened(people: People, usable: Mask, order: Codes, copes: Test) -> People:
    """Give anyone who works a single hour a second one, and then remove what that makes needless."""
    if not (lone := np.flatnonzero(_works_a_lone_hour(people))).size:
        return people
    for hour in lone:
        beside = hour - 1 if usable[hour - 1] else (hour + 1) % len(people)
        people[beside] = max(people[beside], people[hour])
    for length in (2, 1):
        for hour in order[people[order] > 0]:
            hours = np.arange(hour, hour + length) % len(people)
            _remove(people, hours, lambda fewer: not _works_a_lone_hour(fewer).any() and copes(fewer))
    return people


def _remove(people: People, hours: Codes, allowed: Test) -> None:
    """Take the same number of people out of each of these hours: as many as is allowed."""

    def too_many(count: int) -> bool:
        fewer = people.copy()
        fewer[hours] -= count
        return not allowed(fewer)

    if (most := people[hours].min()) and not too_many(1):
        people[hours] -= 1 + bisect_left(range(2, most + 1), True, key=too_many)


def _works_a_lone_hour(people: People) -> Mask:
    around = np.concatenate([people[-1:], people, people[:1]])
    return people > np.maximum(around[:-2], around[2:])


def _stretches(on: Mask) -> list[tuple[int, int]]:
    """The first hour and the length of each run of hours, which may pass the end of the week."""
    if on.all():
        return [(0, len(on))]
    starts = np.flatnonzero(on & ~np.roll(on, 1)).tolist()
    return [(start, int(np.roll(on, -start).argmin())) for start in starts]
