import json
import subprocess
import sys

import pytest
from sandbox import case

DECISIONS = "select predicted_class, confidence, decision, reason from cases order by case_id"


def scored(prefix, rows, classes=("readable", "blurred", "cut_off")):
    return [
        {"case_id": number, "received_at": "2026-03-02"}
        | {f"{prefix}_{name}": value for name, value in zip(classes, row, strict=True)}
        for number, row in enumerate(rows)
    ]


@pytest.mark.parametrize(("threshold", "accepted", "errors"), [(0.37, 6, 1), (0.53, 3, 0), (0.71, 1, 0)])
def test_logits_are_scaled_by_the_temperature(box, threshold, accepted, errors):
    logits = [(2.8, 0.3, -0.4), (0.5, 2.1, 0.1), (0.9, 1.1, 0.3), (0.2, 0.8, 1.7), (1.6, 0.9, 0.1), (0.3, 1.2, 0.6)]
    labels = ["readable", "blurred", "cut_off", "cut_off", "readable", "blurred"]
    box.adopt(threshold, "--temperature", 1.43)
    box.write(
        "scores/a.csv", [row | {"label": label} for row, label in zip(scored("logit", logits), labels, strict=True)]
    )
    box.run()

    assert [round(row[1], 4) for row in box.rows(DECISIONS)] == [0.7808, 0.6355, 0.4097, 0.5310, 0.5094, 0.4566]
    assert box.risk("accepted, errors") == (accepted, errors)
    assert box.value("select logits from cases where case_id = '0'") == [2.8, 0.3, -0.4]


def test_a_probability_equal_to_the_threshold_is_accepted(box):
    box.adopt(0.8)
    box.write("scores/a.csv", scored("prob", [(0.9, 0.05, 0.05), (0.4, 0.3, 0.3), (0.1, 0.8, 0.1), (0, 0, 1.00001)]))
    box.run()
    assert box.rows(DECISIONS) == [
        ("readable", 0.9, "accept", "confident"),
        ("readable", 0.4, "review", "low_confidence"),
        ("blurred", 0.8, "accept", "confident"),
        ("cut_off", 1, "accept", "confident"),
    ]


def test_probabilities_are_scaled_through_their_logarithms_and_a_confidence_never(box):
    box.adopt(0.7, "--temperature", 2)
    box.write("scores/a.csv", scored("prob", [(0.9, 0.1, 0)]))
    box.write("scores/b.csv", [case(1, confidence=0.9)])
    box.run()
    assert [row[1] for row in box.rows(DECISIONS)] == [pytest.approx(3 / 4), 0.9]  # sqrt(9) to sqrt(1)


def test_one_probability_is_enough_for_two_classes(box):
    box.configure(classes=["healthy", "fault"])
    assert "would accept every case" in box.command("release", "adopt", "--threshold", 0.3, exits=2).stderr
    box.adopt(0.93)
    box.write("scores/a.csv", scored("prob", [[0.05], [0.07], [0.6]], ["fault"]))
    assert "Risk: not known, as no accepted case has a label yet" in box.command("run").stdout
    assert [row[:3] for row in box.rows(DECISIONS)] == [
        ("healthy", 0.95, "accept"),
        ("healthy", 0.93, "accept"),
        ("fault", 0.6, "review"),
    ]


def test_a_case_that_cannot_be_scored_is_referred_and_its_neighbours_are_unharmed(box):
    box.adopt()
    box.write(
        "scores/a.csv", scored("logit", [(1000, 0, 0), ("NaN", 0, 0), (0, "inf", 0), (0, "-inf", 0), ("", "", "")])
    )
    box.run()
    nonfinite, missing = ((None, None, "review", reason) for reason in ("nonfinite_logits", "missing_scores"))
    assert box.rows(DECISIONS) == [("readable", 1, "accept", "confident"), *[nonfinite] * 3, missing]
    assert box.row("select referred, fallbacks, reviews_per_100 from daily_coverage") == (4, 4, 80)


def test_a_logged_decision_is_kept_and_needs_no_release(box):
    box.write("scores/a.csv", [case(1, confidence=0.4, decision="accept"), case(2, decision="review")])
    box.write("scores/b.csv", [case(3)])
    assert "no active release" in box.run(exits=3)["refused"][0]["message"]
    release = box.adopt()
    box.run()
    assert box.rows("select decision, reason, release from cases order by case_id") == [
        ("accept", "logged", None),
        ("review", "logged", None),
        ("accept", "confident", release),
    ]


def test_a_device_can_be_always_reviewed(box):
    box.configure('[policy]\nalways_review = ["Old Fax"]').adopt()
    box.write("scores/a.csv", [case(1, device="old fax"), case(2, device="phone")])
    box.run()
    assert [row[2:] for row in box.rows(DECISIONS)] == [("review", "always_review"), ("accept", "confident")]


def test_a_selection_score_has_its_own_scale_and_no_expected_risk(box):
    box.adopt(-2, "--selection-score")
    box.write("scores/a.csv", [case(1, confidence=7.5), case(2, confidence=-2), case(3, confidence=-3)])
    box.write("scores/b.csv", scored("prob", [(0.4, 0.3, 0.3)]))
    assert "own selection score" in box.run(exits=3)["refused"][0]["message"]
    assert [row[1:3] for row in box.rows(DECISIONS)] == [(7.5, "accept"), (-2, "accept"), (-3, "review")]
    assert box.risk("expected_risk") == (None,)


def test_undecided_scores_of_another_revision_are_refused(box):
    box.adopt(0.9, "--revision", "v2")
    box.write("scores/a.csv", [case(1, model_revision="v1", decision="accept"), case(2, model_revision="v2"), case(3)])
    box.write("scores/b.csv", [case(4, model_revision="v2"), case(5, model_revision="v3")])
    (refusal,) = box.run(exits=3)["refused"]
    assert 'b.csv was refused: line 3 was scored by model revision "v3"' in refusal["message"]
    assert box.value("select count(*) from cases") == 3


@pytest.mark.slow
def test_scored_logs_import_neither_torch_nor_prefect(box):
    box.write("scores/a.csv", [case(1)])
    script = """if True:
        import sys, reviewdesk
        from reviewdesk.cli import main
        main(["release", "adopt", "--threshold", "0.9"], standalone_mode=False)
        assert reviewdesk.run(".")["last_night"]["accepted"] == 1
        assert not {"torch", "prefect"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], cwd=box.root, check=True)


def test_always_review_finds_a_device_however_its_letters_are_composed_or_cased(box):
    devices = ["Came\u0301ra", "ΤΑΜΕΙΟΣ", "İzmir"]  # as macOS writes an accent; two that Python lowers in its own way
    box.configure(f"[policy]\nalways_review = {json.dumps(devices)}").adopt()
    box.write("scores/a.csv", [case(number, device=device) for number, device in enumerate(devices)])
    box.run()
    assert box.rows("select reason from cases") == [("always_review",)] * 3
