"""`retention_days`: each run erases the cases of older days."""

from datetime import UTC, date, datetime

import pytest
from markers import MARK, figures, holding
from sandbox import Sandbox, case, outcome, review

from reviewdesk.erasure.retention import first_kept_day
from reviewdesk.lake import Lake
from reviewdesk.lake.runs import Run

SETTINGS = 'timezone = "Asia/Tokyo"\nslices = ["customer"]\n'


def night(box, day):
    """The marked cases are those of 1 and 2 March, up to the last local minute."""
    name = f"{MARK}-{day}" if day <= 2 else f"kept-{day}"
    who = {"customer": name, "image": f"{name}.png", "receipt_id": f"{name}-receipt"}
    rows = [
        case(f"{name}-{n}", f"2026-03-0{day} {time}", 0.5 + 0.45 * n, **who)
        for n, time in enumerate(["00:00", "23:59"])
    ]
    box.write(f"scores/{day}.csv", [*rows, case(f"{name}-bad", "never", **who)])
    box.write(f"reviews/{day}.csv", [review(f"{name}-0", finished_at=f"2026-03-0{day + 1} 10:00")])
    box.write(f"outcomes/{day}.csv", [outcome(f"{name}-stray", observed_at=f"2026-03-0{day} 10:00", result=name)])
    return box.run("--as-of", f"2026-03-0{day + 1}")


def test_a_run_erases_the_days_that_have_expired_and_rebuilds_only_those(box, tmp_path):
    box.configure(SETTINGS).adopt()
    box.write("scores/typo.csv", [case("kept-3-0", "2016-03-03 00:00")])
    night(box, 1)
    box.retract("scores/typo.csv")
    for day in (2, 3):
        night(box, day)
    control = box.copy(tmp_path / "control")
    night(control, 4)

    box.configure(f"retention_days = 2\n{SETTINGS}")
    assert night(box, 4)["days_rebuilt"] == 3
    assert holding(box.root) == []
    kept = box.rows("select case_id from cases where case_id not like 'erased-%' order by 1")
    assert kept == [(f"kept-{day}-{n}",) for day in (3, 4) for n in (0, 1)]
    assert box.value("select count(*) from unmatched_labels where case_id like 'kept%'") == 2
    timeless = ("decided_at", "stored_at", "restated_at")
    assert figures(box, timeless) == figures(control, timeless)
    assert box.run("--as-of", "2026-03-05")["status"] == "unchanged"
    (record,) = Lake(box.root / "lake").records("erasures")
    assert (record["reason"], record["cases"], record["before"]) == ("retention", 6, "2026-03-02T15:00:00+00:00")


@pytest.mark.slow
def test_a_growing_log_loses_a_day_each_night_and_keeps_its_counts(box):
    box.configure("retention_days = 2").adopt()
    text = "case_id,received_at,predicted_class,confidence\n"
    for day in range(1, 8):
        text += "".join(f"{MARK}{day}-{n},2026-03-0{day} 10:00,readable,0.95\n" for n in range(3))
        box.write("scores/log.csv", text + f"{MARK}{day + 1}-0,2026-03")  # read in the middle of a row
        box.run("--as-of", f"2026-03-0{day + 1}")
        assert box.rows("select cases from daily_coverage") == [(3,)] * day
        assert holding(box.root, *(f"{MARK}{old}-1" for old in range(day - 1)), "none yet") == []
    tables = box.tables()
    box.run("--as-of", "2026-03-08", "--rebuild")
    assert box.tables() == tables


def test_a_clock_that_jumps_ahead_does_not_erase_years(tmp_path):
    lake = Lake(Sandbox(tmp_path).root / "lake")
    started = datetime(2026, 3, 1, tzinfo=UTC).isoformat()
    lake.append("runs", vars(Run(1, started, started, "UTC")))
    assert first_kept_day(lake, Run(2, "", "2026-03-12", "UTC"), 10) == date(2026, 3, 2)
    assert first_kept_day(lake, Run(2, "", "2036-03-12", "UTC"), 10) == date(2026, 3, 22)
    assert first_kept_day(lake, Run(2, "", "2026-03-12", "UTC"), 10**9) == date(1970, 1, 1)
