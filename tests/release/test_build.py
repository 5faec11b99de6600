import json
import math
import re
import shutil

import pyarrow.parquet as pq
import pytest
from labelled_cases import NO_CHECKS, POPULATIONS, block, build, labelled, sound
from sandbox import WEEKDAY_SHIFT, case
from scipy.stats import beta

import reviewdesk
from reviewdesk.lake import Lake


def looks(box):
    return len(Lake(box.root / "lake").records("test_looks"))


def conflict(box, kind, *options, **volume):
    """A conflict makes no release, leaves the active one, and writes its report."""
    active, before = box.adopt(), looks(box)
    folders = sorted((box.root / "releases").iterdir())
    result = build(box, *options, exits=3, **volume)
    assert [result[key] for key in ("status", "release", "threshold")] == ["conflict", None, None]
    assert (result["conflict"]["kind"], sorted((box.root / "releases").iterdir())) == (kind, folders)
    assert [row["release"] for row in box.json("release", "list") if row["active"]] == [active]
    assert (result["test"] is not None, looks(box) - before) == (kind == "test", kind == "test")
    assert "No release: a conflict" in (box.root / result["report"]).read_text()
    return result["conflict"]


def logits(*values):
    return dict(zip(("logit_readable", "logit_blurred", "logit_cut_off"), values, strict=True))


def test_a_release_has_the_lowest_certified_cutoff_and_is_tested_on_other_receipts(box):
    test = block(300, 0.99, wrong=3, populations=["test"]) + block(200, 0.6, wrong=9, populations=["test"])
    result = build(labelled(box, sound(populations=POPULATIONS[:2]) + test))
    assert [result[key] for key in ("status", "certified", "threshold", "conflict")] == ["ready", True, 0.99, None]
    assert (result["selection"]["coverage"], result["selection"]["guarantee"]) == (0.8, "exact")
    assert result["selection"]["at_most"] == pytest.approx(1 - 0.05 ** (1 / 400))
    test = result["test"]
    assert [test[key] for key in ("coverage", "risk", "reviews_per_100")] == pytest.approx([0.6, 0.01, 40])
    assert [test["risk_low"], test["risk_high"]] == pytest.approx([beta.ppf(0.025, 3, 298), beta.ppf(0.975, 4, 297)])
    assert (
        test["class_recall"]
        == test["devices"]["phone"]["class_recall"]
        == {"readable": 1, "blurred": 0, "cut_off": None}
    )
    assert [test["per_day"][key] for key in ("accepted", "referred", "errors")] == pytest.approx([720, 480, 7.2])
    assert test["desk"]["reviewer_hours"] == pytest.approx(480 * 7 / 30)
    notes = " ".join(result["notes"])
    assert "no case of cut_off" in notes
    assert "would lack 32.0 reviewer hours" in notes

    stored = json.loads((box.root / "releases" / result["release"] / "release.json").read_text())
    assert (stored["evidence"]["test"], stored["limits"]["max_risk"]) == (test, 0.02)
    assert box.json("status")["active_release"] is None


@pytest.mark.slow
def test_the_temperature_comes_from_the_calibration_population_alone_and_nonfinite_logits_are_referred(box):
    rows = block(4, None, wrong=1, populations=["calibration"], **logits(2, 0, -1000))
    for values, cases in (((9, 0, 0), 300), ((0, 0, "nan"), 60), (("inf", 0, 0), 40)):
        rows += block(cases, None, populations=POPULATIONS[1:], **logits(*values))
    result = build(labelled(box, rows))
    assert result["temperature"] == pytest.approx(1.820478)
    assert result["threshold"] == pytest.approx(1 / (1 + 2 * math.exp(-9 / 1.820478)))
    assert result["test"]["coverage"] == 0.75
    assert any("100 of the test population's 400" in note for note in result["notes"])
    phone = result["calibration"]["devices"]["phone"]["after"]
    assert (phone["thin"], phone["log_loss"]) == (True, pytest.approx(-0.75 * math.log(0.75) - 0.25 * math.log(0.25)))

    # The threshold is on the scale after temperature, so it would let through too many confidences from before it.
    box.adopt()
    box.write("scores/before.csv", [case("before")])
    box.run()
    assert "another scale" in box.command("release", "replay", result["release"], exits=3).stderr
    box.command("release", "promote", result["release"])
    box.write("scores/confidence.csv", [case("unscaled", confidence=0.999)])
    box.write("scores/logits.csv", [case("scaled", **logits(9, 0, 0))])
    assert "temperature of 1.82" in box.command("run", exits=3).output
    assert box.rows("select case_id from cases order by 1") == [("before",), ("scaled",)]


