"""One small project, worked by hand.

On 2 March, 100 cases are accepted as readable at confidence 0.95, and the user audits 10 of them: 1 is blurred.
20 are referred as readable at 0.6. Ten of those are reviewed, an hour later: 6 readable and 4 blurred. Two of the
reviews are adjudicated, and one of them was wrong: it said readable. The kiosk sent 10 accepted and 10 referred cases.
Three referrals that nobody reviewed were charged back as cut off: such labels seek out mistakes, and are no sample.
"""

import pytest
from sandbox import Sandbox, case, outcome, review, rounded
from scipy.stats import binomtest

TAKEN = ["weight", "whole", "reviewed", "value", "slices", "review"]  # names that the SQL uses too


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("project")).configure(f"slices = {['country', *TAKEN]}")
    box.adopt()
    accepted = [case(f"a{n}", device="kiosk" if n < 10 else "phone", country="pt", weight=2) for n in range(100)]
    referred = [case(f"r{n}", confidence=0.6, device="kiosk" if n % 2 else "phone") for n in range(20)]
    box.write("scores/a.csv", accepted + referred)
    box.run()

    def answer(n):
        times = {"started_at": f"2026-03-02 10:{58 + n % 2}", "finished_at": "2026-03-02 11:00"}
        return review(f"r{n}", "blurred" if n < 4 else "readable", "kim", **times, prediction_shown=n >= 2)

    faulty = [
        review("r10", started_at="2026-03-03 11:00"),
        review("r11", ""),
        review("never comes"),
    ]
    box.write("reviews/a.csv", [*map(answer, range(10)), *faulty])
    outcomes = [
        *[
            outcome(f"a{n}", "blurred" if n == 0 else "readable", "audit", audit_probability=0.1)
            for n in range(0, 100, 10)
        ],
        *[outcome(name, "blurred", "adjudication") for name in ("r0", "r4")],
        outcome("a55", "cut_off", "complaint"),
        *[outcome(f"r{n}", "cut_off", "chargeback") for n in (17, 18, 19)],
        *[outcome(f"a{n}", "", "payments", result="Paid") for n in range(10, 55)],
    ]
    box.write("outcomes/a.csv", outcomes)
    box.run()
    return box


def exact(hits, cases):
    return [pytest.approx(end, abs=0.01) for end in binomtest(hits, cases).proportion_ci()]


@pytest.mark.slow
def test_the_error_of_the_whole_service_stands_beside_the_risk_with_the_share_unknown(box):
    found = box.row("select risk, judged, errors, service_error, unknown, unchecked from service_error")
    assert found == pytest.approx((0.1, 110, 11, 11 / 110, 10 / 120, 8 / 120))


def test_recall_weighs_audits_and_reviews_by_the_cases_that_they_stand_for(box):
    # Blurred: 10 accepted, and 5 of the 10 reviewed, which stand for 10. The reviewers caught 4 of those 5.
    rows = box.rows("select decider, class, cases, recall from class_recall where period = 'all' order by all")
    assert rounded(rows) == [
        ("model", "blurred", 20, 0),
        ("model", "readable", 100, 1),
        ("service", "blurred", 20, 0.4),
        ("service", "readable", 100, 1),
    ]


def test_other_thresholds_are_weighted_and_priced_in_desk_hours(box):
    rows = box.rows("select threshold, coverage, risk, desk_hours_per_day from risk_coverage order by threshold")
    assert rounded(rows) == rounded([(0.6, 1, 20 / 120, 0), (0.95, 100 / 120, 0.1, 20 * 1.05 / 30)])


def test_calibration_sets_confidence_beside_accuracy(box):
    rows = box.rows("select bin_low, bin_high, cases, sampled, confidence, accuracy from calibration order by 1")
    assert rounded(rows) == [(0.6, 0.7, 20, 10, 0.6, 0.5), (0.95, 0.99, 100, 10, 0.95, 0.9)]


def test_confident_mistakes_say_whether_the_sample_found_them(box):
    found = box.rows("select case_id, true_class, label_source, sampled from confident_mistakes order by 1")
    assert found == [("a0", "blurred", "audit", True), ("a55", "cut_off", "complaint", False)]


def test_results_cover_every_case(box):
    found = box.rows("select decision, result, cases, share from outcome_results where device = 'phone' order by all")
    assert found == [("accept", "paid", 45, 0.5), ("accept", None, 45, 0.5), ("review", None, 10, 1)]


def test_each_slice_is_set_against_the_rest(box):
    def row(columns, name, value):
        where = f"period = 'all' and slice = '{name}' and value = '{value}'"
        return box.row(f"select {columns} from referral_by_slice where {where}")

    rates = "cases, referral_rate, referral_rate_low, referral_rate_high, rest_referral_rate, referral_gap_low > 0"
    assert row(rates, "device", "kiosk") == (20, 0.5, *exact(10, 20), 0.1, True)
    waited = (60 + (15 * 24 - 10) * 60) / 2  # the five pending ones until their day expired
    assert row("pending, wait_minutes, risk, rest_risk", "device", "kiosk") == (5, waited, 1, 0)
    assert row("cases, referral_rate, basis, rest_risk", "country", "(none)") == (20, 1, None, pytest.approx(0.1))


def test_a_slice_may_have_a_name_that_the_queries_use(box):
    assert box.rows("select weight, count(*) from cases group by 1 order by 1") == [("2", 100), (None, 20)]
    found = box.rows("select value, cases from referral_by_slice where period = 'all' and slice = 'weight' order by 1")
    assert found == [("(none)", 20), ("2", 100)]
    assert box.json("worklist", "--reviewer", "kim") == []


def test_a_reviewer_is_timed_and_judged_against_adjudications(box):
    columns = "reviews, seconds, adjudicated, adjudicated_error, adjudicated_error_low, adjudicated_error_high"
    found = box.row(f"select {columns}, outcome_error from reviewer_quality where period = 'all' and reviewer = 'kim'")
    assert found == (10, 90, 2, 0.5, *exact(1, 2), None)


def test_anchoring_that_was_only_observed_says_so(box):
    columns = "randomised, shown, hidden, agreement_shown, agreement_hidden"
    assert box.row(f"select {columns} from anchoring where period = 'all'") == (False, 8, 2, 0.75, 0)


def test_a_restatement_gives_the_figures_before_and_after(box):
    columns = "day::varchar, run, cause, basis_before, basis, risk_before, risk, pending_before, pending"
    expected = ("2026-03-02", 2, "labels", "bounds", "sample", None, 0.1, 20, 10)
    assert box.row(f"select {columns} from restatements") == expected


def test_faulty_reviews_are_where_the_user_can_see_them(box):
    assert box.rows("select reason from quarantine") == [("ends_before_start",)]
    assert box.value("select unanswered from batches where kind = 'reviews'") == 1
    assert box.rows("select case_id from unmatched_labels") == [("never comes",)]


@pytest.mark.slow
def test_a_pending_referral_ages_until_it_expires_whatever_the_order_of_the_runs(tmp_path):
    box = Sandbox(tmp_path).configure("desk.expire_days = 2")
    box.adopt()
    box.write("scores/a.csv", [case(1, "2026-03-02 10:00", confidence=0.5)])
    # It expires at the end of 4 March, 62 hours after it came.
    for as_of, hours in [("2026-03-03", 14), ("2026-03-20", 62), ("2026-03-04", 38)]:
        box.run("--as-of", as_of)
        assert box.value("select median_turnaround_minutes from rejected_outcomes") == 60 * hours
