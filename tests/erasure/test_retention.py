"""`retention_days`: each run erases the cases of older days."""

from dataclasses import replace
from datetime import datetime

import pyarrow as pa
import pytest
from markers import MARK, figures, holding
from sandbox import case, outcome, review

from reviewdesk import sql
from reviewdesk.database import scratch
from reviewdesk.erasure.cutoff import retention_cutoff
from reviewdesk.erasure.stored_rows import StoredRows
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.runs import Run
from reviewdesk.project import Project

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


@pytest.mark.slow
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
        assert holding(box.root, *(f"{MARK}{old}-1" for old in range(day - 1)), f"{MARK}-none") == []
    tables = box.tables()
    box.run("--as-of", "2026-03-08", "--rebuild")
    assert box.tables() == tables


@pytest.mark.parametrize(
    ("starts", "newest_case", "as_of", "first_kept"),
    [
        (["2026-03-01", "2026-03-05"], "2026-01-01", None, "2026-02-23"),
        (["2026-03-01", "2026-03-05"], "2026-01-01", "2026-03-06", "2026-02-23"),
        (["2026-03-01", "2026-03-05"], "2026-01-01", "2026-03-03", "2026-02-21"),
        # A clock that is ten years fast, for one run and for three.
        (["2026-03-01", "2036-03-02"], "2026-02-28", None, "2026-02-19"),
        (["2026-03-01", "2036-03-02", "2036-03-03", "2036-03-04"], "2026-02-28", None, "2026-02-21"),
        (["2026-03-01", "2036-03-02", "2026-03-03"], "2026-02-28", None, "2026-02-21"),
        # The job was off for three months, and the cases show it.
        (["2026-03-01", "2026-06-01"], "2026-05-31", None, "2026-05-22"),
    ],
)
def test_retention_goes_by_the_clock_only_as_far_as_earlier_runs_or_new_cases_confirm(
    box, starts, newest_case, as_of, first_kept
):
    runs = [Run(number, f"{day}T12:00+00:00", day, "UTC") for number, day in enumerate(starts, 1)]
    lake = Lake(box.root / "lake")
    for run in runs[:-1]:
        lake.append("runs", vars(run))
    cases = pa.table({"received_at": [datetime.fromisoformat(f"{newest_case}T12:00+00:00")]})
    lake.write("decisions", "a", cases.schema, [cases])
    lake.append("batches", vars(Batch("a", 1, "scores", "a.csv", "", 1, 0, 0, 0, [], [], 0, [], run=len(runs))))
    with scratch(box.root / "work") as db:
        stored, run = StoredRows(db, Project(box.root)), replace(runs[-1], as_of=as_of or starts[-1])
        assert str(retention_cutoff(stored, run, 10).date()) == first_kept
        assert retention_cutoff(stored, run, 10**9).year == 1970


@pytest.mark.slow
def test_a_failed_check_leaves_the_last_good_warehouse_and_the_next_run_clears_it(box, monkeypatch):
    box.configure(f"retention_days = 2\n{SETTINGS}").adopt()
    for day in (2, 3):
        night(box, day)
    before, text = box.tables(), sql.text
    with monkeypatch.context() as patch:
        patch.setattr(sql, "text", lambda name: text(name).replace("accepted / nullif(cases, 0) as", "100.0 as"))
        box.run("--as-of", "2026-03-05", exits=1)
        assert "shows the expired cases until" in box.command("query", "from cases").stderr
    box.command("hold", "add", "--device", "unknown", "--recall-since", "2026-03-01")
    assert box.tables() == before
    box.run("--as-of", "2026-03-05")
    assert (holding(box.root), box.value("select count(*) from cases")) == ([], 4)
