"""Repeats are compared at the coarser precision of the two."""

import numpy as np
import pyarrow as pa
import pytest

from reviewdesk.database import scratch


@pytest.fixture
def same(tmp_path):
    def same(column, first, second):
        empty = {"logits": pa.list_(pa.float64()), "logged_class": pa.string(), "logged_confidence": pa.float64()}
        with scratch(tmp_path) as db:
            for name, values in (("this", first), ("that", second)):
                db.register(name, pa.Table.from_pylist([{column: row} for row in values], pa.schema(empty)))
            query = "select same_scores(this, that), same_scores(that, this) from this positional join that"
            return {verdict for row in db.execute(query).fetchall() for verdict in row}

    return same


def coarser(values):
    yield from (values.round(decimals) for decimals in (2, 3, 6, 10))
    for kind in (np.float16, np.float32):
        yield from (values.astype(kind).astype(float), values.astype(kind).astype(str).astype(float))
    yield np.char.mod("%.3g", values).astype(float)


def test_scores_equal_their_own_rounding_and_not_their_neighbours(same):
    logits = np.random.default_rng(0).normal(0, 2, (60, 3))
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    for column, values, stored in (
        ("logits", logits, np.asarray),
        ("logits", probabilities, lambda values: np.log(np.maximum(values, 1e-38))),
        ("logged_confidence", probabilities.max(axis=1), np.asarray),
    ):
        rounded = np.concatenate([*coarser(values)])
        exact = np.resize(values, rounded.shape)
        assert same(column, stored(exact).tolist(), stored(rounded).tolist()) == {True}
        assert same(column, stored(exact + 0.011).tolist(), stored(rounded).tolist()) == {False}


def test_a_difference_beyond_the_coarser_rounding_is_a_conflict(same):
    assert same("logged_confidence", [0.9, 0.95, 0.9313, 1e308, 0, None], [0.93, 0.96, 0.93141, -1e308, 1, 0]) == {
        False
    }
    assert same("logits", [[40, 0], [1, 2], [1e308, 0], None], [[50, 0], [1, 2, 3], [-1e308, 0], [0, 0]]) == {False}
    assert same("logged_class", ["a"], ["b"]) == {False}
    assert same("logged_class", ["a", None], [None, None]) == {True}
