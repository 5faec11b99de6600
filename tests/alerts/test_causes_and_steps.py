"""Why, and what to do, in whole projects whose causes are planted."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from sandbox import Sandbox, review
from scored_logs import day, log, put

from reviewdesk.advice.choosing import choose_steps
from reviewdesk.alerts.causes import CauseFinder
from reviewdesk.lake import Lake
from reviewdesk.lake.runs import last_run
from reviewdesk.project import Project
from reviewdesk.runs.steps import read_steps
from reviewdesk.wording import shell_command

ODD = """5.2 "o'$(x)" {b}"""
SHIFT = '[[desk.shifts]]\ndays = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]\nstart = "09:00"\nend = "17:00"\n'
SETTINGS = f'slices = ["app_version", "country"]\n[desk]\ncases_per_reviewer_hour = 30\n{SHIFT}reviewers = 1\n'


def traffic(days, wrong, dark=lambda cases, index: False):
    """A fifth of the cases have a label. From day 18, half of the scanner's have a new version."""
    parts = []
    for index in days:
        rng, table = np.random.default_rng([index, 1]), log([index])
        cases = {name: table[name].to_numpy() for name in ("device", "confidence")}
        chance = rng.random((5, len(table)))
        is_new = (index >= 18) & (cases["device"] == "scanner") & (chance[0] < 0.5)
        cases["app_version"] = np.where(is_new, ODD, np.where(chance[1] < 0.7, "5.0", "5.1"))
        darkened = dark(cases, index) & (chance[2] < 0.5)
        label = np.where(chance[3] < np.where(wrong(cases, index), 0.3, 0.005), "blurred", "readable")
        columns = {name: table[name] for name in table.column_names} | cases
        columns |= {
            "confidence": np.where(darkened, 0.6, cases["confidence"]),
            "country": rng.choice(["GB", "IE"], len(table)),
            "brightness": rng.normal(np.where(darkened, 0.2, 0.6), 0.03),
            "sharpness": rng.normal(0.8, 0.03, len(table)),
            "label": pa.array(label, mask=chance[4] > 0.2),
        }
        parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def story(days):
    """The new version is often wrong, and from day 17 half of the phone's photos are dark, and are referred."""
    return traffic(
        days,
        wrong=lambda cases, index: cases["app_version"] == ODD,
        dark=lambda cases, index: (cases["device"] == "phone") & (index >= 17),
    )


def census(table):
    """Only the labelled cases. Such a day measures risk with no audit."""
    return table.filter(table["label"].is_valid())


def steps(box):
    return read_steps(Project(box.root))


def words(command):
    """What a real shell makes of a command."""
    done = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, check=True)
    return done.stdout.decode().split("\0")[:-1]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("project")).configure(SETTINGS)
    box.adopt()
    put(box, "scores/log", story(range(24)))
    box.run("--as-of", day(24))
    return box


def test_incidents_name_the_planted_causes_and_the_backlog_says_what_it_follows(project):
    darker, mistakes, backlog = (
        next(alert for alert in project.json("alerts", "list") if alert["kind"] == kind)
        for kind in ("coverage_drift", "confident_errors", "backlog")
    )
    assert (darker["device"], darker["slice"], darker["photo_property"]) == ("phone", None, "brightness")
    assert (darker["photo_before"], darker["photo_after"]) == pytest.approx((0.6, 0.4), abs=0.01)
    assert (
        f"phone's photos have been darker since {day(17)}: average brightness 0.40, down from 0.60." in darker["cause"]
    )
    named = [mistakes[name] for name in ("device", "slice", "slice_value", "photo_property", "began_on")]
    assert named == ["scanner", "app_version", ODD, None, str(day(18))]
    assert f"app_version {ODD}" in mistakes["cause"]
    assert backlog["follows"] == darker["alert_id"]
    assert "This follows from the fall in accepted photos from phone" in backlog["cause"]


def test_wrong_cases_are_held_but_referred_ones_are_fixed_and_staffed(project):
    hold, fix, staff = steps(project)
    assert words(hold["command"])[:5] == ["reviewdesk", "hold", "add", "--slice", f"app_version={ODD}"]
    per_day = project.value("select count(*) / 6 from cases where decision = 'accept' and app_version like '5.2%'")
    assert f"about {per_day:.0f} more cases a day" in hold["reason"]  # over its six days, and not the whole month
    assert fix["action"] == f"Have phone fixed: its photos have been darker since {day(17)}."
    shown = project.json(*words(fix["command"])[1:])
    assert {row["device"] for row in shown} == {"phone"}
    assert list(shown[0]) == ["case_id", "device", "brightness", "predicted_class", "true_class", "image"]
    assert staff["kind"] == "staff"
    assert f"{len(project.json('worklist')):,} cases waiting" in staff["reason"]
    assert project.json("status")["first_step"] == hold
    assert f"What to do first: {hold['action']}" in project.command("status").stdout


