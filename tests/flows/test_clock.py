"""A wrong clock or `--as-of` leaves nothing lasting."""

import pytest
from sandbox import case

from reviewdesk.lake.runs import Run, is_backdated


def send(box, day):
    box.write(f"scores/{day}.csv", [case(f"{day}-{number}", f"2026-03-{day:02} 10:00") for number in range(3)])


def test_an_as_of_past_tomorrow_is_refused_and_stores_nothing(box, run_at):
    box.adopt()
    send(box, 2)
    for ahead in ("2027-03-03", "2026-03-05"):
        assert "to tomorrow, 2026-03-04" in run_at(box, 3, "--as-of", ahead, exits=2)["message"]
    assert box.json("status")["last_run"] is None
    assert run_at(box, 3, "--as-of", "2026-03-04")["batches_stored"] == 1


@pytest.mark.slow
def test_an_as_of_before_the_last_runs_sends_nothing(box, hook, run_at):
    box.adopt()
    send(box, 2)
    send(box, 12)
    run_at(box, 13)
    for earlier in ("2026-03-09", "2026-03-10"):
        assert [alert["kind"] for alert in run_at(box, 14, "--as-of", earlier)["open_alerts"]] == ["stale_input"]
    assert hook.messages == []
    run_at(box, 20)
    assert hook.subjects() == ["stale_input opened"]
    assert "2026-03-12" in hook.messages[0]["message"]


@pytest.mark.parametrize(("years", "told"), [(1, ["stale_input opened", "stale_input resolved"]), (-1, [])])
@pytest.mark.slow
def test_after_one_run_with_a_wrong_clock_the_next_is_as_if_it_had_been_right(box, hook, run_at, years, told):
    box.configure(audit="rate = 1").adopt()
    for day in (2, 3, 4):
        send(box, day)
        run_at(box, day + 1, years=years if day == 4 else 0)
    send(box, 5)
    box.write("scores/broken.csv", "no,table\n1,2\n")
    summary = run_at(box, 6, exits=3)

    assert hook.subjects() == [*told, "quarantine opened"]
    assert [batch["file"] for batch in summary["batches"]] == ["inbox/scores/5.csv"]
    assert box.row("select count(*), count(*) filter (audited) from cases") == (12, 12)
    assert box.rows("select strftime(as_of, '%Y %d') from runs order by run") == [(f"2026 0{d}",) for d in "3466"]
    assert max(box.root.glob("reports/morning-*")).name == "morning-2026-03-05.html"
    assert (box.root / "reports/morning-2026-03-03.html").exists()


def test_a_clock_that_was_fast_for_many_runs_silences_only_the_first_run_after_it():
    days = ["2026-03-01", "2027-03-02", "2027-03-03", "2026-03-04", "2026-03-05"]
    runs = [Run(number, day, day, "UTC") for number, day in enumerate(days, 1)]
    assert [is_backdated(runs[:count]) for count in range(1, 6)] == [False, False, False, True, False]
