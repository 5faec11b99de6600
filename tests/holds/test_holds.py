"""Holds, through the command line. Each day, devices a and b send 40 cases, of which 30 are confident."""

import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, review

from reviewdesk.project import Project
from reviewdesk.runs.steps import read_steps

SETTINGS = f'slices = ["country"]\n[desk]\nsecond_review_rate = 0\n{WEEKDAY_SHIFT}'


def day_of(day, devices="ab", cases=40, **more):
    return [
        case(f"{device}-{day}-{n}", f"2026-03-{day:02} 10:00", 0.95 if n % 4 else 0.5, device=device, **more)
        | {"country": "DE" if n < cases / 2 else "FR"}
        for device in devices
        for n in range(cases)
    ]


def night(box, day, rows=(), folder="scores"):
    if rows:
        box.write(f"{folder}/{day}.csv", rows)
    return box.run("--as-of", f"2026-03-{day + 1:02}")


def worklist(box):
    return [row["case_id"] for row in box.json("worklist")]


def assert_equals_a_rebuild(box, day):
    nightly = box.tables()
    box.run("--rebuild", "--as-of", f"2026-03-{day + 1:02}")
    assert box.tables() == nightly


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("holds") / "project").configure(SETTINGS)
    box.adopt(0.9)
    night(box, 3, day_of(2) + day_of(3))
    return box


@pytest.fixture
def box(built, tmp_path):
    return built.copy(tmp_path / "project")


def test_a_hold_refers_its_cases_until_it_is_lifted_and_says_what_it_costs(box):
    placed = box.json("hold", "add", "--device", " B", "--note", "bad update")
    assert (placed["hold_id"], placed["device"], placed["cost"]["cases_per_day"]) == (1, "b", 30)
    assert placed["cost"]["hours_per_week"] == pytest.approx(30 * 7 / 30)
    # On top of the first hold, only device a's 15 confident cases from DE are more work.
    assert box.json("hold", "add", "--slice", "Country=DE")["cost"]["cases_per_day"] == 15
    summary = night(box, 4, [*day_of(4), case("unscored", "2026-03-04 10:00", "", device="b")])
    assert [(hold["hold_id"], hold["withheld"]) for hold in summary["holds"]] == [(1, 30), (2, 30)]
    reasons = "select device, reason, count(*) from cases where day = '2026-03-{}' group by all order by all"
    assert box.rows(reasons.format("04")) == [
        *[("a", "confident", 15), ("a", "hold", 20), ("a", "low_confidence", 5)],
        *[("b", "hold", 40), ("b", "missing_scores", 1)],
    ]
    assert "Hold 1 on device b, since" in box.command("status").stdout

    box.command("hold", "lift", 1, "--note", "fixed")
    assert [hold["hold_id"] for hold in box.json("hold", "list")] == [2]
    night(box, 5, day_of(5, "b"))
    assert box.rows(reasons.format("05")) == [("b", "confident", 15), ("b", "hold", 20), ("b", "low_confidence", 5)]
    assert box.rows("select hold_id, note, lift_note from holds order by 1") == [
        (1, "bad update", "fixed"),
        (2, None, None),
    ]
    assert_equals_a_rebuild(box, 5)


def test_a_held_devices_reviews_say_whether_to_lift_the_hold(box):
    box.command("hold", "add", "--device", "a")
    box.command("hold", "add", "--device", "b")
    rows = day_of(4, cases=400)
    # Device a is always right. On b, two reviewers find every fifth of the 300 confident cases wrong.
    wrong = [row["case_id"] for row in rows if row["device"] == "b" and row["confidence"] > 0.9][::5]
    answers = [review(row["case_id"], "blurred" if row["case_id"] in wrong else "readable") for row in rows]
    answers += [review(case_id, "blurred", "reviewer-2") for case_id in wrong[1:]]
    box.write("reviews/4.csv", [answer | {"finished_at": "2026-03-04 15:00"} for answer in answers])
    sound, faulty = night(box, 4, rows)["holds"]
    assert (sound["reviewed"], sound["risk"], sound["verdict"]) == (300, 0, "lift")
    assert sound["risk_high"] == pytest.approx((1 - 0.025 ** (1 / 300)) / 0.8, rel=0.02)
    assert (faulty["risk"], faulty["verdict"]) == (pytest.approx(0.2, abs=0.005), "keep")
    assert [case_id for case_id in worklist(box) if "-4-" in case_id] == wrong[:1]

    def advised():
        return [step["action"] for step in read_steps(Project(box.root)) if "hold" in step["action"]]

    keep = "Have device b fixed, and keep its hold until then."
    assert advised() == ["Lift the hold on device a.", keep]
    box.command(*next(step for step in read_steps(Project(box.root)) if step["kind"] == "lift")["command"].split()[1:])
    assert (advised(), [hold["device"] for hold in box.json("hold", "list")]) == ([keep], ["b"])


