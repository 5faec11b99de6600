"""A project with days of scored traffic whose true classes are known, and a desk that answers it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sandbox import CLASSES, WEEKDAY_SHIFT
from scored_logs import MONDAY, day, put

SETTINGS = f"[desk]\nexpire_days = 400\ncases_per_reviewer_hour = 100\nsecond_review_rate = 0\n{WEEKDAY_SHIFT}"
AUDITS = "rate = 0.25\nmin_per_device_day = 0"
# A device's cases on one day: (confidence, cases, errors). At 0.9, coverage is 80% and risk 0.25%; at 0.6, risk is 8%.
SOUND = [(0.99, 300, 0), (0.9, 100, 1), (0.6, 100, 39)]
CONFIDENTLY_WRONG = [(0.99, 300, 60), (0.9, 100, 20), (0.6, 100, 39)]


def traffic(days, **devices):
    """Every case is predicted `readable`, and the wrong ones are `blurred`."""
    rows = [
        (f"{device}/{index}/{confidence}/{number}", MONDAY + index, device, confidence, CLASSES[number < errors])
        for index in days
        for device, blocks in devices.items()
        for confidence, cases, errors in blocks
        for number in range(cases)
    ]
    ids, received, device, confidence, truth = zip(*rows, strict=True)
    columns = {"case_id": ids, "received_at": np.array(received, "datetime64[s]"), "device": device}
    return pa.table(columns | {"predicted_class": ["readable"] * len(ids), "confidence": confidence, "truth": truth})


def decide(box, cases, name="log"):
    put(box, f"scores/{name}", cases.drop_columns("truth"))
    box.run("--as-of", day(60))


def answer(box, cases, where="true", name="answers"):
    """Two reviewers give the true class of each of the desk's cases that meets the condition."""
    query = f"select case_id from cases where (arrived_at is not null or holds is not null) and {where}"
    asked = [case_id for (case_id,) in box.rows(query)]
    chosen = cases.filter(pc.field("case_id").isin(asked))
    finished = pc.add(chosen["received_at"], pa.scalar(3600, pa.duration("s")))
    answers = pa.table({"case_id": chosen["case_id"], "label": chosen["truth"], "finished_at": finished})
    both = [answers.append_column("reviewer", pa.repeat(reviewer, len(answers))) for reviewer in ("one", "two")]
    put(box, f"reviews/{name}", pa.concat_tables(both))
    box.run("--as-of", day(60))


def in_production(box, cases, threshold=0.95, where="true"):
    box.configure(SETTINGS, audit=AUDITS).adopt(threshold)
    decide(box, cases)
    answer(box, cases, where)
    return box


def from_production(box, *options, exits=0):
    return box.json("release", "build", "--from-production", *options, exits=exits)
