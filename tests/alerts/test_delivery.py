"""Delivery to a real webhook and a real SMTP server, both on loopback."""

import json
import socket
import subprocess
import sys
from datetime import date
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from sandbox import case
from webhook import SECRET

from reviewdesk.alerts.delivery import deliver, undelivered
from reviewdesk.project import Project


@pytest.fixture
def mail():
    class Inbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Controller(inbox := Inbox(), hostname="127.0.0.1", port=port)
    inbox.url = f"mailto://127.0.0.1:{port}?from=desk@example.com&to=owner@example.com&mode=insecure"
    server.start()
    yield inbox
    server.stop()


def alert(opened=1, resolved=None, device="kiosk", cause="It fell."):
    opened_on, resolved_on = (day and date(2026, 3, day) for day in (opened, resolved))
    row = {"alert_id": f"{device}-{opened}", "kind": "coverage_drift", "device": device, "severity": "warning"}
    texts = {"cause": cause, "message": f"{cause} To see more: select 1"}
    return row | texts | {"opened_on": opened_on, "resolved_on": resolved_on, "accepted": False}


def nights(box, *tables):
    for alerts in tables:
        deliver(Project(box.root), alerts)


def test_an_incident_is_told_once_when_it_opens_and_once_when_it_resolves(box, hook):
    nights(box, [], [alert()], [alert()], [alert(resolved=3)], [alert(resolved=3)], [alert(resolved=3), alert(5)])
    assert hook.subjects() == ["coverage_drift opened", "coverage_drift resolved", "coverage_drift opened"]
    assert hook.messages[0]["message"].startswith("It fell. To see more: select 1")
    assert not hook.messages[0]["attachments"]


def test_an_incident_that_was_over_before_it_could_be_told_is_not_told(box, hook):
    nights(box, [alert(resolved=3)])
    assert hook.messages == []


def test_a_warning_that_the_proof_takes_over_from_is_not_told_as_good_news(box, hook):
    warning, proof = {"kind": "confident_errors"}, {"kind": "risk_above_target"}
    nights(box, [alert() | warning], [alert(resolved=3) | warning, alert(3) | proof])
    assert hook.messages[1]["type"] == "warning"
    assert hook.messages[1]["message"].startswith("Not fixed: risk_above_target took over on 2026-03-03.")


def test_late_data_that_moves_an_opening_is_no_news_and_one_that_removes_it_resolves_it(box, hook):
    nights(box, [alert(2)], [alert(1)])
    assert hook.subjects() == ["coverage_drift opened"]
    nights(box, [], [])
    assert hook.subjects() == ["coverage_drift opened", "coverage_drift resolved"]


def test_many_incidents_at_once_are_one_message(box, hook):
    nights(box, *[[alert(device=f"till-{number}") for number in range(30)]] * 2)
    assert hook.subjects() == ["30 alerts changed"]


@pytest.mark.parametrize(("option", "is_split"), [("", True), ("?overflow=upstream", False)])
def test_a_message_over_the_services_limit_is_split_unless_its_url_says_otherwise(
    box, hook, monkeypatch, option, is_split
):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 2000)  # Discord's
    monkeypatch.setenv("REVIEWDESK_ALERTS__NOTIFY", hook.url + option)
    nights(box, alerts := [alert(device=f"till-{number}") for number in range(30)])
    bodies = [message["message"] for message in hook.messages]
    assert (max(map(len, bodies)) <= 2000) == is_split
    assert all(each["alert_id"] in "".join(bodies) for each in alerts)


def test_only_the_destination_that_failed_is_tried_again_and_users_text_stays_text(box, hook, mail, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_ALERTS__NOTIFY", f"{hook.url} {mail.url}")
    alerts = [alert(device="<script>\r\nBcc: x", cause="<script>alert(1)</script> @everyone fell.")]
    hook.status = 503
    nights(box, alerts)
    (failed,) = undelivered(Project(box.root), alerts)
    assert "alerts.notify entry 1 (json): it answered with status 503" in failed["message"]
    hook.status = 200
    nights(box, alerts)
    assert undelivered(Project(box.root), alerts) == []
    assert (len(hook.messages), len(mail)) == (1, 1)

    assert mail[0]["Subject"] == "reviewdesk (project): coverage_drift opened"
    for part in mail[0].walk():
        assert part.get_content_maintype() in ("multipart", "text")
        assert part.get_content_type() != "text/html" or "<script>" not in part.get_content()
    assert "<script>alert(1)</script>" in mail[0].get_body(["plain"]).get_content()
    assert "@everyone" not in hook.messages[0]["message"]


def test_the_test_message_says_which_destination_failed_and_shows_no_secret(box, hook, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_ALERTS__NOTIFY", f"{hook.url} {SECRET}")
    command = [sys.executable, "-m", "reviewdesk", "alerts", "test", "--project", box.root]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.splitlines() == [
        "alerts.notify entry 1 (json): sent.",
        "alerts.notify entry 2: not sent, as it is not a URL that Apprise can use.",
    ]
    assert hook.subjects() == ["test"]
    monkeypatch.delenv("REVIEWDESK_ALERTS__NOTIFY")
    assert "nowhere to send" in box.command("alerts", "test", exits=2).stderr


@pytest.mark.slow
def test_a_run_survives_a_failed_delivery_and_the_same_night_twice_sends_one_message(box, hook, caplog):
    box.adopt()
    box.write("scores/log.csv", [case("1")])
    hook.status = 500
    shown = box.command("run", "--as-of", "2026-03-09").output + box.command("status").output
    assert shown.count("it answered with status 500. The next run tries again.") == 2
    hook.status = 200
    for _ in range(2):
        assert box.run("--as-of", "2026-03-09")["undelivered"] == []
    assert hook.subjects() == ["stale_input opened"]
    assert SECRET not in shown + caplog.text + json.dumps(hook.messages)
    assert not [path for path in box.root.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


@pytest.mark.slow
def test_failed_runs_notify_once_and_so_does_the_recovery(box, hook):
    folder = box.root / "releases" / box.adopt()
    box.write("scores/log.csv", [case("1")])
    folder.rename(hidden := box.root / "elsewhere")
    for _ in range(2):
        box.run("--as-of", "2026-03-03", exits=1)
    assert hook.subjects() == ["run_failed opened"]
    assert "the active release, is missing" in hook.messages[0]["message"]
    assert [alert["kind"] for alert in box.json("status")["open_alerts"]] == ["run_failed"]
    hidden.rename(folder)
    assert box.run("--as-of", "2026-03-04")["open_alerts"] == []
    assert hook.subjects() == ["run_failed opened", "run_failed resolved"]
    assert box.rows("select kind, resolved_on - opened_on from alerts") == [("run_failed", 1)]


def test_a_run_that_cannot_even_be_recorded_notifies(box, hook):
    box.adopt()
    (box.root / "lake/lake.json").write_text("{")
    box.run(exits=1)
    assert hook.subjects() == ["run_failed"]
    assert "lake.json" in hook.messages[0]["message"]


@pytest.mark.slow
def test_a_run_that_cannot_reach_its_lake_on_s3_notifies(box, hook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        box.configure(f'lake = "s3://bucket/lake"\ns3.endpoint = "http://127.0.0.1:{closed.getsockname()[1]}"')
        box.run(exits=1)
    assert hook.subjects() == ["run_failed"]
    assert "could not be reached" in hook.messages[0]["message"]


def test_a_night_with_nothing_to_send_imports_neither_apprise_nor_scipy_stats():
    code = "import sys, reviewdesk.flows.nightly, reviewdesk.alerts.tables; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"apprise", "scipy.stats"} & set(modules)