def test_each_look_at_the_test_is_counted_and_new_cases_do_not_reset_the_count(box):
    assert build(labelled(box, sound()))["test"]["looks"] == 1
    test = build(labelled(box, block(7, 0.99, populations=["test"])))["test"]
    assert (test["looks"], test["unseen_cases"]) == (2, 7)
    assert "has now been used 3 times" in box.command("release", "build", "--cases-per-day", 10).stdout


def test_a_model_that_misses_the_target_is_given_its_best_risk_and_its_mistakes(box):
    labelled(box, block(100, 0.999) + block(400, 0.99, wrong=20))
    found = conflict(box, "model_quality")
    assert (found["best_risk"], found["best_coverage"]) == (0.04, 1)
    assert found["provable_risk"] == pytest.approx(beta.ppf(0.95, 21, 480))
    assert "only up to 20.0% coverage" in found["message"]


def test_a_coverage_out_of_reach_is_named(box):
    labelled(box, sound(), '[policy]\nalways_review = ["phone"]')
    assert "100.0% is under always_review" in conflict(box, "model_quality")["message"]


def test_too_few_labels_are_counted_and_that_many_more_mend_it(box):
    labelled(box, block(100, 0.99))
    assert conflict(box, "labels")["by_device"] == {"phone": 49}  # 149 without an error certify 2%
    assert build(labelled(box, block(49, 0.99, populations=["threshold"])))["certified"]


def test_captures_of_one_receipt_are_not_evidence_five_times_over(box):
    labelled(box, [row | {"case_id": f"{row['case_id']}/{n}"} for row in block(100, 0.99) for n in range(5)])
    assert conflict(box, "labels")["receipts"] == 49


def test_empirical_takes_the_observed_risk_and_says_that_it_has_no_guarantee(box):
    labelled(box, block(40, 0.99) + block(10, 0.9, wrong=1) + block(5, 0.6, wrong=1))
    result = build(box, "--empirical")
    assert (result["threshold"], result["certified"]) == (0.9, False)  # 1 of 50 is the target exactly
    assert "no guarantee" in box.command("release", "show", result["release"]).stdout


def test_a_swamped_desk_is_told_its_missing_hours_and_they_mend_it(box):
    found = conflict(labelled(box, sound()), "capacity", cases_per_day=2400)
    assert found["missing_hours"] == sum(each["reviewer_hours"] for each in found["missing"]) == 480 * 7 / 30 - 80
    assert "Add 32 reviewer hours a week" in found["message"]
    box.configure(WEEKDAY_SHIFT.replace("reviewers = 2", "reviewers = 2.8"), audit=NO_CHECKS)
    assert build(box, cases_per_day=2400)["threshold"] == 0.99


def test_capacity_is_judged_hour_by_hour_and_audits_count(box):
    labelled(box, sound(), "[desk]\nmax_wait_hours = 24")
    found = conflict(box, "capacity", "--empirical", cases_per_day=120)
    assert "wait 64 hours" in found["message"]
    assert {"sat", "sun"} <= {stretch["day"] for stretch in found["missing"]}
    box.configure(WEEKDAY_SHIFT, audit="rate = 0.25\nconfirm = false")
    assert conflict(box, "capacity")["missing_hours"] == pytest.approx((240 + 240) * 7 / 30 - 80)


def test_a_failing_device_is_named_and_always_review_mends_it_end_to_end(box):
    rows = block(1900, 0.99) + block(100, 0.99, wrong=12, device="Fax")
    found = conflict(labelled(box, rows), "device")
    assert (found["devices"], found["remedy"]["coverage"]) == (["fax"], 0.95)
    assert found["remedy"]["desk"]["reviewer_hours"] == pytest.approx(60 * 7 / 30)
    assert 'always_review = ["fax"]' in found["message"]

    box.configure(f'[policy]\nalways_review = ["fax"]\n{WEEKDAY_SHIFT}', audit=NO_CHECKS)
    result = build(box)
    assert (result["test"]["coverage"], result["test"]["devices"]["fax"]["verdict"]) == (0.95, "always_review")
    box.configure("[policy]\nmax_risk = 0.5")  # the release keeps its own
    assert "keeps its own max_risk = 0.02" in box.command("release", "promote", result["release"]).stderr
    box.write("scores/a.csv", [case(1, confidence=1, device="FAX"), case(2, confidence=0.99, device="phone")])
    box.run()
    assert box.rows("select reason from cases order by case_id") == [("always_review",), ("confident",)]
    assert box.row("select max_risk, always_review, test_coverage from releases where active") == (0.02, "fax", 0.95)
    assert box.rows("select action, conflict from releases order by event") == [
        ("adopt", None),
        ("build", "device"),
        ("build", None),
        ("promote", None),
    ]


def test_a_stricter_cutoff_mends_a_device_only_where_its_observed_risk_meets_the_target(box):
    rows = block(1900, 0.99) + block(50, 0.99, device="fax") + block(50, 0.9, wrong=12, device="fax")
    assert build(labelled(box, rows))["threshold"] == 0.99


