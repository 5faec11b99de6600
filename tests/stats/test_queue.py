from collections import deque

from hypothesis import given, settings
from hypothesis import strategies as st

from reviewdesk.stats.queue import plan_queue


def test_unused_capacity_is_not_saved_up():
    assert plan_queue([0, 30], [0, 0], [20, 20]) == [(0, 0, 0, 0), (20, 10, 0, 0)]


def test_an_hour_of_unknown_capacity_has_no_plan():
    assert plan_queue([5, 5, 5], [0, 0, 0], [None, 2, None]) == [None, (2, 3, 0, 0), None]


def test_fractions_of_capacity_leave_no_crumb_of_backlog():
    assert plan_queue([1] + [0] * 9, [0] * 10, [0.1] * 10)[-1].backlog == 0


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 9)] * 3)), st.none() | st.integers(0, 9))
def test_the_plan_is_what_a_line_of_single_cases_would_do(hours, limit):
    line, expected = deque(), []
    for ordinary, urgent, capacity in hours:
        line.extendleft(["urgent"] * urgent)
        line.extend(["ordinary"] * ordinary)
        served = [line.popleft() for _ in range(capacity) if line]
        overflow = [line.pop() for _ in range(len(line) - limit)] if limit is not None else []
        expected.append((len(served), len(line), line.count("urgent"), len(overflow)))
    arrivals = [ordinary + urgent for ordinary, urgent, _ in hours]
    assert plan_queue(arrivals, [hour[1] for hour in hours], [hour[2] for hour in hours], limit) == expected
