"""Stray dates and serial numbers in `device` change neither the figures nor the size of the work."""

import pytest
from labelled_cases import build, labelled, sound
from sandbox import WEEKDAY_SHIFT, Sandbox, case

from reviewdesk.capacity import recent_traffic
from reviewdesk.capacity.roster import rostered_capacity
from reviewdesk.project import Project


def traffic(device):
    """Two days of 300 cases, a fifth of them under the labelled cases' threshold of 0.99."""
    return [
        case(f"{day}/{n}", f"2026-03-0{day} 10:00", 0.99 if n % 5 else 0.6, device=device(day, n))
        for day in (2, 3)
        for n in range(300)
    ]


def figures(box, release):
    built = build(box, cases_per_day=None)
    staffing = box.json("staff") | {"desk": None}  # tomorrow's case is on the worklist
    return staffing, box.json("release", "replay", release), built["traffic"], built["selection"]


@pytest.mark.slow
def test_a_case_from_1999_or_from_tomorrow_changes_no_figure(box):
    release = labelled(box, sound()).adopt(0.9)
    box.write("scores/a.csv", traffic(lambda day, n: "phone"))
    box.run("--as-of", "2026-03-04 12:00")
    before = figures(box, release)
    box.write("scores/b.csv", [case("old", "1999-01-01 10:00", device="fax"), case("new", "2026-03-05 10:00")])
    box.run("--as-of", "2026-03-04 12:00")
    assert box.value("select count(*) from cases") == 602
    assert figures(box, release) == before


@pytest.fixture(scope="module")
def serials(tmp_path_factory):
    """Nearly every case has a device of its own. The labelled phone has two, and so is not among the largest."""
    box = labelled(Sandbox(tmp_path_factory.mktemp("serials")), sound())
    release = box.adopt(0.9)
    box.write("scores/a.csv", traffic(lambda day, n: "phone" if n == 1 else f"a{day}{n // 3 if n < 15 else n}"))
    box.run("--as-of", "2026-03-04")
    return box.configure(WEEKDAY_SHIFT, audit="rate = 0.1\nconfirm = false"), release


def test_pooling_small_devices_keeps_the_desks_work_and_its_audits(serials, monkeypatch):
    box, release = serials
    monkeypatch.setattr(recent_traffic, "MAX_DEVICES", 3)
    replayed = box.json("release", "replay", release)
    assert (len(replayed["devices"]), replayed["cases"], replayed["coverage"]["candidate"]) == (4, 600, 0.8)
    # Every device is under its minimum of audits, so a day's 240 accepted cases are sampled at twice the rate.
    desk = replayed["desk"]["candidate"]
    assert [desk["referred"], desk["audits"]] == pytest.approx([7 * 60, 7 * 48])
    assert box.json("staff", "--release", release)["work_hours"] == pytest.approx(7 * (60 + 48) / 30)


def test_a_build_pools_no_labelled_device_and_certifies_nothing_for_the_pool(serials, monkeypatch):
    monkeypatch.setattr(recent_traffic, "MAX_DEVICES", 3)
    result = build(serials[0], exits=3, cases_per_day=None)
    assert result["traffic"]["mix"]["phone"] == 2 / 600
    assert (len(result["traffic"]["mix"]), result["conflict"]["kind"]) == (5, "labels")
    assert "serial numbers" in result["conflict"]["message"]


def test_a_roster_row_from_another_century_leaves_the_weekly_shifts(box):
    box.configure(WEEKDAY_SHIFT).write(
        "roster/a.csv", [{"starts_at": "1999-01-04 09:00", "ends_at": "1999-01-04 17:00", "reviewers": 9}]
    )
    box.run("--as-of", "2026-03-04")
    assert rostered_capacity(Project(box.root)).reshape(7, 24).sum(axis=1).tolist() == [480] * 5 + [0] * 2
