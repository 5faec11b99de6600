"""A kind of alert is one declaration."""

import re
from pathlib import Path

import pytest
from sandbox import case

from reviewdesk.alerts.kinds import KINDS, Message, NotAcceptable, kind
from reviewdesk.alerts.observations import Daily

PARTS = {
    "severity": "critical",
    "accept": NotAcceptable("Lower the threshold."),
    "find": Daily(lambda judged: judged.history.accepted.sum(-1, keepdims=True) == 0),
}


def nothing_accepted(on):
    return Message("Nothing was accepted.", f"It began on {on.day}.", on.cases_query())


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
    assert alert["cause"] == "Nothing was accepted. It began on 2026-03-02."
    assert box.json("report")["reasons"] == ["Nothing was accepted."]
    assert "Lower the threshold." in box.command("alerts", "accept", alert["alert_id"], exits=3).stderr


@pytest.mark.parametrize("missing", PARTS)
def test_a_missing_part_fails_where_the_kind_is_declared(missing):
    with pytest.raises(TypeError, match=missing):
        kind(**{name: part for name, part in PARTS.items() if name != missing})


def test_a_wrong_part_fails_where_the_kind_is_declared():
    with pytest.raises(ValueError, match="critical"):
        kind(**PARTS | {"severity": "grave"})(nothing_accepted)
    assert "nothing_accepted" not in KINDS


def test_the_manual_lists_every_kind():
    manual = (Path(__file__).parents[2] / "docs/alerts.md").read_text().partition("## Kinds")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) - {"kind"} == set(KINDS)