@pytest.mark.slow
def test_a_recall_lists_unlabelled_accepted_cases_last_and_their_reviews_move_no_estimate(tmp_path):
    box = Sandbox(tmp_path / "project").configure(SETTINGS, audit="rate = 0.3\nmin_per_device_day = 0")
    box.adopt(0.9)
    night(box, 3, day_of(2) + day_of(3))
    audits = [case_id for (case_id,) in box.rows("select case_id from cases where audited order by 1")]
    accepted = "select case_id from cases where decision = 'accept' and not audited and case_id like 'b-3-%'"
    labelled, *expected = [case_id for (case_id,) in box.rows(f"{accepted} order by 1")]
    answers = [review(case_id, finished_at="2026-03-04 09:00") for case_id in [*audits, labelled]]
    night(box, 4, [*answers, review(audits[0], "blurred", "reviewer-2", "2026-03-04 10:00")], "reviews")

    def estimates():
        return (
            box.rows(
                "select day, device, risk, risk_low, risk_high, sampled, disputed from selective_risk order by all"
            ),
            *(
                box.rows(f"from {table} order by all")
                for table in ("review_reliability", "class_recall", "calibration")
            ),
            box.rows("from monitors where monitor in ('errors', 'risk') order by all"),
            box.rows("select case_id, decision, reason from cases order by all"),
        )

    before, waiting = estimates(), worklist(box)
    assert box.json("hold", "add", "--device", "b", "--recall-since", "2026-03-03")["recalled"] == len(expected)
    assert worklist(box)[-len(expected) :] == expected
    assert len(worklist(box)) == len(waiting) + len(expected) == box.json("status")["last_night"]["open_cases"]
    staffing = box.json("staff")  # every case of the held device is work now
    assert staffing["estimated"]
    assert staffing["work_hours"] > 7 / 2 * box.value("select count(*) from cases where device = 'b'") / 30
    assert_equals_a_rebuild(box, 4)

    answers = [review(case_id, "blurred", finished_at="2026-03-04 12:00") for case_id in expected[:10]]
    answers += [review(case_id, "blurred", "reviewer-2", "2026-03-04 13:00") for case_id in expected[:6]]
    box.write("reviews/recalled.csv", answers)
    (hold,) = night(box, 4)["holds"]
    assert (hold["recalled_errors"], hold["recalled_open"]) == (6, len(expected) - 10)
    assert estimates() == before
    assert set(worklist(box)) - set(waiting) == set(expected[6:])  # four of them for a second review

    night(box, 25)
    assert set(worklist(box)) == set(expected[6:])  # the referrals have expired
    assert f"with {len(expected) - 10} cases not reviewed" in box.command("hold", "lift", 1).stdout
    assert worklist(box) == []
    assert box.value("select count(holds) from cases") == 10
    assert_equals_a_rebuild(box, 25)


def test_a_logged_decision_stands_under_a_hold_and_its_case_goes_on_the_worklist(box):
    box.command("hold", "add", "--device", "b")
    night(box, 4, day_of(4, cases=2, decision="accept"))
    assert box.rows("select distinct decision, reason from cases where day = '2026-03-04'") == [("accept", "logged")]
    assert [case_id for case_id in worklist(box) if "-4-" in case_id] == ["b-4-0", "b-4-1"]


@pytest.mark.slow
def test_neither_placing_nor_lifting_a_hold_raises_an_alert_and_a_real_fall_still_does(tmp_path):
    box = Sandbox(tmp_path / "project").configure('slices = ["country"]\n[desk]\nmax_wait_hours = 9000')
    box.adopt(0.9)
    night(box, 16, [row for day in range(1, 17) for row in day_of(day, "abc", 400)])
    box.command("hold", "add", "--device", "b")
    box.command("hold", "add", "--slice", "country=DE")
    night(box, 20, [row for day in range(17, 21) for row in day_of(day, "abc", 400)])
    box.command("hold", "lift", 1)
    box.command("hold", "lift", 2)
    fallen = [row | {"confidence": 0.5} for row in day_of(24, "c", 400)] + day_of(24, "ab", 400)
    night(box, 24, [row for day in range(21, 24) for row in day_of(day, "abc", 400)] + fallen)
    assert box.rows("select kind, device, opened_on::varchar from alerts") == [("coverage_drift", "c", "2026-03-24")]
    shown = "select value, expected from monitors where monitor = 'coverage' and device is null and day = '2026-03-18'"
    assert box.row(shown) == pytest.approx((0.25, 0.25), abs=0.002)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["add"], "Say what to hold"),
        (["add", "--device", "a", "--slice", "country=DE"], "Say what to hold"),
        (["add", "--slice", "country"], "Say what to hold"),
        (["add", "--slice", "city=Rome"], "has country, device"),
        (["add", "--device", " "], "is empty"),
        (["add", "--device", "a", "--recall-since", "2999-01-01"], "in the future"),
        (["lift", "7"], "There is no hold 7"),
    ],
)
def test_a_mistaken_order_is_explained_and_places_nothing(built, words, message):
    assert message in built.command("hold", *words, exits=2).stderr
    assert built.json("hold", "list", "--all") == []


def test_a_hold_that_matches_nothing_says_so_and_a_second_on_the_same_cases_is_refused(box):
    assert "The commonest are DE and FR" in box.command("hold", "add", "--slice", "country=d'e{0}").stdout
    assert "Hold 1 is already on" in box.command("hold", "add", "--slice", "country=d'e{0}", exits=2).stderr


def test_a_changed_always_review_is_said_to_wait_for_a_release(box):
    box.configure(f'{SETTINGS}\n[policy]\nalways_review = ["B"]\nmax_risk = 0.01')
    assert [each["setting"] for each in box.json("status")["waiting_settings"]] == ["policy.always_review"]
    assert "waiting for the next release" in (text := box.command("status").stdout)
    assert "reviewdesk hold add --device b" in text
    box.adopt(0.9)
    assert box.json("status")["waiting_settings"] == []
