"""A kind of alert is one declaration."""

import re
from pathlib import Path

import pytest
from sandbox import case

from reviewdesk.alerts.kinds import KINDS, NotAcceptable, kind
from reviewdesk.alerts.observations import Daily

PARTS = {
    "severity": "critical",
    "headline": "Nothing{of} was accepted.",
    "accept": NotAcceptable("Lower the threshold."),
    "find": Daily(lambda judged: judged.history.accepted.sum(-1, keepdims=True) == 0),
}


def nothing_accepted(on):
    return f"No case was accepted on {on.day}.", on.cases_query()


@pytest.fixture(autouse=True)
def _forget_the_new_kind():
    yield
    KINDS.pop("nothing_accepted", None)


def test_one_declaration_reaches_the_table_the_report_and_accept(box):
    kind(**PARTS)(nothing_accepted)
    box.adopt()
    box.write("scores/a.csv", [case(1, confidence=0.5)])
    (alert,) = box.run("--as-of", "2026-03-03")["open_alerts"]
    assert (alert["kind"], alert["severity"]) == ("nothing_accepted", "critical")
    assert alert["cause"] == "No case was accepted on 2026-03-02."
    assert box.json("report")["reasons"] == ["Nothing was accepted."]
    assert "Lower the threshold." in box.command("alerts", "accept", alert["alert_id"], exits=3).stderr


@pytest.mark.parametrize("missing", PARTS)
def test_a_missing_part_fails_where_the_kind_is_declared(missing):
    with pytest.raises(TypeError, match=missing):
        kind(**{name: part for name, part in PARTS.items() if name != missing})


@pytest.mark.parametrize("wrong", [{"severity": "grave"}, {"headline": ""}, {"headline": "{devise} is odd."}])
def test_a_wrong_part_fails_where_the_kind_is_declared(wrong):
    with pytest.raises((ValueError, KeyError)):
        kind(**PARTS | wrong)(nothing_accepted)
    assert "nothing_accepted" not in KINDS


def test_the_manual_lists_every_kind():
    manual = (Path(__file__).parents[2] / "docs/alerts.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) - {"kind"} == set(KINDS)
