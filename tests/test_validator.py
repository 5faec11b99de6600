"""Great Expectations in its child process, as every run uses it."""

import pyarrow as pa

from reviewdesk.expectations import runner
from reviewdesk.expectations.rules import holds, rows, total, within

ROWS = pa.table({"cases": [1, 2, 7], "sound": [True, True, False]})


def validate(*suite):
    return sorted(runner.start().call(ROWS, list(suite)))


def test_each_rule_says_whether_it_held_and_what_was_found():
    assert validate(rows(3, "a"), total("cases", 9, "b"), within("cases", 0, 7, "c"), holds("sound", "d")) == [
        ("a", True, "3"),
        ("b", False, "10, not 9"),
        ("c", True, None),
        ("d", False, "1 of 3 rows break it"),
    ]


def test_an_expectation_that_needs_the_deferred_scipy_stats_loads_it():
    def divergence(weights):
        asked = {"column": "cases", "partition_object": {"values": [1, 2, 7], "weights": weights}, "threshold": 0.1}
        return {"type": "expect_column_kl_divergence_to_be_less_than", "description": "near", "kwargs": asked}

    assert validate(divergence([0.3, 0.3, 0.4]))[0][1]  # 0.009 from equal shares
    assert not validate(divergence([0.1, 0.1, 0.8]))[0][1]  # 0.51


def test_a_validator_that_has_died_is_replaced():
    runner.start().stop()
    assert validate(rows(3, "counted")) == [("counted", True, "3")]
