from collections import deque

import numpy as np
import pytest

from reviewdesk.capacity.simulation import simulate

OFFICE = np.array([day < 5 and 9 <= hour < 17 for day in range(7) for hour in range(24)], float)


def at(**amounts):
    """A week that is empty but for these hours, such as `h3=30`."""
    week = np.zeros(168)
    for hour, amount in amounts.items():
        week[int(hour[1:])] = amount
    return week


def longest_wait_case_by_case(arrivals, urgent, capacity):
    first, others, longest = deque(), deque(), 0
    for now in range(6 * len(arrivals)):
        hour = now % len(arrivals)
        first += [now] * int(urgent[hour])
        others += [now] * int(arrivals[hour] - urgent[hour])
        for _ in range(min(int(capacity[hour]), len(first) + len(others))):
            longest = max(longest, now - (first or others).popleft())
    return longest


def test_thirty_cases_at_three_are_done_in_the_second_hour_of_a_shift_of_twenty():
    queue = simulate(at(h3=30), at(), 20 * OFFICE)
    assert queue.backlog[[2, 3, 8, 9, 10]].tolist() == [0, 30, 30, 10, 0]
    assert (queue.longest_wait, queue.copes(7), queue.copes(6.9)) == (7, True, False)


def test_friday_evening_waits_for_a_monday_although_the_week_starts_on_one():
    assert simulate(at(h113=1), at(), OFFICE).longest_wait == 64


def test_a_week_with_more_arrivals_than_capacity_has_no_longest_wait():
    queue = simulate(at(h9=41), at(), OFFICE)
    assert (queue.longest_wait, queue.copes(1e9)) == (None, False)


def test_an_overflow_is_no_coping_however_short_the_waits():
    queue = simulate(at(h9=30), at(), 20 * OFFICE, max_backlog=4)
    assert (queue.overflow.sum(), queue.longest_wait, queue.copes(72)) == (6, 1, False)


@pytest.mark.parametrize("seed", range(20))
def test_the_longest_wait_is_that_of_a_queue_of_single_cases(seed):
    rng = np.random.default_rng(seed)
    arrivals = rng.poisson(rng.choice([0, 1, 9], 48))
    urgent = rng.binomial(arrivals, rng.random())
    capacity = rng.multinomial(arrivals.sum() + seed % 5, rng.dirichlet(np.full(48, 0.2)))
    assert simulate(arrivals * 1.0, urgent * 1.0, capacity * 1.0).longest_wait == longest_wait_case_by_case(
        arrivals, urgent, capacity
    )
