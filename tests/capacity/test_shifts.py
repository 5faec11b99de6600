"""The proposed shifts, against brute force and against the simulated queue."""

from itertools import combinations_with_replacement, count

import numpy as np
import pytest

from reviewdesk.capacity.shifts import as_shifts, smallest_addition
from reviewdesk.capacity.simulation import coping_test, simulate
from reviewdesk.settings.schema import WEEKDAYS, Desk

CLOCK = np.arange(168) % 24
OFFICE = (CLOCK >= 9) & (CLOCK < 17) & (np.arange(168) < 120)


def random_desk(seed):
    rng = np.random.default_rng(seed)
    arrivals = rng.gamma(0.3, 10.0 ** rng.integers(0, 5), 336)
    urgent, capacity = arrivals * rng.random(336) * rng.integers(2), OFFICE * arrivals.mean() * rng.integers(7)
    backlog = rng.choice([None, None, 0, int(20 * arrivals.mean())])
    return arrivals, urgent, capacity, Desk(max_wait_hours=rng.choice([0.5, 12, 24, 72, 1000]), max_backlog=backlog)


def copes(arrivals, urgent, capacity, desk):
    return simulate(arrivals, urgent, np.resize(capacity, len(arrivals)), desk.max_backlog).copes(desk.max_wait_hours)


def test_the_quick_test_of_coping_agrees_with_the_simulation():
    verdicts = []
    for seed in range(40):
        arrivals, urgent, capacity, desk = random_desk(seed)
        quick = coping_test(arrivals, urgent, desk.max_wait_hours, desk.max_backlog)
        for extra in arrivals.mean() * np.array([0, 0.5, 1, 3, 30]):
            verdicts.append(copes(arrivals, urgent, capacity + extra, desk))
            assert quick(capacity + extra) == verdicts[-1]
    assert 0.25 < np.mean(verdicts) < 0.75


@pytest.mark.parametrize("seed", range(12))
def test_the_shifts_are_whole_people_for_two_to_eight_hours_and_the_desk_copes_with_them(seed):
    arrivals, urgent, capacity, desk = random_desk(seed)
    added, people = smallest_addition(arrivals, urgent, capacity, desk), np.zeros(168, int)
    for shift in as_shifts(added):
        start, length = int(shift["start"][:2]), (int(shift["end"][:2]) - int(shift["start"][:2])) % 24
        assert 2 <= length <= 8
        assert type(shift["reviewers"]) is int
        for day in shift["days"]:
            people[(24 * WEEKDAYS.index(day) + start + np.arange(length)) % 168] += shift["reviewers"]
    assert people.tolist() == added.tolist()
    assert copes(arrivals, urgent, capacity + 30 * people, desk)


def fewest_hours_by_brute_force(suffices):
    """Over two days. It tries every set of two- and three-hour pieces of office hours, which make up any shift."""
    hours = np.arange(48)
    pieces = {
        length: [(hours >= start) & (hours < start + length) for start in hours if 9 <= start % 24 <= 17 - length]
        for length in (2, 3)
    }
    for total in count():
        for threes in range(total % 2, total // 3 + 1, 2):
            for long in combinations_with_replacement(pieces[3], threes):
                for short in combinations_with_replacement(pieces[2], (total - 3 * threes) // 2):
                    if suffices(sum([*long, *short], np.zeros(48))):
                        return total
    return None


def test_the_addition_is_nearly_always_the_least_that_brute_force_finds_and_never_two_hours_more():
    found = []
    for seed in range(60):
        rng, desk = np.random.default_rng(seed), Desk(max_wait_hours=17 + seed % 4 * 4)
        arrivals, capacity = rng.multinomial(rng.integers(130, 270), rng.dirichlet([0.1] * 48)) * 1.0, np.zeros(48)
        capacity[10:13] = 30
        urgent = arrivals * (rng.random(48) < 0.2)
        quick = coping_test(arrivals, urgent, desk.max_wait_hours)
        least = fewest_hours_by_brute_force(lambda people, quick=quick, usual=capacity: quick(usual + 30 * people))
        found.append((least, smallest_addition(arrivals, urgent, capacity, desk).sum()))
    assert len(set(found)) > 4
    excess = [hours - least for least, hours in found]
    assert set(excess) <= {0, 1}
    assert sum(excess) <= 3


def test_a_friday_night_peak_gets_one_more_person_on_saturday_afternoon():
    arrivals = np.zeros(168)
    arrivals[4 * 24 + 18] = 60  # they must be served by Saturday's 15:00 hour
    added = smallest_addition(arrivals, 0 * arrivals, 30.0 * OFFICE, Desk(max_wait_hours=21))
    assert as_shifts(added) == [{"days": ["sat"], "start": "14:00", "end": "16:00", "reviewers": 1}]


def test_a_small_desk_with_no_roster_gets_three_weekdays():
    arrivals = np.full(168, 0.1)  # two shifts a week would leave a gap of over 72 hours
    added = smallest_addition(arrivals, 0 * arrivals, 0 * arrivals, Desk())
    assert (added.sum(), added[OFFICE].sum()) == (6, 6)


@pytest.mark.parametrize(("max_wait", "earliest", "latest"), [(24, 9, 16), (12, 6, 21), (2, 0, 23)])
def test_evenings_and_then_nights_are_used_only_when_the_waits_need_them(max_wait, earliest, latest):
    arrivals = np.full(168, 20.0)
    hours = CLOCK[smallest_addition(arrivals, 0 * arrivals, 30.0 * OFFICE, Desk(max_wait_hours=max_wait)) > 0]
    assert earliest <= hours.min() < earliest + 3
    assert latest - 3 < hours.max() <= latest
