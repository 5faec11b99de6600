import numpy as np
import pytest
from scipy.stats import beta, gamma, multivariate_normal, norm

from reviewdesk.alerts.risk import RATES, estimate
from reviewdesk.stats.alpha_spending import checkpoints, next_look
from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.paired_risk import Side, risk_difference
from reviewdesk.stats.sampled_cases import DeskRates, assess_labels, sampled_cases

DESK = DeskRates(miss_rate=0.2, dispute_upheld_rate=0.4, error_upheld_rate=0.7, false_error_rate=0.003)


def risk_of(groups, rates=DESK, captures=1):
    """Each group is (cases, weight, status, wrong). Those of weight 1 are referrals."""
    counts, *columns = zip(*groups, strict=True)
    weight, status, wrong = (np.repeat(column, np.array(counts) * captures) for column in columns)
    found = assess_labels(status, wrong, np.ones(len(wrong), bool), weight > 1, weight.astype(float), rates)
    receipts = np.arange(len(wrong)) // captures
    return estimate_risk(sampled_cases(np.ones(len(wrong)), found, weight.astype(float), rates, receipts), 1)


@pytest.mark.parametrize("captures", [1, 5])
@pytest.mark.parametrize("errors", [0, 7])
def test_equal_weights_give_the_clopper_pearson_interval_of_the_receipts(errors, captures):
    found = risk_of([(errors, 50, "certain", True), (400 - errors, 50, "certain", False)], captures=captures)
    exact = [beta.ppf(0.025, errors, 401 - errors) if errors else 0, beta.ppf(0.975, errors + 1, 400 - errors)]
    assert [found["risk_low"], found["risk_high"]] == pytest.approx(exact)


def test_errors_among_the_referrals_give_fay_and_feuers_interval():
    found = risk_of([(5, 50, "certain", True), (995, 50, "certain", False), (400, 1, "certain", True)])
    total, step = 50_400, (1000 * 50**2 + 400) / 50_400
    mean, variance = 650 + step, 5 * 50**2 + 400 + step**2
    upper = gamma.ppf(0.975, mean**2 / variance, scale=variance / mean) / total
    assert [found["risk"], found["risk_high"]] == pytest.approx([650 / total, upper], rel=0.01)


def test_the_allowances_for_reviewers_are_those_of_the_warehouses_risk():
    groups = [(30, 50, "certain", True), (20, 50, "unadjudicated", True), (10, 50, "unsettled", True)]
    found = risk_of([*groups, (1740, 50, "one_reviewer", False), (200, 50, "agreed", False)])
    sums = [2000, 2000 * 50, 2000 * 2500, 60 * 50, 60 * 2500, 50 * 50, 50 * 2500, 20 * 50, 1740 * 50, 100_000, 0]
    value, low, high, _ = estimate(
        np.array(sums, float)[:, None], np.array([[getattr(DESK, name)] for name in RATES]), 0.025
    )[:4]
    assert [found["risk"], found["risk_high"]] == pytest.approx([value[0], high[0]], rel=0.002)
    assert found["risk_low"] == pytest.approx(low[0], rel=0.03)


def test_one_reviewers_mistakes_on_referrals_do_not_prove_a_risk():
    groups = [(400, 1, "one_reviewer", True), (9600, 1, "one_reviewer", False)]
    assert risk_of(groups)["risk_low"] > 0.035
    found = risk_of(groups, DESK._replace(disagreement_rate=0.08))
    assert (found["risk_low"], found["risk_high"]) == (0, pytest.approx(beta.ppf(0.975, 401, 9600) / 0.8))


def test_a_look_is_charged_the_chance_that_it_errs_where_the_last_did_not():
    first = next_look(0.05, None)
    second = next_look(0.05, first, 0.8)
    both = multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]).cdf(norm.ppf([first.alpha, second.alpha]))
    assert 0.05 * (first.left - second.left) == pytest.approx(second.alpha - both, rel=0.01)
    assert next_look(0.05, first, 1) == first
    assert next_look(0.05, None, unrecorded=1).alpha == second.alpha
    assert [checkpoints(days) for days in (6, 7, 27, 28)] == [[], [7], [7, 14], [7, 14, 28]]


@pytest.mark.parametrize("new_days_only", [False, True])
def test_a_year_of_nightly_looks_at_a_true_hypothesis_keeps_within_the_budget(new_days_only):
    steps, nights = np.random.default_rng(0).normal(size=(4000, 365)), np.arange(1, 366)
    statistics = steps if new_days_only else steps.cumsum(axis=1) / np.sqrt(nights)
    look, levels = None, []
    for night in nights:
        look = next_look(0.05, look, 0 if new_days_only else np.sqrt(1 - 1 / night))
        levels.append(look.alpha)
    assert 0.02 < (statistics > norm.isf(levels)).any(axis=1).mean() < 0.055


@pytest.mark.parametrize(("miss_rate", "gain"), [(0, 0), (0, 0.01), (0.2, 0), (0.2, 0.01)])
def test_the_paired_interval_holds_the_true_difference_even_if_reviewers_side_with_the_old_model(miss_rate, gain):
    """The old model errs on 3%. The new one mends a third of those, and adds errors on 1% less `gain`."""
    rng, rates, everyone = np.random.default_rng(0), DeskRates(miss_rate), np.ones(3000, bool)
    held = told = 0
    for _ in range(200):
        kind = rng.choice(4, 3000, p=[0.02, 0.01, 0.01 - gain, 0.96 + gain])  # wrong: both, old, new, neither
        old, new = kind < 2, (kind == 0) | (kind == 2)
        missed = old & (rng.random(3000) < miss_rate)
        status, weight = np.full(3000, "one_reviewer" if miss_rate else "certain"), np.full(3000, 50.0)
        sides = [
            Side(everyone, assess_labels(status, wrong ^ missed, wrong == old, everyone, weight, rates))
            for wrong in (old, new)
        ]
        _, low, high = risk_difference(*sides, old == new, weight, np.arange(3000), rates)
        held, told = held + (low <= -gain <= high), told + (high < 0)
    assert held >= 186
    assert told >= 50 if gain else told <= 9
