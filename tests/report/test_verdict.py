"""The verdict's rule: a morning that is fine, with one thing changed."""

from datetime import date, timedelta

import duckdb
import pytest

from reviewdesk import sql
from reviewdesk.alerts.kinds import KINDS
from reviewdesk.report.morning.figures import Figures
from reviewdesk.report.morning.verdict import judge
from reviewdesk.settings import Settings

DAY = date(2026, 3, 20)
RISK = {"basis": "sample", "accepted": 9000, "share": 1, "sampled": 600, "audits_open": 7}
RISK |= {"disputed": 0, "unadjudicated": 0, "cannot_judge": 0}
EVIDENCE = {"at_most": 0.014, "times_needed": 1, "recent_represented": 0.9}
RISK |= {"device": "(all)", "predicted_class": "(all)", "risk_low": 0.002, "risk_high": 0.015}
INCIDENT = {"kind": "volume", "severity": "warning", "is_open": True, "headline": "It fell.", "opened_on": DAY}
INCIDENT |= dict.fromkeys(["device", "why", "follows", "photo_property", "slice"])


def verdict(max_risk=0.02, failed=False, last=DAY, incidents=(), devices=(), states=None, refused=0, **risk):
    states = dict.fromkeys(["coverage", "volume", "risk"], "fine") | (states or {})
    rows = {
        "risks": [RISK | risk, *(RISK | device for device in devices)],
        "evidence": [EVIDENCE | risk],
        "incidents": [INCIDENT | {"alert_id": number} | each for number, each in enumerate(incidents)],
        "monitors": [{"monitor": name, "state": state} for name, state in states.items() if state],
        "quality": [{"refused": refused}],
    }
    settings = Settings(classes=["a", "b"], policy={"max_risk": max_risk})
    return judge(Figures(DAY, True, True, last, last - timedelta(29), rows, {}), settings, failed)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"at_most": 0.02},
        {"states": {"risk": "learning"}},
        {"incidents": [{"kind": "new_device", "severity": "info"}, {"kind": "backlog", "is_open": False}]},
        {"devices": [{"device": "fax", "share": 0.01, "sampled": 0}]},
        {"states": {"volume": "holiday"}},
    ],
)
def test_it_is_fine_when_risk_is_shown_to_meet_its_target_and_nothing_grave_is_open(change):
    assert verdict(**change)["verdict"] == "fine"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"at_most": 0.0201}, "may be as high as 2.01%: not yet proven under 2%. That rests on 600 checked cases"),
        # 90 days bring 27,000 accepted cases, of which 1,200 are 4.4%.
        ({"at_most": 0.03, "times_needed": 2}, "About 600 more audits"),
        ({"at_most": 0.03, "times_needed": 2}, "set audit.rate = 0.045"),
        ({"at_most": 0.03, "times_needed": 1.5, "accepted": 30_000}, "audit.rate = 0.02 will draw them"),
        ({"at_most": 0.03, "times_needed": None, "unadjudicated": 9}, "Settle the open disputes"),
        ({"max_risk": 0.5, "sampled": 10, "at_most": 0.31}, "Only 10 accepted cases"),
        ({"recent_represented": 0.2}, "Only 20%"),
        ({"audits_open": 601}, "601 are open"),
        ({"basis": "bounds"}, "7 wait at the desk"),
        ({"basis": None, "risk_low": None, "risk_high": None}, "No case was accepted"),
        ({"devices": [{"device": "fax", "share": 0.3, "sampled": 0}]}, "No audit of fax"),
        ({"states": {"coverage": "learning", "volume": None}}, "usual share of cases accepted and number of cases"),
        ({"states": {"risk": "outside"}}, "last two weeks"),
        ({"last": date(2026, 3, 12)}, "since 2026-03-12"),
    ],
)
def test_each_doubt_alone_takes_fine_away_and_is_named(change, words):
    found = verdict(**change)
    assert (found["verdict"], len(found["reasons"])) == ("not_enough_evidence", 1)
    assert words in found["reasons"][0]


@pytest.mark.parametrize(
    "change", [{"failed": True}, {"refused": 1}, {"risk_low": 0.021}, *({"incidents": [{"kind": k}]} for k in KINDS)]
)
def test_a_trouble_calls_for_action_whatever_the_doubts(change):
    assert verdict(recent_represented=0.1, **change)["verdict"] == "act"


def test_a_cause_comes_before_what_follows_from_it_and_the_gravest_chain_first():
    incidents = [  # as the query orders them: the most severe first
        {"headline": "Mistakes.", "severity": "critical", "follows": 2},
        {"headline": "Unrelated."},
        {"headline": "Coverage.", "why": "Darker.", "photo_property": "brightness"},
        {"headline": "Backlog.", "follows": 2, "opened_on": DAY - timedelta(1)},
    ]
    assert verdict(incidents=incidents)["reasons"] == ["Darker.", "Coverage.", "Backlog.", "Mistakes.", "Unrelated."]


def test_many_troubles_take_six_lines():
    found = verdict(incidents=[{"headline": f"till-{number} has gone silent."} for number in range(40)])
    assert found["reasons"][4:] == ["till-4 has gone silent.", "And 35 more."]


@pytest.mark.parametrize(
    ("audits_a_day", "resolved_days_ago", "days"),
    [(1000, None, 14), (100, None, 40), (10, None, 90), (10, 20, 34), (100, 60, 40)],
)
def test_the_risk_window_goes_back_for_enough_audits_but_not_past_an_incidents_last_two_weeks(
    audits_a_day, resolved_days_ago, days
):
    db = duckdb.connect().execute(f"""
        create table selective_risk as
        select date '{DAY}' - ago::int as day, {audits_a_day} * 50 as weight, weight * 50 as weight_squared
        from range(200) as days (ago);
        create table alerts (kind varchar, opened_on date, resolved_on date)
    """)
    if resolved_days_ago:
        resolved_on = DAY - timedelta(resolved_days_ago)
        db.execute("insert into alerts values ('risk_above_target', ?, ?)", [resolved_on - timedelta(9), resolved_on])
    window = {"earliest": DAY - timedelta(89), "last": DAY, "enough": 4000}
    assert db.execute(sql.text("queries/risk_window_start"), window).fetchall() == [(DAY - timedelta(days - 1),)]
