"""Resuming from a checkpoint gives exactly what judging every day gives."""

from dataclasses import replace
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest

from reviewdesk.alerts.checkpoint import Checkpoint
from reviewdesk.alerts.judging import judge
from reviewdesk.alerts.risk import RATES, SUMS, WINDOWS, Samples

bench = run_path(str(Path(__file__).parents[2] / "benchmarks/fleets.py"))
COUNTS = bench["COUNTS"]


@pytest.fixture(scope="module")
def history():
    """Across the checkpoints of days 32 and 48: a fall, a silent device, an outage, a promotion and its rollback."""
    history, _ = bench["one_project"](*bench["generate"](bench["Fleet"](), 70, 1, 0, "device", start=25))
    for name in COUNTS:
        getattr(history, name)[29:36, 1] = getattr(history, name)[46:50] = 0
    releases = ["first"] * 27 + ["second"] * 25 + ["first"] * 18
    return replace(history, releases=releases, accepted_changes={40: [("coverage_drift", "device-4")]})


def first(history, days):
    parts = {name: getattr(history, name)[:days] for name in (*COUNTS, "days", "releases")}
    return replace(history, **parts)


def results(history, checkpoint):
    samples = Samples(np.zeros((len(SUMS), len(WINDOWS), *history.cases.shape)), np.zeros(len(RATES)))
    judged = judge(history, samples, 0.02, checkpoint)
    return [judged.mix, judged.volume, judged.rates[1:]]


def test_each_night_resumes_and_equals_judging_every_day(history, tmp_path):
    saved, starts = None, []
    for days in (40, 46, 47, 61, 62, 70):
        night = first(history, days)
        checkpoint = Checkpoint(night, saved)
        np.testing.assert_equal(results(night, checkpoint), results(night, None))
        checkpoint.save(saved := tmp_path / f"{days}.npz")
        starts.append(checkpoint.start)
    assert starts == [0, 16, 32, 32, 32, 48]


def test_a_checkpoint_is_not_used_after_a_change_to_an_earlier_day(history, tmp_path):
    results(history, checkpoint := Checkpoint(history))
    checkpoint.save(path := tmp_path / "saved.npz")

    def late_case(day):
        return {"cases": history.cases + (np.arange(70) == day)[:, None]}

    earlier = [late_case(47), {"holidays": {history.days[3]}}, {"accepted_changes": {}}, {"releases": ["first"] * 70}]
    later = [late_case(48), {"holidays": {history.days[60]}}]
    assert [Checkpoint(replace(history, **change), path).start for change in earlier + later] == [0] * 4 + [48] * 2
    assert Checkpoint(history, path, salt="another target").start == 0
    path.write_bytes(path.read_bytes()[:1000])
    assert Checkpoint(history, path).start == 0
