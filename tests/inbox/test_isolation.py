"""One row, file or folder never stops another, nor a later night."""

import errno
import json
import os
import random
import sys
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import duckdb
import pytest
from models import export
from PIL import Image
from sandbox import CLASSES, WEEKDAY_SHIFT, case, outcome, review

from reviewdesk.inbox import pipeline
from reviewdesk.lake import Lake, batches
from reviewdesk.lake.batches import read_batches

STATUSES = "select file[7:], status from batches order by file"

NOW = datetime.now(UTC)
TEXTS = ["(none)", "(logged)", "(other)", "x" * 20_000, "\0", "a\nb", "\U0001f9fe\u202eİ", "'\"%_*\\{0}", "-0", "\t"]
TIMES = ["1970-01-02 00:00:01Z", "1999-12-31 23:59:59.999999", "2026-03-29 02:30", "2025-10-26 02:30", "9999-12-31"]
TIMES += ["2026-03-02 10:00+23:59", "2026-03-02 24:00:00", "2026-03-02 09:00:00.000001", "1e8", "1e19"]
TIMES += [NOW + timedelta(hours=23), NOW + timedelta(days=3_600)]
NUMBERS = ["0", "-0.0", "1", "1.001", "5e-324", "1e-200", "1e-6", "1e6", "1e154", "1.7e308", "-1.7e308", "inf", "nan"]
LABELS, FLAGS = ["cut_off", "blurred", ""], ["yes", "no", ""]
CASE = dict.fromkeys(["case_id", "receipt_id", "device", "country", "image"], TEXTS)
CASE |= {"received_at": TIMES, "urgent": FLAGS, "label": LABELS}
SCORES = CASE | {"model_revision": TEXTS, "decision": ["accept", "review"]}
LOGITS, PROBABILITIES = ([f"{form}_{name}" for name in CLASSES] for form in ("logit", "prob"))
PHOTO = {"received_at": "2026-03-02 10:00", "image": "white.png"}
SHIFT = {"starts_at": "2026-03-02 09:00", "ends_at": "2026-03-02 17:00", "reviewers": 2}

# For each file: a good row, and the extreme values of each of its columns.
FILES = {
    "receipts/photos": (PHOTO, CASE),
    "scores/confidences": (case(0), SCORES | {"confidence": NUMBERS, "predicted_class": LABELS}),
    "scores/logged": (case(0, decision="accept"), {"confidence": NUMBERS}),
    "scores/logits": (PHOTO | dict(zip(LOGITS, (5, 0, 0), strict=True)), SCORES | dict.fromkeys(LOGITS, NUMBERS)),
    "scores/shares": (PHOTO | dict(zip(PROBABILITIES, (1, 0, 0), strict=True)), dict.fromkeys(PROBABILITIES, NUMBERS)),
    "reviews/desk": (
        review(0, started_at="2026-03-03 09:59"),
        {"case_id": TEXTS, "reviewer": TEXTS, "label": LABELS, "prediction_shown": FLAGS}
        | dict.fromkeys(["started_at", "finished_at"], TIMES),
    ),
    "outcomes/audit": (
        outcome(0, source="audit", audit_probability=0.1),
        {"case_id": TEXTS, "observed_at": TIMES, "label": LABELS, "result": TEXTS, "audit_probability": NUMBERS}
        | {"source": [*TEXTS, "adjudication", "complaint"]},
    ),
    "roster/shifts": (
        SHIFT,
        {"starts_at": TIMES, "ends_at": TIMES, "reviewers": NUMBERS, "cases_per_reviewer_hour": NUMBERS},
    ),
}


def extreme_rows(generator, good, extremes, ids):
    """Each extreme value once alone, some together, and as many good rows."""
    changes = [{column: value} for column, values in extremes.items() for value in values]
    changes += [generator.choice(changes) | generator.choice(changes) | generator.choice(changes) for _ in range(40)]
    numeric = [column for column, values in extremes.items() if values is NUMBERS]
    changes += [dict.fromkeys(numeric, value) for value in NUMBERS]
    changes += [{}] * len(changes)
    generator.shuffle(changes)
    return [good | {"case_id": next(ids)} | change for change in changes]


