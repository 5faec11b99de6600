import duckdb
import numpy as np
import pytest
from scipy.stats import beta, gamma

from reviewdesk import sql
from reviewdesk.stats.audit_rates import audit_probabilities


@pytest.mark.parametrize(
    ("accepted", "audits"),
    [
        ([10_000, 100, 4], [200, 10, 4]),  # small devices are raised to ten, or drawn whole
        ([900, 50, 50], [18, 10, 10]),
        ([450, 25, 25], [9, 5.5, 5.5]),  # twice 2% is 20 audits, which leaves 11 to share
        ([100], [4]),
    ],
)
def test_small_devices_are_drawn_at_a_higher_rate_within_twice_the_rate(accepted, audits):
    assert audit_probabilities(accepted, 0.02, 10) * accepted == pytest.approx(audits)


def test_a_device_that_has_had_its_audits_today_is_drawn_at_the_plain_rate():
    assert audit_probabilities([5000, 100], 0.02, 10, had=[100, 10]) == pytest.approx([0.02, 0.02])


@pytest.fixture(scope="module")
def db():
    return duckdb.connect().execute(sql.text("macros/risk") + sql.text("macros/sums"))


def exact(errors, size):
    low = beta.ppf(0.025, errors, size - errors + 1) if errors else 0
    return low, beta.ppf(0.975, errors + 1, size - errors) if errors < size else 1


@pytest.mark.parametrize("size", [3, 10, 72, 400, 100_000])
def test_the_interval_in_sql_is_close_to_the_exact_one(db, size):
    for errors in {0, 1, 2, 3, size // 10, size // 2, size - 1, size}:
        share = db.execute(f"select share_of({errors}, {size})").fetchone()[0]
        low, high = exact(errors, size)
        assert (share["low"], share["high"]) == pytest.approx((low, high), abs=0.02 * (high - low))


@pytest.mark.parametrize(("wrong_weight", "right_weight"), [(1, 1), (50, 1), (1, 50)])
def test_a_small_weighted_share_has_the_gamma_interval_of_fay_and_feuer(db, wrong_weight, right_weight):
    weights = np.array([wrong_weight] * 20 + [right_weight] * 4000 + [50] * 4000)
    wrong = np.arange(len(weights)) < 20
    errors, variance, step = weights[wrong].sum(), (weights[wrong] ** 2).sum(), (weights**2).sum() / weights.sum()
    low = gamma.ppf(0.025, errors**2 / variance, scale=variance / errors)
    high = gamma.ppf(0.975, (errors + step) ** 2 / (variance + step**2), scale=(variance + step**2) / (errors + step))

    desk = "{'false_error_rate': 0, 'miss_rate': 0, 'error_upheld_rate': 1, 'dispute_upheld_rate': 1}"
    sums = "evidence(w, e, 'certain', {'weight': w, 'errors': w})"
    query = f"select error_share({sums}, {desk}) from (select unnest(?)::double as w, unnest(?) as e)"
    share = db.execute(query, [weights.tolist(), wrong.tolist()]).fetchone()[0]
    assert list(share.values()) == pytest.approx(np.array([errors, low, high]) / weights.sum(), rel=0.02)
