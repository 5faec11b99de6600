import pytest

import reviewdesk


@pytest.mark.parametrize(
    ("confidence", "errors", "threshold", "accepted", "risk"),
    [
        ([0.95, 0.80, 0.60], [0, 1, 0], 0.75, 2, 1 / 2),
        ([0.95, 0.80, 0.60], [1, 0, 0], 0.75, 2, 1 / 2),
        ([0.95, 0.80, 0.60], [1, 0, 0], 0.90, 1, 1),  # a stricter threshold can raise risk
        ([0.9, 0.4, 0.8], [0, 1, 1], 0.8, 2, 1 / 2),  # equal is accepted
        ([0.9, 0.4, 0.8], [0, 1, 1], 0.99, 0, None),
        ([0.9, float("nan"), None], [False, True, None], 0.5, 1, 0),
    ],
)
def test_coverage_and_risk_follow_their_definitions(confidence, errors, threshold, accepted, risk):
    found = reviewdesk.measure(confidence, errors, threshold)
    assert (found.accepted, found.referred, found.coverage, found.risk) == (accepted, 3 - accepted, accepted / 3, risk)


def test_no_cases_have_no_coverage():
    assert reviewdesk.measure([], [], 0.5).coverage is None


@pytest.mark.parametrize("errors", [[0], [0, 2], [0, None]])
def test_errors_that_do_not_fit_the_cases_are_refused(errors):
    with pytest.raises(ValueError, match="errors"):
        reviewdesk.measure([0.9, 0.9], errors, 0.5)
