"""A build respects the precision and the meaning of its labelled scores."""

import math
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from labelled_cases import NO_CHECKS, POPULATIONS, block, build, labelled
from sandbox import CLASSES, WEEKDAY_SHIFT, case

import reviewdesk
from reviewdesk.inbox.parse import score_checks
from reviewdesk.scoring.policy import log_odds
from reviewdesk.stats.calibration import fit_rounded_temperature, fit_temperature
from reviewdesk.stats.rounding import zero_logit

SCORES = Path(os.environ.get("REVIEWDESK_SHARED", "../shared")) / "data/scores"


def gap(size):
    return {"logits": [size, 0, -1000]}


def test_log_odds_rank_confidences_that_round_to_one():
    assert log_odds(np.array([[0, math.log(6), 0], [900, 0, -900], [0, 0, 80]])) == pytest.approx(
        [math.log(3), 900, 80 - math.log(2)]
    )


@pytest.mark.slow
def test_a_cut_between_saturated_confidences_holds_from_the_build_to_the_run_and_the_replay(box):
    rows = block(30, None, populations=["calibration"], **gap(70)) + block(
        30, None, populations=["calibration"], **gap(45)
    )
    rows += block(400, None, populations=POPULATIONS[1:], **gap(70))
    rows += block(400, None, wrong=30, populations=POPULATIONS[1:], **gap(45))
    labelled(box, rows).adopt()
    box.write("scores/before.csv", [case(n, device="phone", **gap(45 if n % 4 else 70)) for n in range(40)])
    box.run()

    result = build(box, cases_per_day=None)
    assert (result["test"]["coverage"], result["test"]["risk"], result["min_log_odds"]) == (0.5, 0, 70)
    assert result["selection"]["per_day"]["accepted"] == 10
    assert max(point["cutoff"] for point in result["selection"]["curve"]) == result["threshold"] == pytest.approx(1)
    assert box.json("release", "replay", result["release"])["newly_referred"] == 30

    box.command("release", "promote", result["release"])
    box.write("scores/after.csv", [case(f"gap {size}", **gap(size)) for size in (10, 45, 69.9, 70, 800)])
    box.write("scores/confidence.csv", [case("no logits", confidence=1)])
    assert "no logits" in box.run(exits=3)["refused"][0]["message"]
    accepted = "select case_id from cases where case_id like 'gap%' and decision = 'accept' order by 1"
    assert box.rows(accepted) == [("gap 70",), ("gap 800",)]
    policy = reviewdesk.load_release(box.root / "releases" / result["release"]).policy
    assert policy.is_confident(np.array([[0, 69, -1000], [0, 71, -1000]])).tolist() == [False, True]


@pytest.mark.parametrize("name", ["cifar10_vgg16", "cifar10_wideresnet16_4", "imdb_binary"])
def test_real_probabilities_when_rounded_give_nearly_their_temperature_or_none(name):
    if not (path := SCORES / f"{name}.parquet").exists():
        pytest.skip("needs the public scores")
    table = pq.read_table(path)
    exact, labels = np.column_stack(table.drop_columns("label").columns).astype(float), table["label"].to_numpy()
    truth = fit_temperature(np.log(exact), labels).temperature
    for decimals in (6, 4, 3, 2, 1):
        rounded = exact.round(decimals)
        logits = np.log(rounded, out=np.full(rounded.shape, zero_logit(rounded)), where=rounded > 0)
        fit = fit_rounded_temperature(logits, labels, rounded == 0)
        assert fit.temperature == (1 if fit.too_rounded else pytest.approx(truth, rel=0.15))
        assert decimals < 6 or not fit.too_rounded


def test_a_build_on_coarsely_rounded_probabilities_fits_no_temperature_and_says_why(box):
    rows = block(400, None, wrong=1, probs=[1, 0, 0]) + block(100, None, wrong=50, probs=[0.65, 0.35, 0])
    result = build(labelled(box, rows))
    assert (result["temperature"], result["test"]["coverage"]) == (1, 0.8)
    assert any("No temperature was fitted" in note and "rounded to 0" in note for note in result["notes"])

    box.command("release", "promote", result["release"])
    box.write("scores/a.csv", [case(1, probs=[0, 1, 0]), case(2, probs=[0.99, 0.01, 0])])
    box.run()
    assert box.rows("select decision from cases order by case_id") == [("accept",), ("review",)]


def test_float32_scores_give_the_temperature_of_their_text_and_are_its_duplicates(box):
    rows = block(8, None, wrong=2, logits=[2.3, 0, -1000])
    box.configure(WEEKDAY_SHIFT, audit=NO_CHECKS)
    table = pa.Table.from_pylist(rows)
    singles = table.drop_columns("logits").append_column("logits", table["logits"].cast(pa.list_(pa.float32())))
    pq.write_table(singles, box.root / "singles.parquet")
    box.command("split", box.root / "singles.parquet")
    finer = [row | {"logits": [2.3004, 0, -1000]} for row in rows]
    assert box.json("split", box.write("../finer.csv", finer))["duplicates"] == 24
    assert build(box, exits=3)["temperature"] == pytest.approx(2.3 / math.log(3))


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        (lambda label: np.eye(3)[(label + 1) % 3] * 4, 'another order of classes, ["cut_off", "readable", "blurred"]'),
        (lambda label: np.eye(3)[label] * 0.85 + 0.05, "so they are probabilities"),
    ],
)
def test_mistaken_scores_are_refused_by_split_and_if_already_frozen_by_the_build(box, monkeypatch, scores, message):
    rows = [row | {"label": CLASSES[n % 3], "logits": scores(n % 3).tolist()} for n, row in enumerate(block(30, None))]
    assert message in box.command("split", box.write("../labelled.csv", rows), exits=3).stderr
    for check in ("check_logits", "check_class_order"):  # as format 1 froze them
        monkeypatch.setattr(score_checks, check, lambda *_, **__: None)
    labelled(box, rows)
    monkeypatch.undo()
    refusal = box.command("release", "build", "--cases-per-day", 10, exits=3).stderr
    assert message in refusal
    assert "split --replace" in refusal
