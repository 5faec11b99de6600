import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sandbox import case, outcome, review
from scipy.stats import binomtest


def test_a_late_label_restates_the_day_of_its_case(box):
    box.adopt()
    box.write("scores/a.csv", [case(n) for n in range(10)] + [case("later", "2026-03-05 10:00")])
    box.write("outcomes/a.csv", [outcome(0, "blurred"), outcome(1), outcome(2), outcome(3)])
    box.run()
    day = "select basis, risk, risk_low, risk_high, labelled, sampled from selective_risk where day = '2026-03-02'"
    assert box.row(day) == ("bounds", None, 0.1, 0.7, 4, 0)

    box.write("outcomes/b.csv", [outcome(n) for n in range(4, 10)])
    assert box.run()["days_rebuilt"] == 1
    exact = (pytest.approx(end, abs=0.002) for end in binomtest(1, 10).proportion_ci())
    assert box.row(day) == ("census", 0.1, *exact, 10, 10)


def test_nothing_accepted_is_no_risk_and_an_empty_day_has_no_rates(box):
    box.adopt()
    box.write("scores/a.csv", [case(1, confidence=0.5, label="blurred"), case(2, "2026-03-04 10:00")])
    box.run()
    assert box.rows("select cases, coverage, reviews_per_100 from daily_coverage order by day") == [
        (1, 0, 100),
        (0, None, None),
        (1, 1, 0),
    ]
    nothing = "basis, risk, risk_low, risk_high, represented, expected_risk"
    assert box.risk(f"cases, {nothing}", last="2026-03-03") == (1, *[None] * 6)
    assert box.risk(f"cases, {nothing}", "2020-01-01", "2020-01-02") == (0, *[None] * 6)


def test_complaints_and_small_complete_groups_make_no_census(box):
    box.adopt()
    box.write("scores/a.csv", [case(1, device="a", label="readable"), case(2, device="b")])
    box.write("outcomes/a.csv", [outcome(2, "blurred", "complaint")])
    box.run()
    assert box.rows("select basis, risk, risk_low, risk_high from selective_risk order by device") == [
        ("bounds", None, 0, 0),
        ("bounds", None, 1, 1),
    ]


def test_a_window_has_totals_over_devices_and_classes(box):
    box.adopt()
    rows = [
        case(1, device="a", label="readable", confidence=0.9),
        case(2, "2026-03-03", device="a", label="blurred", confidence=1),
        case(3, "2026-03-03", device="b", label="blurred", predicted="blurred"),
        case(4, "2026-03-03", device="b", confidence=0.5),
        case(5, "2026-03-04", device="b"),
    ]
    box.write("scores/a.csv", rows)
    box.run()
    window = "risk_between(date '2026-03-02', '2026-03-03')"
    assert box.rows(f"select device, predicted_class, cases, errors, risk, round(expected_risk, 9) from {window}") == [
        ("(all)", "(all)", 4, 1, 1 / 3, 0.05),
        ("(all)", "blurred", 1, 0, 0, 0.05),
        ("(all)", "readable", 3, 1, 1 / 2, 0.05),
        ("a", "(all)", 2, 1, 1 / 2, 0.05),
        ("a", "readable", 2, 1, 1 / 2, 0.05),
        ("b", "(all)", 2, 0, 0, 0.05),
        ("b", "blurred", 1, 0, 0, 0.05),
        ("b", "readable", 1, 0, None, None),
    ]


def test_the_true_class_is_an_adjudication_else_an_outcome_else_the_majority(box):
    box.adopt()
    box.write("scores/a.csv", [case(name, confidence=0.5) for name in "abcdef"])
    early, middle, late = (f"2026-03-03 {hour}:00" for hour in (10, 11, 12))
    reviews = [
        *[review(name, "cut_off") for name in "ab"],
        *[review("c", "readable", "x", early), review("c", "blurred", "y", middle), review("c", "blurred", "z", late)],
        *[review("d", "blurred", "y", middle), review("d", "cut_off", "x", early)],
        *[review("e", "readable", "x", early), review("e", "blurred", "x", middle)],
    ]
    outcomes = [
        *[outcome("a", "blurred", "Adjudication", early), outcome("a", "readable", "complaint", late)],
        *[outcome("b", "readable", "check", early), outcome("b", "blurred", "complaint", late)],
        outcome("c", "", result="paid"),
    ]
    box.write("reviews/a.csv", reviews)
    box.write("outcomes/a.csv", outcomes)
    box.run("--as-of", "2026-03-04 10:00")
    assert box.rows("select true_class, label_source from cases order by case_id") == [
        ("blurred", "adjudication"),
        ("blurred", "complaint"),
        ("blurred", "review"),
        ("cut_off", "review"),
        ("blurred", "review"),
        (None, None),
    ]
    assert box.row("select * exclude (day, device) from rejected_outcomes") == (6, 5, 1, 0, 5, 3, 2, 1440, 2160, 2, 0)


@pytest.mark.slow
def test_a_label_that_comes_before_its_case_waits_for_it(box):
    box.adopt()
    box.write("reviews/a.csv", [review(1, "blurred")])
    box.run()
    assert box.json("status")["unmatched_labels"] == 1
    box.write("scores/a.csv", [case(1, confidence=0.5)])
    box.run()
    assert (box.json("status")["unmatched_labels"], box.value("select is_error from cases")) == (0, True)


@pytest.mark.parametrize(
    ("name", "accepted", "errors"),
    [("cifar10_vgg16", 9291, 312), ("cifar10_wideresnet16_4", 8973, 397), ("imdb_binary", 19907, 964)],
)
@pytest.mark.slow
def test_real_model_outputs_on_real_arrival_times_give_the_known_counts(box, shared, name, accepted, errors):
    scores = pq.read_table(shared / f"data/scores/{name}.parquet")
    times = pq.read_table(shared / "data/arrivals/invoices.parquet")["arrived_at"][: len(scores)]
    classes = [column.removeprefix("prob_") for column in scores.column_names if column.startswith("prob_")]
    box.configure('timezone = "Europe/London"', classes).adopt(0.9)
    log = scores.append_column("case_id", pa.array(np.arange(len(scores)))).append_column("received_at", times)
    pq.write_table(log, box.root / "inbox/scores/log.parquet")
    box.run()

    found = box.risk("cases, accepted, errors, basis, risk", "2010-01-01")
    assert found == (len(scores), accepted, errors, "census", errors / accepted)
    days, counts = np.unique(times.to_numpy().astype("datetime64[D]"), return_counts=True)
    assert box.value("select risk from risk_coverage order by threshold limit 1") == pytest.approx(
        box.value("select avg(is_error::int) from cases")
    )
    by_day = box.rows("select day, cases from daily_coverage where cases > 0 order by day")
    assert by_day == list(zip(days.tolist(), counts.tolist(), strict=True))
    assert box.value("select sum(arrivals) from hourly_queue") == len(scores) - accepted
