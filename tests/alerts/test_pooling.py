"""Devices that are too small to judge are pooled."""

import numpy as np
import pyarrow as pa
import pytest
from sandbox import case
from scored_logs import day, log, put

from reviewdesk.alerts import tables

INCIDENTS = "select kind, device, opened_on, resolved_on from alerts order by opened_on, kind"
HINT = "use the device's model"


def with_serial_numbers(rows, of=("phone", "scanner", "kiosk")):
    """Give each case of these devices a device of its own."""
    devices, ids = rows["device"].to_numpy(), rows["case_id"].to_numpy()
    return rows.drop_columns("device").append_column("device", pa.array(np.where(np.isin(devices, of), ids, devices)))


@pytest.mark.parametrize(("cases", "devices_a_day"), [(600, 600), (1500, 1)])
@pytest.mark.slow
def test_with_serial_numbers_the_overall_monitors_work_and_one_line_says_what_to_do(box, cases, devices_a_day):
    fall = {"phone": (0.6, 0.6), "scanner": (0.3, 0.6)}
    box.adopt()
    put(box, "scores/log", with_serial_numbers(log(range(18), cases, lambda index: fall if index >= 16 else {})))
    box.write("scores/wrong.csv", [case("wrong", device="serial-1", label="blurred")])
    assert box.command("run", "--as-of", day(18)).stdout.count(HINT) == 1
    assert box.command("status").stdout.count(HINT) == 1

    assert box.rows(INCIDENTS) == [("coverage_drift", None, day(16), None)]
    assert box.rows("select distinct device from monitors where device is not null") == [("(other)",)]
    assert box.row(f"select count(*), sum(cases) from daily_devices where day = '{day(5)}'") == (devices_a_day, cases)
    assert box.value("select count(distinct device) from cases") == 18 * cases + 1
    assert box.rows("select device from confident_mistakes") == [("serial-1",)]


def test_the_risk_windows_pool_serial_numbers_before_they_take_memory(box, monkeypatch):
    rows, add_judged = [], tables.add_judged

    def counting(db, *more):
        rows.extend(db.execute("select device, count(*), max(accepted) from risk_windows group by 1").fetchall())
        add_judged(db, *more)

    monkeypatch.setattr(tables, "add_judged", counting)
    box.adopt()
    box.write("scores/a.csv", [case(n, day(n // 200), device=f"sn-{n}", label="readable") for n in range(600)])
    box.run("--as-of", day(3))
    assert rows == [("(other)", 3, 600)]


@pytest.mark.slow
def test_the_pool_can_have_an_incident_and_a_large_device_beside_it_is_still_judged(box):
    def story(index):
        return {"scanner": (0.3, 0.4 if index == 16 else 0.85), "tablet": (0.06 * (index >= 17), 0.9)}

    box.adopt()
    put(box, "scores/log", with_serial_numbers(log(range(18), story=story), of=["scanner"]))
    box.run("--as-of", day(18))
    assert box.rows(INCIDENTS) == [
        ("coverage_drift", "(other)", day(16), day(17)),
        ("new_device", "tablet", day(17), None),
    ]
    query = box.value("select query from alerts where device = '(other)'")
    referred = f"from cases where day = '{day(16)}' and decision = 'review' and device like '16-%'"
    assert box.value(f"select count(*) from ({query})") == box.value(f"select count(*) {referred}") > 0


@pytest.mark.slow
def test_devices_that_leave_the_pool_raise_nothing_and_change_no_earlier_day(box):
    """150 kiosks grow from 2 cases a day to 20. The phones, which have serial numbers, have a lower coverage."""

    def nights(days, phones, kiosks):
        devices = {"phone": (phones, 0.6), "scanner": (0, 0), "kiosk": (0, 0)}
        devices |= {f"kiosk-{number}": (kiosks, 0.6 if kiosks < 10 else 0.62) for number in range(150)}
        put(box, f"scores/{days[0]}", with_serial_numbers(log(days, phones + 150 * kiosks, lambda index: devices)))
        return box.command("run", "--as-of", day(days[-1] + 1)).stdout

    box.adopt()
    assert HINT in nights(range(16), phones=700, kiosks=2)
    earlier = f"from monitors where day < '{day(16)}' order by all"
    before = box.rows(earlier)
    assert HINT not in nights(range(16, 22), phones=100, kiosks=20)
    assert box.rows(earlier) == before
    assert box.rows(INCIDENTS) == [("volume", None, day(16), None)]
    assert box.value(f"select count(distinct device) from monitors where day = '{day(21)}'") == 151