@pytest.mark.parametrize(("seed", "shifts", "audit_rate"), [(0, WEEKDAY_SHIFT, 0.3), (1, "", 0)], ids=["desk", "none"])
@pytest.mark.slow
def test_every_run_publishes_whatever_extreme_values_its_files_hold(box, tmp_path, seed, shifts, audit_rate):
    generator, new_ids = random.Random(seed), count()
    known_ids = (generator.randrange(600) for _ in count())
    box.configure(f'timezone = "Europe/Paris"\nslices = ["country"]\n{shifts}', audit=f"rate = {audit_rate}")
    box.adopt(0.9, "--model", export(tmp_path / "model.pt2"), "--temperature", generator.choice([0.5, 2]))
    Image.new("L", (30, 50), 255).save(box.root / "inbox/receipts/white.png")
    for night, options in enumerate([("--as-of", "2026-03-04"), ()]):
        for name, (good, extremes) in FILES.items():
            ids = new_ids if night == 0 and "received_at" in good else known_ids  # the second night repeats cases
            box.write(f"{name}-{night}.csv", extreme_rows(generator, good, extremes, ids))
        assert box.run(*options)["status"] == "published"
    assert box.value("select count(*) from batches where stored > 0 and file like '%-0.csv'") == len(FILES)
    assert box.value("select count(*) from cases where own_audit_probability is not null") > 20


def test_a_run_publishes_selection_scores_of_any_size(box):
    box.adopt(0, "--selection-score")
    scores = [*NUMBERS, "-5e-324", sys.float_info.max, -sys.float_info.max] * 2
    box.write("scores/a.csv", [case(n, confidence=score, label=CLASSES[n % 2]) for n, score in enumerate(scores)])
    assert box.run()["batches"][0]["stored"] == len(scores)


def test_an_audit_of_a_logged_acceptance_with_no_prediction_is_neither_right_nor_wrong(box):
    box.write("scores/a.csv", [case(n, confidence=0.9 if n else "", decision="accept") for n in range(9)])
    labels = ["readable", "readable", "blurred"]
    box.write("outcomes/a.csv", [outcome(n, label, "audit", audit_probability=0.5) for n, label in enumerate(labels)])
    box.run()
    assert box.risk("labelled, sampled, risk") == (2, 2, 0.5)


def test_a_parquet_date_past_the_last_timestamp_is_a_bad_row(box):
    box.adopt()
    rows = "select 1 as case_id, unnest(['5877641-01-01', '2026-03-02']::date[]) as received_at, [1, 0, 0] as logits"
    duckdb.sql(rows).write_parquet(str(box.root / "inbox/scores/a.parquet"))
    assert [(batch["stored"], batch["quarantined"]) for batch in box.run()["batches"]] == [(1, 1)]


@pytest.mark.slow
def test_a_tiny_audit_probability_is_quarantined_even_if_the_lake_already_holds_it(box, monkeypatch):
    box.adopt()
    box.write("scores/a.csv", [case(1), case(2), case(3)])
    box.write("outcomes/a.csv", [outcome(1, "blurred", "audit", audit_probability=1e-200)])
    with monkeypatch.context() as patch:  # as format version 1 stored it
        patch.setattr("reviewdesk.inbox.parse.parser.Parser.reject_if", lambda *_: None)
        box.run()
    assert [batch.bad_rows for batch in read_batches(Lake(box.root / "lake"))] == [0, 0]
    assert box.value("select count(true_class) from cases") == 0

    chances = {1: 0.5, 2: 1e-200, 3: 1e-6}
    box.write("outcomes/b.csv", [outcome(n, source="audit", audit_probability=chances[n]) for n in chances])
    box.run()
    assert box.rows("select file[16:], line, reason from quarantine order by all") == [
        ("a.csv", 2, "invalid_audit_probability"),
        ("b.csv", 3, "invalid_audit_probability"),
    ]
    assert box.rows("select stored, quarantined from batches where kind = 'outcomes' order by file") == [(0, 1), (2, 1)]
    assert box.rows("select true_class from cases order by case_id") == [("readable",), (None,), ("readable",)]


