"""Risk allows for reviewers who err."""

from pathlib import Path
from runpy import run_path

import pytest
from sandbox import case, outcome, review
from scipy.stats import binomtest
from scored_logs import day

AFTER = ("--as-of", day(9))


def answers(name, *labels):
    return [review(name, label, f"r{n}", f"{day(2)} 1{n}:00") for n, label in enumerate(labels)]


def exact(errors, cases):
    return binomtest(errors, cases).proportion_ci()


@pytest.mark.slow
def test_an_open_dispute_counts_as_often_as_this_desks_have_been_upheld(box):
    """Of 99 earlier disputes, 59 were overturned and 40 confirmed. Adjudication upheld 20 of those."""
    box.configure(audit="rate = 1").adopt()
    box.write("scores/a.csv", [case(n, day(n >= 1000)) for n in range(1100)])
    labels = [["blurred"] * 2] * 40 + [["blurred", "readable", "readable"]] * 59 + [["readable"]] * 901
    labels += [["blurred"]] * 10 + [["blurred"] * 2] * 4 + [["readable"]] * 86
    box.write("reviews/a.csv", [row for n, said in enumerate(labels) for row in answers(n, *said)])
    box.run(*AFTER)
    second_day = f"select disputed, unadjudicated, risk from selective_risk where day = '{day(1)}'"
    # Before any adjudication, 3 errors for every 10 split verdicts are taken to be false: 1 - 17.7 / 44 = 0.60 are
    # upheld, and so (44 * 0.598 + 0.5) / 104 = 0.26 of the disputes.
    assert box.row(second_day) == (10, 4, pytest.approx((10 * 0.26 + 4 * 0.60) / 100))

    box.write("outcomes/a.csv", [outcome(n, ["blurred", "readable"][n % 2], "adjudication") for n in range(40)])
    assert box.run(*AFTER)["days_rebuilt"] == 1
    # (20 + 5 * 0.598) / 45 = 0.51, which is rounded to fiftieths, and (20 + 4 * 0.511 + 0.5) / 104 = 0.22.
    assert box.row(second_day) == (10, 4, pytest.approx((10 * 0.22 + 4 * 0.52) / 100))
    nightly = box.tables()
    box.run("--rebuild", *AFTER)
    assert box.tables() == nightly


@pytest.mark.slow
def test_the_upper_end_allows_for_misses_only_where_a_label_rests_on_one_reviewer(box):
    box.configure(audit="rate = 1").adopt()
    box.write("scores/a.csv", [case(n, day(n // 100)) for n in range(300)])
    said = [["readable"]] * 100 + [["readable"] * 2] * 100 + [["readable"]] * 100
    box.write("reviews/a.csv", [row for n, labels in enumerate(said) for row in answers(n, *labels)])
    box.write("outcomes/a.csv", [outcome(n, source="adjudication") for n in range(200, 300)])
    for audit, allowance in (("", 0.8), ("miss_rate = 0.5", 0.5)):
        box.configure(audit=f"rate = 1\n{audit}").run(*AFTER)
        highs = [high / exact(0, 100).high for (high,) in box.rows("select risk_high from selective_risk order by day")]
        assert highs == pytest.approx([1 / allowance, 1, 1], rel=0.01)


def test_the_desks_own_miss_rate_is_measured_on_errors_that_were_found_without_its_first_reviewer(box):
    box.adopt()
    box.write("scores/a.csv", [case(n, confidence=0.5) for n in range(60)])
    box.write("reviews/a.csv", [review(n, "readable" if n % 4 == 0 or n >= 50 else "blurred") for n in range(60)])
    sources = ["check"] * 40 + ["adjudication"] * 10 + ["complaint"] * 10
    box.write("outcomes/a.csv", [outcome(n, "blurred", source) for n, source in enumerate(sources)])
    box.run(*AFTER)
    assert box.row("select miss_rate, known_errors, measured_miss_rate from review_reliability") == (0.2, 40, 0.25)


def test_errors_that_are_known_for_certain_are_a_floor_under_the_estimate(box):
    box.adopt()
    box.write("scores/a.csv", [case(n) for n in range(100)])
    audits = [outcome(n, source="audit") for n in range(10)]
    box.write("outcomes/a.csv", audits + [outcome(n, "blurred", "complaint") for n in range(10, 15)])
    box.run(*AFTER)
    assert box.risk("risk_low, risk, risk_high") == (0.05, 0.05, pytest.approx(exact(0, 10).high, rel=0.01))
    monitor = "select low, value from monitors where monitor = 'risk' and device is null order by day desc limit 1"
    assert box.row(monitor) == (0.05, 0.05)
    assert box.rows("from alerts where kind = 'risk_above_target'") == []


def test_identical_captures_of_a_receipt_are_one_piece_of_evidence(box):
    box.adopt()
    labels = ["blurred"] * 3 + ["readable"] * 97
    box.write("scores/a.csv", [case(n, receipt_id=n % 100, label=labels[n % 100]) for n in range(1400)])
    box.run(*AFTER)
    assert box.risk("risk, risk_low, risk_high") == pytest.approx((0.03, *exact(3, 100)), abs=0.0005)
    assert box.value("select min(low) from monitors where monitor = 'risk'") == pytest.approx(box.risk("risk_low")[0])


@pytest.mark.slow
def test_the_interval_holds_at_every_stage_with_real_peoples_answers(tmp_path, shared, monkeypatch):
    monkeypatch.syspath_prepend(benchmarks := Path(__file__).parents[2] / "benchmarks")
    bench = run_path(str(benchmarks / "reviewers.py"))
    for stage, truth, shown, (held,), adjudications in bench["stages"](tmp_path, 0.01, 70, lengths=[1], history=10):
        assert held >= 0.95, stage
        assert shown == pytest.approx(truth, rel=0.25 if stage == "adjudication" else 0.5), stage
        assert adjudications <= 2.5


def test_a_case_that_nobody_can_judge_is_closed_and_counted_and_its_audit_is_not_taken_for_right(box):
    box.configure("[desk]\nsecond_review_rate = 0", audit="rate = 1").adopt()
    box.write("scores/a.csv", [*map(case, range(10)), case("referred", confidence=0.5)])
    unjudged = [review(name, "Cannot judge", prediction_shown=False) for name in (0, "referred")]
    box.write("reviews/a.csv", unjudged + [row for n in range(1, 10) for row in answers(n, "readable", "readable")])
    box.run(*AFTER)
    assert box.rows("select case_id, true_class from cases where cannot_judge order by 1") == [
        ("0", None),
        ("referred", None),
    ]
    high = pytest.approx(exact(1, 10).high, abs=0.003)
    assert box.risk("labelled, cannot_judge, risk, risk_high") == (9, 1, 0.05, high)
    assert box.row("select pending, cannot_judge, model_right from rejected_outcomes") == (0, 1, 0)
    assert box.value("select cannot_judge from reviewer_quality where period = 'all' and reviewer = '(all)'") == 2
    assert (box.json("worklist"), box.value("select judged from service_error")) == ([], 10)