@pytest.mark.parametrize(("wrong", "status"), [(13, "ready"), (14, "conflict")])
def test_the_test_is_a_conflict_only_when_its_lower_bound_is_over_the_target(box, wrong, status):
    assert (beta.ppf(0.05, wrong, 401 - wrong) > 0.02) == (status == "conflict")
    labelled(box, sound(populations=POPULATIONS[:2]) + block(400, 0.99, wrong=wrong, populations=["test"]))
    if status == "conflict":
        assert "3.50% at 100.0% coverage" in conflict(box, "test")["message"]
    else:
        assert any("3.25% at 100.0% coverage, is over the target" in note for note in build(box)["notes"])


@pytest.mark.slow
def test_risk_is_for_the_device_mix_of_the_lakes_traffic(box):
    rows = block(3800, 0.99) + block(200, 0.99, wrong=8, device="kiosk")
    assert build(labelled(box, rows))["selection"]["risk"] == 0.002
    devices = ["phone"] * 4 + ["kiosk"] * 6
    box.write("scores/a.csv", [case(n, device=device, decision="accept") for n, device in enumerate(devices)])
    box.run()
    assert conflict(box, "model_quality", cases_per_day=None)["best_risk"] == pytest.approx(0.6 * 0.04)

    box.write("scores/b.csv", [case(f"b{n}", device="tablet", decision="accept") for n in range(10)])
    box.run()
    box.configure(f"[policy]\nmax_risk = 0.1\n{WEEKDAY_SHIFT}")
    found = conflict(box, "labels")
    assert "tablet (50.0%)" in found["message"]
    assert next(iter(found["by_device"])) == "tablet"


@pytest.mark.slow
def test_the_desk_is_judged_on_the_traffics_own_confidences_where_they_are_the_models(box):
    """A day's 900 phone cases are a third as sure as the labelled ones. The fax's 100 are of another revision."""
    labelled(box, sound() + sound(device="fax", model_revision="new"))
    rows = [case(n, confidence=0.6 if n % 3 else 0.99, device="phone", decision="review") for n in range(900)]
    rows += [case(f"f{n}", confidence=0.6, device="fax", decision="review", model_revision="old") for n in range(100)]
    box.write("scores/a.csv", rows)
    box.run("--as-of", "2026-03-03")

    result = build(box, exits=3, cases_per_day=None)
    assert result["conflict"]["missing_hours"] == math.ceil((600 + 20) * 7 / 30 - 80)
    assert [point["reviewer_hours"] for point in result["selection"]["curve"]] == pytest.approx([0, 620 * 7 / 30])
    assert result["traffic"]["coverage_from"] == "both"
    assert result["traffic"]["basis"] == {"stored": 900, "scored_again": 0, "estimated": 0, "labelled": 100}
    assert "Its coverage is 38.0%, and the labelled cases&#39; 80.0%" in (box.root / result["report"]).read_text()
    assert build(box, cases_per_day=500)["test"]["per_day"]["referred"] == pytest.approx(310)

    result = build(box, "--revision", "new", cases_per_day=None)  # which the phone's log does not name
    assert (result["traffic"]["coverage_from"], result["test"]["per_day"]["referred"]) == ("labels", pytest.approx(200))
    assert any("rests on the labelled cases' coverage" in note for note in result["notes"])
    assert result["production_check"] is None
    assert any("not checked against production" in note for note in result["notes"])


def test_with_no_roster_or_traffic_it_says_what_to_supply(box):
    assert "reviewdesk split" in box.command("release", "build", exits=2).stderr
    message = labelled(box, sound()).configure().command("release", "build", exits=2).stderr
    assert "[[desk.shifts]]" in message
    assert "--cases-per-day" in message
    for volume in ("0", "nan", "-3"):
        assert "--cases-per-day" in build(box, exits=2, cases_per_day=volume)["message"]


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (block(5, 0.9, populations=POPULATIONS[:2]), [], "The test population has no cases"),
        (block(5, 0.9), ["--model", "model.pt2"], "Leave out --model"),
        (block(5, 7.5), [], "add --selection-score"),
        (block(5, None, **logits(1, 0, 0)), ["--selection-score"], "Leave it out"),
        (block(5, 0.9, model_revision="a") + block(5, 0.9, model_revision="b"), [], "revisions a, b"),
        (block(5, 0.9, model_revision="a"), ["--revision", "b"], "revisions a,"),
        (block(5, "nan", populations=["calibration"]) + block(5, 0.9, populations=POPULATIONS[1:]), [], "None of the"),
    ],
)
def test_labelled_cases_that_cannot_serve_are_named(box, rows, options, words):
    assert words in build(labelled(box, rows), *options, exits=2)["message"]
    assert (looks(box), (box.root / "releases").exists()) == (0, False)


