from dataclasses import replace
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np

bench = SimpleNamespace(**run_path(str(Path(__file__).parents[2] / "benchmarks/fleets.py")))


def test_a_three_week_hold_with_late_complaints_opens_no_incident_on_its_device():
    history, sums = bench.generate(bench.Fleet(), days=70, projects=30, seed=0)
    held = np.zeros(history.cases.shape)
    held[35:56, :, 0] = 1
    late = np.zeros(held.shape)
    late[35:56, :, 0] = 3  # about cases that were accepted before the hold
    counts = {name: getattr(history, name) * (1 - held) for name in ("accepted", "checks", "errors")}
    complaints = history.complaints * (1 - held) + late
    with_hold = replace(history, **counts, complaints=complaints, withheld=history.accepted * held)
    before, after = bench.open_incidents(history, sums), bench.open_incidents(with_hold, sums)
    assert np.array_equal(after["coverage_drift"], before["coverage_drift"])
    assert (after["confident_errors"] & ~before["confident_errors"])[35:, :, 1].any(axis=0).sum() <= 1
