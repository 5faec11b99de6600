import numpy as np
import pytest
from scipy.stats import binom, binomtest

from reviewdesk.stats.labelled_cases import labelled_cases


def tally(wrong, receipts, captures=1):
    groups = np.repeat(np.arange(receipts), captures)
    return labelled_cases(np.ones(len(groups)), groups < wrong, groups).tally([1])


@pytest.mark.parametrize("captures", [1, 5])
@pytest.mark.parametrize(("wrong", "receipts"), [(0, 1), (1, 1), (0, 299), (1, 6), (7, 1000), (40, 40), (9999, 10_000)])
def test_equal_receipts_get_the_exact_binomial_bounds(wrong, receipts, captures):
    sums = tally(wrong, receipts, captures)
    assert sums.upper(0.95) == pytest.approx(binomtest(wrong, receipts, alternative="less").proportion_ci().high)
    assert sums.lower(0.95) == pytest.approx(binomtest(wrong, receipts, alternative="greater").proportion_ci().low)
    assert sums.p_value(0.02) == pytest.approx(binom.cdf(wrong, receipts, 0.02))


def test_a_cutoff_that_accepts_nothing_says_nothing():
    sums = labelled_cases([0.5], [0]).tally([0.9])
    assert np.isnan(sums.risk)
    assert (sums.lower(0.95), sums.upper(0.95), sums.p_value(0.02)) == (0, 1, 1)


def test_captures_that_differ_are_still_no_more_evidence_than_their_receipts():
    case = np.arange(500)
    sums = labelled_cases(np.ones(500), case % 25 == 0, groups=case // 5).tally([1])
    assert sums.upper(0.95) == pytest.approx(binomtest(4, 100, alternative="less").proportion_ci().high)


def test_a_tally_sums_whole_receipts_at_each_cutoff():
    cases = labelled_cases([0.9, 0.8, 0.6, 0.7, np.nan], [1, 0, 1, 0, 0], groups=["a", "a", "a", "b", "a"])
    sums = cases.tally([0.6, 0.7, 0.9])
    assert sums.accepted.tolist() == [3 + 1, 2 + 1, 1]
    assert sums.errors.tolist() == [2, 1, 1]
    assert sums.accepted_squared.tolist() == [9 + 1, 4 + 1, 1]
    assert sums.errors_squared.tolist() == [4, 1, 1]
    assert sums.products.tolist() == [6, 2, 1]
    assert sums.heaviest == 4
