"""A project that changes over the years: a renamed device, a further class, and a slice that is listed late."""

import pandas as pd
import pytest
from labelled_cases import NO_CHECKS, POPULATIONS, build
from sandbox import CLASSES, WEEKDAY_SHIFT, case

from reviewdesk.errors import UsageError
from reviewdesk.scoring.policy import Policy
from reviewdesk.settings.loading import load_settings

FOUR = [*CLASSES, "glare"]
ALIASES = '[device_aliases]\n"Phone-B" = ["PB-2025"]'


def scored(case_id, logits, **more):
    return {"case_id": case_id, "received_at": "2026-03-02 10:00", "logits": str(logits)} | more


def named(case_id, logits, **more):
    columns = {f"logit_{name}": logit for name, logit in zip(FOUR, logits, strict=False)}
    return {"case_id": case_id, "received_at": "2026-03-02 10:00"} | columns | more


def test_an_alias_joins_a_devices_history_and_holds_and_changes_no_decision(box):
    box.adopt(0.9)
    box.write("scores/1.csv", [case("a", device="pb-2025"), case("b", device="phone-b"), case("c", device="other")])
    box.run()
    box.command("hold", "add", "--device", "pb-2025")
    box.configure(ALIASES)
    assert "renames pb-2025" in box.json("release", "build", "--from-production", exits=2)["message"]
    box.write("scores/2.csv", [case("a", device="pb-2025", label="readable"), case("d", device="phone-b")])
    box.write("scores/3.csv", [case("e", device="pb-2025")])
    assert box.run()["holds"][0]["device"] == "phone-b"
    assert box.rows("select device, cases, accepted, withheld from daily_devices order by 1") == [
        ("other", 1, 1, 0),
        ("phone-b", 4, 2, 2),
    ]
    assert box.value("select true_class from cases where case_id = 'a'") == "readable"


def test_every_name_of_a_device_has_its_strictest_threshold_and_is_always_reviewed_if_one_is():
    policy = Policy(("x", "y"), 0.99, always_review=("fax",), device_thresholds={"old": 0.8, "a": 0.7, "b": 0.9})
    joined = policy.with_aliases({"old": "new", "a": "b", "fax": "scanner", "unseen": "never seen"})
    assert joined.device_thresholds == {"old": 0.8, "new": 0.8, "a": 0.9, "b": 0.9}
    assert joined.always_review == ("fax", "scanner")


def test_always_review_can_name_a_device_by_an_alias(box):
    box.configure(f'{ALIASES}\n[policy]\nalways_review = ["pb-2025", "fax"]')
    assert load_settings(box.root / "reviewdesk.toml").policy.always_review == ["phone-b", "fax"]


@pytest.mark.parametrize(
    ("aliases", "message"),
    [('a = ["x"]\nb = ["X"]', "would mean both"), ('a = ["b"]\nb = ["c"]', "List all of its names under a")],
)
def test_an_alias_with_two_meanings_is_refused(box, aliases, message):
    with pytest.raises(UsageError, match=message):
        load_settings(box.configure(f"[device_aliases]\n{aliases}").root / "reviewdesk.toml")


def test_after_a_class_is_added_old_and_new_logs_load_and_either_release_can_be_active(box):
    old = box.adopt(0.9)
    box.write("scores/growing.csv", [named("a", [9, 0, 0])])
    box.run()
    box.configure(classes=FOUR)
    assert box.json("status")["waiting_settings"][0]["setting"] == "classes"
    new = box.adopt(0.9)
    box.write("scores/growing.csv", [named("a", [9, 0, 0]), named("b", [0, 0, 0, 9]), named("c", [9, 0, "", 0])])
    box.write(
        "scores/lists.csv", [scored("d", [0, 9, 0], label="glare"), scored("e", [0, 0, 1, 2]), scored("f", [9, 0])]
    )
    box.run()
    assert box.json("release", "rollback")["release"] == old
    box.write("scores/old.csv", [named("g", [0, 0, 9])])
    box.run()
    assert box.rows("select case_id, logits, predicted_class, reason, release from cases order by 1") == [
        ("a", [9, 0, 0], "readable", "confident", old),
        ("b", [0, 0, 0, 9], "glare", "confident", new),
        ("c", None, None, "missing_scores", new),
        ("d", [0, 9, 0], "blurred", "confident", new),
        ("e", [0, 0, 1, 2], "glare", "low_confidence", new),
        ("g", [0, 0, 9], "cut_off", "confident", old),
    ]
    assert box.rows("select reason from quarantine") == [("wrong_logit_count",)]


@pytest.mark.slow
def test_a_release_for_an_added_class_is_built_promoted_and_rolled_back_and_decides_only_its_own_models_logs(box):
    def release_for(classes):
        rows = [
            {"case_id": (name := f"{len(classes)}-{population}-{n}"), "receipt_id": name, "population": population}
            | {"device": "phone", "label": classes[(n + (n % 10 == 0)) % len(classes)]}
            | {f"logit_{each}": (1 if n % 5 == 0 else 9) * (each == classes[n % len(classes)]) for each in classes}
            for population in POPULATIONS
            for n in range(400)
        ]
        box.configure(WEEKDAY_SHIFT, classes, NO_CHECKS).command("split", box.write("../labelled.csv", rows))
        return box.json("release", "promote", build(box)["release"])["release"]

    old = release_for(CLASSES)
    box.write("scores/1.csv", [named("a", [9, 0, 0], device="phone")])
    box.run()
    new = release_for(FOUR)
    box.write("scores/2.csv", [named("b", [0, 0, 0, 9], device="phone")])
    box.write("scores/3.csv", [named("c", [0, 9, 0], device="phone")])
    assert "has scores for 3 classes" in box.run(exits=3)["refused"][0]["message"]
    box.command("release", "rollback")
    box.run()
    assert box.rows("select case_id, len(logits), decision, release from cases order by 1") == [
        ("a", 3, "accept", old),
        ("b", 4, "accept", new),
        ("c", 3, "accept", old),
    ]


@pytest.mark.slow
def test_classes_cannot_be_reordered_while_logits_in_the_old_order_are_stored(box):
    box.write("scores/1.csv", [scored("a", [9, 0, 0], decision="accept")])
    box.run()
    box.configure(classes=["glare", *CLASSES])
    assert "has moved readable" in box.command("release", "adopt", "--threshold", 0.9, exits=3).stderr
    box.write("scores/2.csv", [scored("b", [0, 9, 0, 0], decision="accept")])
    assert "add any new class at the end" in box.run(exits=3)["refused"][0]["message"]
    box.retract("scores/1.csv")
    box.run()
    assert box.rows("select case_id, predicted_class from cases") == [("b", "readable")]


@pytest.mark.slow
def test_a_slice_that_is_listed_late_says_how_to_fill_it_in_and_that_works(box):
    box.adopt(0.9)
    box.write("scores/1.csv", [case("a", country="DE")])
    box.write("scores/2.parquet", pd.DataFrame([case("b", country="FR")]).to_parquet())
    box.run()
    decisions = box.rows("select case_id, decision, release, decided_at from cases order by 1")
    box.configure('slices = ["country"]').adopt(0.99)
    assert "2 files read before it was listed" in (text := box.command("run").stdout)
    assert "`reviewdesk run --reread`" in text
    assert box.run("--reread")["waiting_settings"] == []
    assert box.rows("select country from cases order by 1") == [("DE",), ("FR",)]
    assert box.rows("select case_id, decision, release, decided_at from cases order by 1") == decisions
    assert box.run("--reread")["batches_stored"] == 0