def test_a_folder_or_link_that_cannot_be_followed_is_refused_alone(box, monkeypatch):
    box.configure('[inputs.roster]\npath = "mount/roster"').adopt()
    folder = box.write("scores/a.csv", [case(1)]).parent
    box.write("reviews/a.csv", [review(1)])
    for name, target in {"latest": ".", "up": "..", "gone.csv": "nowhere", "self.csv": "self.csv"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe.csv")
    (folder / "lost+found").mkdir()

    def scandir(path, scandir=os.scandir):  # permissions do not hold for root
        if isinstance(path, Path) and path.name == "lost+found":
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    refused = {each["file"].removeprefix("inbox/scores/"): each["message"] for each in box.run(exits=3)["refused"]}
    assert set(refused) == {"latest", "up", "gone.csv", "self.csv", "pipe.csv", "lost+found", "mount/roster"}
    assert "cannot be listed (Permission denied)" in refused["lost+found"]
    assert box.rows("select case_id, true_class from cases") == [("1", "readable")]


@pytest.mark.parametrize("error", [KeyError("secret"), duckdb.FatalException('in "secret"')])
@pytest.mark.slow
def test_an_unexpected_exception_refuses_only_its_file(box, monkeypatch, error):
    box.adopt()
    for name in "abc":
        box.write(f"scores/{name}.csv", [case(name)])

    def cut_short(path, *_):
        if path.name == "b.csv":
            raise error
        return []

    monkeypatch.setattr(pipeline, "cut_short", cut_short)
    (refusal,) = box.run(exits=3)["refused"]
    assert type(error).__name__ in refusal["message"]
    assert "secret" not in refusal["message"]
    assert box.rows(STATUSES) == [("scores/a.csv", "stored"), ("scores/b.csv", "refused"), ("scores/c.csv", "stored")]


@pytest.mark.slow
def test_a_clock_that_is_a_year_fast_for_one_run_loses_no_audit_and_no_later_decision(box, monkeypatch):
    class Fast(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(days=365)

    box.configure(audit="rate = 1").adopt()
    box.write("scores/b.csv", [case("b", NOW - timedelta(hours=1))])
    with monkeypatch.context() as patch:
        for module in (batches.__name__, pipeline.__name__, "reviewdesk.runs.record"):
            patch.setattr(f"{module}.datetime", Fast)
        box.run()
    seen = box.value("select max(decided_at) from cases")
    assert seen > NOW + timedelta(days=364)

    box.write("scores/a.csv", [case("a", NOW), case("old", NOW - timedelta(days=15))])
    box.run()
    assert box.rows(f"select case_id from cases where decided_at > '{seen}' order by 1") == [("a",), ("old",)]
    assert box.rows("select case_id from cases where audited order by 1") == [("a",), ("b",)]
    assert box.rows("select file[14:], run from batches order by stored_at") == [("b.csv", 1), ("a.csv", 2)]


def test_serial_numbers_as_devices_load_and_keep_the_ledger_small_and_the_audit_budget(box):
    box.configure(audit="rate = 0.02").adopt()
    box.write("scores/a.csv", [case(n, device=f"sn-{n}") for n in range(10_001)])
    box.write("scores/b.csv", [case(f"b{n}", device="kiosk") for n in range(10)])
    box.run("--as-of", "2026-03-03")
    assert box.row("select count(*), sum(audit_probability) from cases") == (10_011, pytest.approx(0.04 * 10_011))
    assert len(json.dumps(Lake(box.root / "lake").records("batches"))) < 10_000