@pytest.mark.slow
def test_erased_cases_are_not_blamed_as_the_cases_without_a_value(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    box.command("erase", "--where", "app_version like '5.2%'", "--yes")
    assert box.rows("select device, slice from alerts where kind = 'confident_errors'") == [("scanner", None)]


def test_steps_taken_in_order_keep_their_figures_and_are_not_advised_again(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    hold, fix, staff = steps(box)
    unheld = box.json(*words(staff["command"])[1:])["added_hours"]
    placed = box.json(*words(hold["command"])[1:])
    assert steps(box) == [fix, staff]
    plan = box.json(*words(staff["command"])[1:])
    held, needs = plan["added_hours"], f"With the hold, a week needs about {plan['work_hours']:,.0f}."
    assert placed["cost"]["missing_hours"] == held > unheld
    assert staff["action"].startswith(f"Add {held} hours a week")
    assert staff["reason"].endswith(f"{needs} Without it, add {unheld} hours.")
    choose_steps(opened := Project(box.root), replace(last_run(Lake(opened.lake)), status="unchanged"))
    assert re.search(r"With the hold, a week needs about \d+\.$", steps(box)[1]["reason"])
    box.configure(f"{SETTINGS}{SHIFT}reviewers = 3\n")
    assert steps(box) == [fix]
    box.command("alerts", "accept", fix["alert_id"])
    assert steps(box) == []


def test_a_held_device_whose_photos_are_also_darker_gets_one_step_to_fix_it(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    box.command("hold", "add", "--device", "phone")
    put(box, "scores/later", later := story([24]))
    phone = [case["case_id"] for case in later.to_pylist() if case["device"] == "phone"]
    answers = [review(name, "blurred", who, f"{day(24)} 23:00") for name in phone[:200] for who in ("ann", "bob")]
    box.write("reviews/held.csv", answers)
    assert box.run("--as-of", day(25))["holds"][0]["verdict"] == "keep"
    fixes = [step["action"] for step in steps(box) if step["kind"] == "fix"]
    assert fixes == [f"Have phone fixed: its photos have been darker since {day(17)}."]


def test_run_and_status_say_a_refusal_once(box):
    box.adopt()
    box.write("scores/broken.csv", "no,table\n1,2\n")
    ran, status = box.command("run", exits=3), box.command("status").stdout
    message = box.json("status")["refused"][0]["message"]
    assert ((ran.stdout + ran.stderr).count(message), status.count(message)) == (1, 1)
    assert "What to do first: Deal with the refusal of inbox/scores/broken.csv" in status


def test_the_step_for_a_later_incident_leaves_out_a_refusal_that_was_accepted(box):
    box.adopt()
    box.write("scores/accepted.csv", "no,table\n1,2\n")
    (incident,) = box.run("--as-of", day(1), exits=3)["open_alerts"]
    box.command("alerts", "accept", incident["alert_id"])
    box.write("scores/later.csv", "no,table\n1,3\n")
    step = box.run("--as-of", day(2), exits=3)["first_step"]
    assert step["action"] == "Deal with the refusal of inbox/scores/later.csv, and run again."

    (box.root / "inbox/scores/later.csv").unlink()
    rows = [f"{number},{day(2) if number < 20 else 'never'},readable,0.99" for number in range(26)]
    box.write("scores/rows.csv", "\n".join(["case_id,received_at,predicted_class,confidence", *rows, ""]))
    text = box.command("run", "--as-of", day(3), exits=3).stdout
    assert "Correct the quarantined rows, and send them again.\n  6 of the 26 rows of inbox/scores/rows.csv" in text


def test_notifications_carry_the_first_step_and_unchanged_days_are_not_examined_again(
    project, tmp_path, hook, monkeypatch
):
    box = project.copy(tmp_path / "copy")
    monkeypatch.delattr(CauseFinder, "_examine")
    box.write("scores/broken.csv", "no,table\n1,2\n")
    first = box.run("--as-of", day(24), exits=3)["first_step"]
    assert hook.messages
    assert all(message["message"].endswith(first["command"]) for message in hook.messages)
    assert "inbox/scores/broken.csv" in steps(box)[1]["action"]
    (box.root / "inbox/scores/broken.csv").unlink()
    assert [step["kind"] for step in steps(box)] == ["hold", "fix", "staff"]


def test_a_report_from_the_tables_of_an_earlier_version_asks_for_a_run(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    with duckdb.connect((box.root / "warehouse.duckdb").resolve()) as db:
        db.execute("drop table daily_desk")
    for command in ("report", "staff"):
        assert "Run `reviewdesk run` first" in box.command(command, exits=2).stderr
    assert "Open alerts: 3" in box.command("status").stdout


@pytest.mark.slow
def test_photos_that_cannot_be_scored_are_traced_to_their_version_which_is_to_be_fixed(box):
    box.configure('slices = ["app_version", "country"]').adopt()
    table = traffic(range(22), wrong=lambda cases, index: False)
    is_broken = table["app_version"].to_numpy() == ODD
    logits = [[np.nan if broken else 6.0, 0.0, 0.0] for broken in is_broken]
    table = table.drop_columns(["predicted_class", "confidence"]).append_column("logits", pa.array(logits))
    put(box, "scores/log", table)
    step = box.run("--as-of", day(22))["first_step"]
    (found,) = (alert for alert in box.json("alerts", "list") if alert["kind"] == "fallbacks")
    named = [found[name] for name in ("device", "slice", "slice_value", "photo_property", "began_on")]
    assert named == ["scanner", "app_version", ODD, None, str(day(18))]
    assert "100% of those that cannot be scored" in found["why"]
    assert step["action"] == f"Find out what changed on {day(18)} for app_version {ODD} on scanner."
    assert {row["app_version"] for row in box.json(*words(step["command"])[1:])} == {ODD}


@pytest.mark.parametrize("text", ["it's", "a b", "$(id) `id`", "'\"\\", "x'\ny", "o'k !!", "*", "'$(id) `id` $0\\\n"])
def test_users_text_in_a_command_stays_one_word(text):
    assert words(shell_command(text)) == ["reviewdesk", text]


@pytest.mark.slow
def test_causes_after_late_labels_and_more_nights_equal_a_rebuilds_and_disputes_are_counted(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    put(box, "scores/later", story(range(24, 50)))
    box.run("--as-of", day(49))
    unlabelled = "select case_id from cases where decision = 'accept' and true_class is null and day = '{}' order by 1"
    late = [name for (name,) in box.rows(unlabelled.format(day(20)))[:9]]
    box.write("reviews/late.csv", [review(name, "blurred", finished_at=f"{day(49)} 10:00") for name in late])
    box.run("--as-of", day(50))
    assert len(box.json("worklist", "--adjudicate")) == 9
    assert "9 disputed cases" in next(step for step in steps(box) if step["kind"] == "adjudicate")["action"]
    nightly, advised = box.tables(), steps(box)
    box.run("--as-of", day(50), "--rebuild")
    assert (box.tables(), steps(box)) == (nightly, advised)


@pytest.mark.slow
def test_mistakes_that_came_with_a_release_call_for_a_rollback_once(box):
    box.configure('slices = ["app_version", "country"]')
    first = box.adopt()
    put(box, "scores/first", census(traffic(range(20), wrong=lambda cases, index: False)))
    box.run("--as-of", day(20))
    box.adopt(0.8)
    put(box, "scores/second", census(traffic(range(20, 23), wrong=lambda cases, index: True)))
    step = box.run("--as-of", day(23))["first_step"]
    assert step["action"] == f"Roll back to release {first}."
    box.command(*words(step["command"])[1:])
    assert steps(box) == []
    assert box.run("--as-of", day(23))["first_step"] is None


@pytest.mark.slow
@pytest.mark.parametrize(("bad", "command"), [("5.1", "hold add --slice app_version=5.1"), (None, "release build")])
def test_risk_that_was_always_over_target_calls_for_a_hold_or_else_for_a_build(box, bad, command):
    box.configure('slices = ["app_version", "country"]').adopt()
    table = traffic(range(3), wrong=lambda cases, index: cases["app_version"] == bad if bad else True)
    put(box, "scores/log", census(table))
    assert box.run("--as-of", day(3))["first_step"]["command"].startswith(f"reviewdesk {command}")


@pytest.mark.slow
def test_a_rise_in_mistakes_that_stays_within_the_target_calls_for_no_hold(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    box.configure(f"{SETTINGS}[policy]\nmax_risk = 0.45\n")
    assert box.run("--as-of", day(24))["first_step"]["kind"] == "look"


@pytest.mark.slow
def test_a_planted_cause_is_named_in_nine_incidents_of_ten_and_a_false_one_in_one_of_twenty(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from causes import SCENARIOS, measure

    results = [measure(scenario, 4, seed) for seed, scenario in enumerate(SCENARIOS.values())]
    for what in ("slice", "photos"):
        counts = {
            name: sum(each["week", what, name] for each in results) for name in ("found", "planted", "false", "none")
        }
        assert counts["found"] >= 0.9 * counts["planted"] > 0
        assert counts["false"] <= 0.05 * counts["none"]