def test_scores_in_two_forms_or_for_other_classes_are_refused(box):
    labelled(labelled(box, block(5, 0.9)), block(5, None, **logits(1, 0, 0)))
    assert "in one form" in build(box, exits=2)["message"]
    box.configure(WEEKDAY_SHIFT, classes=["blurred", "readable", "cut_off"])
    assert "Put `classes` back" in build(box, exits=2)["message"]


def test_a_receipt_in_two_populations_is_refused(box):
    (path,) = (labelled(box, block(5, 0.9)).root / "lake/populations").iterdir()
    cases = pq.read_table(path)
    changed = cases.set_column(2, "receipt_id", [["r1"] * len(cases)])
    Lake(box.root / "lake").write("populations", path.stem, cases.schema, [changed])
    assert 'Receipt "r1" is in both' in build(box, exits=3)["message"]


def test_a_selection_score_and_its_revision_are_recorded(box):
    rows = block(400, -2.5, model_revision="b") + block(100, -9, wrong=50, model_revision="b")
    labelled(box, rows + block(50, -1, wrong=50, model_revision="a"))
    name = build(box, "--selection-score", "--revision", "b")["release"]
    release = reviewdesk.load_release(box.root / "releases" / name)
    assert (release.policy.threshold, release.policy.selection_score, release.model_revision) == (-2.5, True, "b")
    box.command("release", "verify", name)


def test_real_outputs_are_certified_below_their_best_possible_coverage(box, shared):
    table = pq.read_table(shared / "data/scores/cifar10_vgg16.parquet")
    ids = [[str(number) for number in range(len(table))]]
    table = table.append_column("case_id", ids).append_column("receipt_id", ids)
    pq.write_table(table.append_column("device", [["camera"] * len(table)]), box.root / "vgg.parquet")
    box.configure(WEEKDAY_SHIFT, classes=[str(number) for number in range(10)])
    box.command("split", box.root / "vgg.parquet")
    result = build(box)
    assert result["temperature"] == pytest.approx(1.6863, abs=0.1)
    assert 0.82 < result["test"]["coverage"] < 0.89  # 87.8% is the most that the whole file allows
    assert result["test"]["risk_low"] < 0.02


@pytest.mark.slow
def test_the_report_draws_its_charts_offline_keeps_names_as_text_and_can_be_written_again(box, browser):
    odd = "<img src=x>"
    rows = block(400, None, device=odd, **logits(9, 0, 0)) + block(50, None, wrong=25, **logits(1, 0, 0))
    result = build(labelled(box, rows))
    path = box.root / result["report"]
    before = re.sub(r"Written .*", "", path.read_text())
    shutil.rmtree(path.parent)
    assert box.json("release", "show", result["release"])["report"] == str(path)
    assert re.sub(r"Written .*", "", path.read_text()) == before

    seen = browser.open(path).unfold()
    assert (seen.errors, seen.outside, seen.scrolls_sideways) == ([], [], False)
    risk, load, *reliability = map(set, seen.charts)
    assert {"target", "chosen", "certified"} <= risk
    assert {"rostered", "chosen"} <= load
    assert [{"400", "50"} <= labels for labels in reliability] == [True, True]
    for words in (odd, "too thin to judge", "88.9%", result["mistakes"][0]["case_id"]):
        assert words in seen.text


def test_a_build_takes_one_models_scores_and_says_how_many_builds_that_model_has_had(box):
    rows = sound()
    labelled(box, rows)
    assert build(box)["builds"] == {"count": 1, "chance_over_target": pytest.approx(0.05)}
    result = build(labelled(box, block(20, 0.99)))
    assert result["builds"] == {"count": 2, "chance_over_target": pytest.approx(0.1)}
    page = (box.root / result["report"]).read_text()
    assert "This is build 2 of this model" in page
    assert "that chance is up to 10%" in page

    result = build(
        labelled(box, [row | {"confidence": row["confidence"] - 0.01, "model_revision": "b"} for row in rows])
    )
    assert (result["threshold"], result["populations"]["threshold"]["cases"]) == (0.98, 500)
    assert result["builds"]["count"] == 1


def test_each_device_gets_its_own_threshold_where_one_would_fail(box):
    """The phone's doubtful cases are more confident than the fax's sure ones."""
    phone = block(400, 0.99) + block(100, 0.9, wrong=50)
    result = build(labelled(box, phone + block(400, 0.8, device="fax") + block(100, 0.6, wrong=50, device="fax")))
    assert (result["device_thresholds"], result["threshold"]) == ({"fax": 0.8, "phone": 0.99}, 0.99)
    assert (result["test"]["coverage"], result["test"]["risk"]) == (0.8, 0)
