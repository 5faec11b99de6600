import numpy as np
import pytest
from scipy.stats import chi2_contingency

from reviewdesk.stats.attribution import distribution_shift, interaction_z, onset, responsible_group


def table(group, rest):
    """One candidate, from the (events, trials) of the group and of the rest."""
    return np.array([[[events], [trials - events]] for events, trials in (group, rest)], float)


@pytest.mark.parametrize("cells", [[[30, 70], [100, 900]], [[0, 30], [90, 810]], [[10, 90], [0, 400]]])
def test_the_z_of_a_2_by_2_table_is_that_of_the_g_test(cells):
    (z,) = interaction_z(np.array(cells, float)[..., None])
    assert z**2 == pytest.approx(chi2_contingency(cells, False, "log-likelihood").statistic, rel=1e-4)
    assert (z > 0) == (cells[0][0] * cells[1][1] > cells[0][1] * cells[1][0])


def test_two_tables_with_one_odds_ratio_have_no_interaction():
    assert interaction_z(np.array([[[40, 60], [10, 90]], [[300, 100], [50, 100]]], float)[..., None]) == pytest.approx(
        0, abs=1e-3
    )


@pytest.mark.parametrize(
    ("before", "after", "is_named"),
    [
        pytest.param((200, 2000), ((1000, 2000), (800, 8000)), True, id="it turns bad"),
        pytest.param((0, 0), ((1000, 2000), (800, 8000)), True, id="it is new and bad"),
        pytest.param((100, 200), ((1000, 2000), (800, 8000)), True, id="it was bad and grows"),
        pytest.param((20, 2000), ((200, 2000), (800, 8000)), True, id="it was better and no longer is"),
        pytest.param((0, 0), ((2700, 9000), (300, 1000)), False, id="it is new and all rise"),
        pytest.param((500, 2000), ((1000, 2000), (2000, 8000)), False, id="it was worse and all odds triple"),
        pytest.param((200, 2000), ((1000, 2000), (2000, 8000)), False, id="it rises most but the rest does too"),
        pytest.param((2, 20), ((4, 20), (8, 80)), False, id="too few"),
    ],
)
def test_a_group_is_named_only_if_it_accounts_for_the_rise(before, after, is_named):
    assert (responsible_group(table(before, (800, 8000)), table(*after)) == 0) == is_named


def test_with_no_baseline_a_group_must_account_for_the_excess_over_the_target():
    none = table((0, 0), (0, 0))
    assert responsible_group(none, table((200, 1000), (60, 4000)), usual_rate=0.02) == 0
    assert responsible_group(none, table((200, 1000), (240, 4000)), usual_rate=0.02) is None


def test_the_onset_is_the_first_day_of_the_higher_rate():
    assert onset(np.array([2, 1, 3, 2, 9, 11, 10.0]), np.full(7, 200.0), latest=6)[0] == 4


def test_a_shift_is_found_within_strata_and_a_change_in_their_mix_is_none():
    rng, days = np.random.default_rng(0), np.repeat(np.arange(10), 1000)
    strata = (rng.random(len(days)) < np.where(days >= 7, 0.8, 0.2)) * 1
    values = rng.normal(5 * strata)
    assert distribution_shift(values, days >= 7, days, strata) is None
    shift = distribution_shift(values - 10 * (days >= 7) * (rng.random(len(days)) < 0.1), days >= 7, days, strata)
    assert shift == pytest.approx((0.1, 4, 3), abs=0.15)
    assert shift.share == pytest.approx(0.1, abs=0.02)
