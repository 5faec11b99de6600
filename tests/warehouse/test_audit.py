from pathlib import Path
from runpy import run_path

import pytest
from sandbox import Sandbox, case, outcome, review
from scipy.stats import binom, binomtest

AUDITED = "select case_id from cases where audited order by case_id"


@pytest.mark.slow
def test_the_draw_is_keyed_from_the_lake_stored_with_the_case_and_reaches_the_desk(tmp_path):
    rows = [case(n, device="small" if n < 50 else "large", urgent=True) for n in range(5050)]
    rows += [case("referred", confidence=0.5), *(case(f"old {n}", "2026-02-01 10:00") for n in range(500))]
    boxes = [Sandbox(tmp_path / str(n)).configure(audit="").seed(key) for n, key in enumerate(["one", "one", "two"])]
    for box, order in zip(boxes, (1, -1, 1), strict=True):
        box.adopt()
        box.write("scores/a.csv", rows[::order])
        box.run("--as-of", "2026-03-03")
    box, twin, stranger = boxes
    drawn = box.rows(AUDITED)
    assert drawn == twin.rows(AUDITED) != stranger.rows(AUDITED)

    chances = "select device, audit_probability, count(*), count(*) filter (audited) from cases group by all order by 1"
    large, small, never = box.rows(chances)
    assert (large[:3], small[:3]) == (("large", 0.02, 5000), ("small", pytest.approx(0.2), 50))
    assert never == ("unknown", None, 501, 0)
    assert binomtest(large[3], 5000, 0.02).pvalue > 0.01
    assert binomtest(small[3], 50, 0.2).pvalue > 0.01
    queue = "select sum(referred), sum(audits), sum(arrivals), max(open_cases) from hourly_queue"
    assert box.row(queue) == (1, len(drawn), len(drawn) + 1, len(drawn) + 1)
    assert box.risk("basis, risk, audits_open") == ("bounds", None, len(drawn))

    box.configure(audit="rate = 0.5").retract("scores/a.csv")
    box.write("scores/b.csv", rows[1:] + rows[:1])
    box.run("--as-of", "2026-06-01")
    assert box.rows(AUDITED) == drawn


@pytest.mark.slow
def test_an_audit_is_open_then_disputed_then_settled(box):
    box.configure("[desk]\nsecond_review_rate = 0", audit="rate = 1").adopt()
    box.write("scores/a.csv", [case(n) for n in range(12)])
    first = [review(n, "blurred" if n < 3 else "readable") for n in range(10)]
    box.write("reviews/first.csv", first)
    box.write("outcomes/a.csv", [outcome(10, "blurred", "complaint")])
    box.run("--as-of", "2026-03-04")
    state = "basis, labelled, errors, sampled, disputed, audits_open, risk, risk_low, risk_high"
    high = pytest.approx(binomtest(3, 10).proportion_ci().high / 0.8, abs=0.002)
    # With no history a dispute is half an error. The complaint proves one error in twelve.
    assert box.risk(state) == ("sample", 11, 4, 10, 3, 2, pytest.approx(0.15), 1 / 12, high)

    later = {"reviewer": "reviewer-2", "finished_at": "2026-03-03 11:00"}
    box.write("reviews/second.csv", [review(0, "blurred", **later), review(1, **later), review(2, **later)])
    box.write("reviews/third.csv", [review(2, reviewer="reviewer-3", finished_at="2026-03-03 12:00")])
    box.run("--as-of", "2026-03-04")
    assert box.rows("select case_id from cases where disputed") == [("1",)]
    assert box.risk("sampled, disputed, unadjudicated") == (10, 1, 1)

    verdicts = [outcome(0, "blurred", "adjudication"), outcome(1, source="adjudication")]
    box.write("outcomes/b.csv", [*verdicts, outcome(10, "blurred"), outcome(11)])
    box.run("--as-of", "2026-03-04")
    assert box.risk("basis, sampled, disputed, audits_open, risk") == ("census", 12, 0, 0, pytest.approx(2 / 12))


def test_a_desk_of_one_settles_an_audit_alone(box):
    box.configure(audit="rate = 1\nconfirm = false").adopt()
    box.write("scores/a.csv", [case(1), case(2)])
    box.write("reviews/a.csv", [review(1, "blurred")])
    box.run("--as-of", "2026-03-04")
    assert box.risk("sampled, disputed, risk") == (1, 0, 1)
    assert [row["case_id"] for row in box.json("worklist")] == ["2"]


def test_the_users_own_audit_is_weighted_and_complaints_are_left_out(box):
    box.adopt()
    days = {"stated": "2026-03-02", "unstated": "2026-03-03", "whole": "2026-03-04", "none": "2026-03-05"}
    cases = [case(f"{name} {n}", day, device="ab"[n >= 80]) for name, day in days.items() for n in range(100)]
    box.write("scores/a.csv", cases)

    def audits(name, numbers, wrong, **more):
        return [outcome(f"{name} {n}", "blurred" if n in wrong else "readable", "audit", **more) for n in numbers]

    outcomes = [
        *audits("stated", range(8), [0], audit_probability=0.1),
        *audits("stated", range(80, 90), [80, 81], audit_probability=0.5),
        *audits("unstated", [*range(4), *range(80, 85)], [0, 80]),  # 4 of 80, and 5 of 20
        *[outcome(f"whole {n}", "blurred" if n < 3 else "readable") for n in range(100)],
        *[outcome(f"{name} {n}", "blurred", "complaint") for name in ("stated", "none") for n in range(50, 60)],
        *[outcome("none 0", source="audit", audit_probability=chance) for chance in (0, 1.5)],
    ]
    box.write("outcomes/a.csv", outcomes)
    box.run()
    risks = [box.risk("basis, round(risk, 9)", day, day) for day in days.values()]
    assert risks == [("sample", 0.14), ("sample", 0.24), ("census", 0.03), ("bounds", None)]
    assert box.risk("basis, sampled, represented, risk") == ("sample", 127, 0.75, pytest.approx(41 / 300))
    assert box.risk("risk", device="b") == (pytest.approx(8 / 60),)
    assert box.rows("select reason from quarantine") == [("invalid_audit_probability",)] * 2


@pytest.mark.slow
def test_the_estimate_and_its_interval_hold_a_known_truth(tmp_path):
    """The hardest world of benchmarks/audit.py, with fewer windows."""
    bench, windows = run_path(str(Path(__file__).parents[2] / "benchmarks/audit.py")), 100
    simulation = bench["Simulation"](tmp_path, bench["WORLDS"]["all of those"], windows, cases_per_day=1000, rate=0.2)
    for device in ("(all)", "small"):
        found = simulation.results(device)
        assert found["held"] >= binom.ppf(0.05, windows, 0.95) / windows
        assert found["width"] <= 1.3
        assert found["estimate"] == pytest.approx(found["truth"], abs=3 * found["standard_error"])
