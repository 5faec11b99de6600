"""A case's weight, true class and dispute are the same in the tables and in the risk monitor."""

import random

import pytest
from sandbox import Sandbox, case, outcome, review
from scored_logs import day

MONITOR = "select cases, value, low from monitors where monitor = 'risk' and device is null and day = '{}'"


def audited(box, condition="true"):
    return [name for (name,) in box.rows(f"select case_id from cases where audited and {condition} order by 1")]


def confirmed(name, wrong, on):
    """One review that agrees with the model, or two that contradict it."""
    return [review(name, "blurred" if wrong else "readable", f"r{n}", f"{on} 1{n}:00") for n in range(1 + wrong)]


def random_labels(box, rng):
    """Each day's cases get their own mix of kinds of label, which become known over the next days."""
    rows = []
    for received in map(day, range(4)):
        answered, own = rng.choice([0, 0.1, 0.6, 1]), rng.choice([0, 0, 0.05, 0.4])
        stated, whole = rng.random() < 0.5, rng.random() < 0.3
        for name, drawn in box.rows(f"select case_id, audited from cases where day = '{received}' order by 1"):

            def said():
                return rng.choices(["readable", "blurred", "cut_off"], [7, 2, 1])[0]

            def at():
                return f"{day(rng.randrange(4, 7))} {rng.randrange(24):02d}:{rng.randrange(60):02d}"

            if drawn and rng.random() < answered:
                rows += [review(name, said(), rng.choice("xyz"), at()) for _ in range(rng.choice([1, 1, 2, 3]))]
            if rng.random() < own:
                rows.append(outcome(name, said(), "audit", at(), audit_probability=own if stated else ""))
            for source, chance in (("check", whole), ("complaint", 0.03), ("adjudication", 0.05)):
                if rng.random() < chance:
                    rows.append(outcome(name, said(), source, at()))
    return rows


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
@pytest.mark.slow
def test_the_risk_monitor_is_risk_between_as_it_stood_on_each_day(tmp_path, seed):
    box = Sandbox(tmp_path).configure(audit="rate = 0.3").seed(f"key {seed}")
    box.adopt()
    box.write("scores/a.csv", [case(n, f"{day(n % 4)} 10:00", device="aab"[n % 3]) for n in range(480)])
    box.run("--as-of", day(4))
    labels, stood = random_labels(box, random.Random(seed)), {}
    for index in range(4, 7):
        for kind, time in (("reviews", "finished_at"), ("outcomes", "observed_at")):
            if known := [row for row in labels if row.get(time, "").startswith(str(day(index)))]:
                box.write(f"{kind}/{index}.csv", known)
        box.run("--as-of", day(index + 1))
        stood[day(index)] = box.risk("sampled, risk, risk_low")
    for judged, figures in stood.items():
        assert box.row(MONITOR.format(judged)) == pytest.approx(figures, abs=1e-7)


@pytest.mark.slow
def test_a_case_in_two_samples_is_weighted_by_its_one_chance_of_being_labelled(box):
    box.configure(audit="rate = 0.2").adopt()
    box.write("scores/a.csv", [case(n) for n in range(500)])
    box.run("--as-of", day(1))
    ours, theirs = audited(box), [str(n) for n in range(0, 500, 10)]
    box.write("reviews/a.csv", [row for name in ours if name not in theirs for row in confirmed(name, False, day(1))])
    box.write("outcomes/a.csv", [outcome(name, "blurred", "audit", audit_probability=0.1) for name in theirs])
    box.run("--as-of", day(9))
    labelled = len({*ours, *theirs})
    assert box.row("select weight, risk from selective_risk") == pytest.approx((labelled / 0.28, 50 / labelled))


@pytest.mark.slow
def test_a_few_right_labels_at_a_tiny_probability_neither_halve_the_risk_nor_end_its_incident(box):
    box.configure(audit="rate = 0.1").adopt()
    box.write("scores/a.csv", [case(n, f"{day(n % 3)} 10:00") for n in range(6000)])
    box.write("scores/old.csv", [case(f"old {n}", f"{day(-12)} 10:00") for n in range(200)])  # too old to be audited
    box.run("--as-of", day(3))
    ours = audited(box)
    box.write("reviews/a.csv", [row for n, name in enumerate(ours) for row in confirmed(name, n < 53, day(3))])
    others = [n for n in range(100) if str(n) not in ours][:9]
    box.write("outcomes/a.csv", [outcome(n, "readable", "audit", day(4), audit_probability=0.0003) for n in others])
    box.write("outcomes/b.csv", [outcome(f"old {n}", source="audit", audit_probability=0.0003) for n in range(9)])
    summary = box.run("--as-of", day(5))
    assert box.risk("risk", day(0)) == (pytest.approx(53 / (len(ours) + 9), rel=0.02),)
    assert box.value(f"select weight from selective_risk where day = '{day(-12)}'") == pytest.approx(200)
    assert "risk_above_target" in [alert["kind"] for alert in summary["open_alerts"]]


@pytest.mark.slow
def test_an_own_audit_of_one_day_does_not_hide_the_errors_of_another(box):
    box.configure("[policy]\nmax_risk = 0.035", audit="rate = 0.3").adopt()
    box.write("scores/a.csv", [case(n, f"{day(n // 4000)} 10:00") for n in range(8000)])
    box.run("--as-of", day(2))
    wrong = set(audited(box, f"day = '{day(1)}'")[::10])
    box.write("reviews/a.csv", [row for name in audited(box) for row in confirmed(name, name in wrong, day(2))])
    box.write("outcomes/a.csv", [outcome(n, "readable", "audit", day(2)) for n in range(0, 4000, 3)])
    summary = box.run("--as-of", day(3))
    assert box.risk("risk") == (pytest.approx(0.05, abs=0.003),)
    assert box.row(MONITOR.format(day(2))) == pytest.approx(box.risk("sampled, risk, risk_low"), abs=1e-7)
    assert "risk_above_target" in [alert["kind"] for alert in summary["open_alerts"]]


@pytest.mark.slow
def test_a_reviewer_cannot_settle_their_own_dispute(box):
    box.configure("[desk]\nsecond_review_rate = 0", audit="rate = 1").adopt()
    box.write("scores/a.csv", [case(1), case(2)])
    again = review(1, reviewer="kim", finished_at="2026-03-03 11:00")
    box.write("reviews/a.csv", [review(1, "blurred", "kim"), again, review(2)])
    box.run("--as-of", day(2))
    assert box.risk("disputed, risk") == (1, 0.25)
    assert [len(box.json("worklist", "--reviewer", name)) for name in ("kim", "lee")] == [0, 1]

    box.write("reviews/b.csv", [again | {"reviewer": "lee"}])
    box.run("--as-of", day(2))
    assert box.risk("disputed, risk") == (0, 0)


@pytest.mark.slow
def test_pending_referrals_count_at_their_age_until_they_expire(box):
    box.adopt()
    box.write("scores/a.csv", [case(n, confidence=0.5) for n in range(145)])
    box.write("reviews/a.csv", [review(n, finished_at="2026-03-02 17:00") for n in range(6)])
    hours = "select median_turnaround_minutes / 60, (select max(wait_minutes) from referral_by_slice) / 60"
    for as_of, age in (("2026-03-04 10:00", 48), ("2026-03-05 12:30", 74), ("2026-06-01", 15 * 24 - 10)):
        box.run("--as-of", as_of)
        assert box.row(f"{hours} from rejected_outcomes") == pytest.approx((age, (6 * 7 + 139 * age) / 145))
