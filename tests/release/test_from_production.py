import hashlib
import json
import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from labelled_cases import block, sound
from production_traffic import (
    AUDITS,
    CONFIDENTLY_WRONG,
    SETTINGS,
    SOUND,
    answer,
    decide,
    from_production,
    in_production,
    traffic,
)
from sandbox import Sandbox, outcome, review
from scored_logs import day, put

from reviewdesk.lake import Lake
from reviewdesk.project import Project
from reviewdesk.release.production_days import default_since, read_days
from reviewdesk.release.production_sample import draw_sample
from reviewdesk.release.sample_scores import _in_training
from reviewdesk.release.savings import possible_saving
from reviewdesk.runs.steps import read_steps

CASES = traffic(range(14), phone=SOUND)


@pytest.fixture(scope="module")
def shared_project(tmp_path_factory):
    return in_production(Sandbox(tmp_path_factory.mktemp("sound")), CASES)


@pytest.fixture
def live(shared_project, tmp_path):
    """Two weeks of a sound model under a threshold of 0.95, which is stricter than it needs."""
    return shared_project.copy(tmp_path / "live")


def looks(box):
    return Lake(box.root / "lake").records("production_looks")


def scores_file(box, cases, confidence, name="new.parquet", **more):
    """A model that predicts the true class."""
    columns = {"case_id": cases["case_id"], "predicted_class": cases["truth"], "confidence": confidence}
    pq.write_table(pa.table(columns | {key: [value] * len(cases) for key, value in more.items()}), box.root / name)
    return box.root / name


def test_an_adopted_threshold_becomes_a_laxer_certified_one_as_the_advice_said(live):
    saving = possible_saving(Project(live.root))
    # 100 fewer referrals a day, of which a quarter come back as audits, at 100 cases an hour.
    assert [saving[key] for key in ("threshold", "coverage", "coverage_then")] == pytest.approx([0.9, 0.6, 0.8])
    assert (saving["hours_a_week"], looks(live)) == (pytest.approx(100 * 0.75 * 7 / 100), [])

    adopted, result = live.json("status")["active_release"], from_production(live)
    assert [result[key] for key in ("certified", "threshold", "source", "test")] == [True, 0.9, "production", None]
    assert [result["selection"][key] for key in ("coverage", "risk")] == pytest.approx([0.8, 1 / 400])
    sample = result["production"]
    assert [sample[key] for key in ("first_day", "cases", "referrals", "look")] == ["2026-03-02", 7000, 2800, 1]
    assert sample["audits"] == live.value("select count(*) from cases where audited")
    assert live.json("status")["active_release"] == adopted
    assert possible_saving(Project(live.root)) is None

    risk = live.json("release", "replay", result["release"])["risk"]
    assert [risk[key] for key in ("active", "candidate", "difference")] == pytest.approx([0, 1 / 400, 1 / 400])
    assert risk["difference_low"] > 0
    verdict = "a trade: its risk is 0.25 points higher, and it accepts 20.0 points more of the traffic."
    assert verdict in live.command("release", "replay", result["release"]).stdout

    live.command("release", "promote", result["release"])
    assert "Production sample:" in live.command("release", "show", result["release"]).stdout
    again = from_production(live)  # the sample carries on, and the same one costs nothing
    assert [again["production"][key] for key in ("first_day", "look", "alpha", "budget_left")] == [
        *("2026-03-02", 2),
        *(sample["alpha"], sample["budget_left"]),
    ]
    assert again["builds"] == {"count": 2, "chance_over_target": pytest.approx(0.05)}


def test_other_days_spend_more_of_the_budget_and_too_few_say_how_long_to_wait(live):
    result = from_production(live, "--since", day(13), exits=3)
    assert (result["conflict"]["kind"], result["conflict"]["days"] > 0) == ("labels", True)
    from_production(live, "--since", day(9))
    first, second = looks(live)
    assert (first["alpha"], first["left"]) == pytest.approx((0.05 * 0.15, 0.85))
    assert second["alpha"] == pytest.approx(0.05 * 0.15 * 0.85**2)
    assert 0.85 - 0.15 * 0.85**2 < second["left"] < 0.85


def test_another_models_scores_are_compared_and_certified_without_its_training_receipts(live):
    trained = CASES.filter(pc.match_substring(CASES["case_id"], "/0/0.6/"))["case_id"].to_pylist()
    rows = [
        row | {"receipt_id": case_id}
        for row, case_id in zip(block(100, 0.9, populations=["train"]), trained, strict=True)
    ]
    live.command("split", live.write("../train.csv", rows))
    path = scores_file(live, CASES, pa.repeat(0.97, len(CASES)))
    replayed = live.json("release", "replay", "--scores", path)
    assert replayed["coverage"] == pytest.approx({"active": 0.6, "candidate": 1})
    assert [replayed["risk"][key] for key in ("active", "candidate", "left_out", "better")] == [0, 0, 100, None]

    result = from_production(live, "--scores", path)
    assert (result["threshold"], result["production"]["left_out"]) == (0.97, 100)
    assert result["selection"]["per_day"]["referred"] == pytest.approx(0)
    # The logs so far are the old model's, which would be far over target at 0.97 or at any lower threshold.
    assert "--scores FILE" in live.command("release", "replay", result["release"], exits=3).stderr
    live.command("release", "promote", result["release"])


def test_a_model_is_not_certified_on_a_sample_that_has_lost_its_mistakes(live):
    """The model is production's own, and sure of everything: its true risk is 8%."""
    mistakes = CASES.filter(pc.field("truth") != "readable")["case_id"].to_pylist()
    same = CASES.drop_columns("truth").append_column("truth", CASES["predicted_class"])

    def build_without(ids):
        cases = same.filter(~pc.field("case_id").isin(ids))
        return from_production(live, "--scores", scores_file(live, cases, pa.repeat(0.97, len(cases))), exits=3)

    some = [case_id for case_id in mistakes if case_id.endswith(tuple(f"/{number}" for number in range(1, 9)))]
    assert build_without(some)["conflict"]["best_risk"] == pytest.approx(0.08)

    rows = block(len(mistakes), 0.9, populations=["train"])
    live.command("split", live.write("../a.csv", [r | {"receipt_id": i} for r, i in zip(rows, mistakes, strict=True)]))
    assert "in the train population" in build_without(mistakes)["message"]
    assert from_production(live)["selection"]["risk"] == pytest.approx(1 / 400)  # they count against the old model


@pytest.mark.slow
def test_a_device_whose_audits_are_not_answered_is_not_certified_on_the_others_record(box):
    cases = traffic(range(7), phone=SOUND, app=CONFIDENTLY_WRONG[:1])
    in_production(box, cases, where="device = 'phone'")
    assert "Few or no audits of app" in from_production(box, exits=3)["message"]


@pytest.mark.slow
def test_a_model_that_changed_under_one_threshold_is_certified_on_its_own_logs(live):
    def add(days, revision):
        cases = traffic(days, phone=SOUND)
        decide(live, cases.append_column("model_revision", pa.repeat(revision, len(cases))), revision)
        answer(live, cases, name=revision)

    add(range(14, 16), "v1")
    add(range(16, 21), "v2")
    assert "revisions v1, v2" in from_production(live, exits=2)["message"]
    result = from_production(live, "--since", day(16))
    assert live.json("release", "show", result["release"])["model_revision"] == "v2"


@pytest.mark.slow
def test_after_a_rollback_the_other_models_logs_are_no_evidence_for_the_old_one(live):
    built = from_production(live, "--scores", scores_file(live, CASES, pa.repeat(0.97, len(CASES))))
    live.command("release", "promote", built["release"])
    decide(live, later := traffic(range(14, 18), phone=[(0.99, 500, 0)]), "later")
    answer(live, later, name="later")
    live.command("release", "rollback")
    assert from_production(live, "--since", day(0))["production"]["cases"] == 7000


@pytest.mark.slow
def test_the_steps_lead_from_a_saving_to_a_build_and_then_to_its_promotion(live):
    def steps():
        return [step for step in read_steps(Project(live.root)) if step["kind"] in ("build", "promote")]

    (build,) = steps()
    assert build["action"] == "Build a release from production, to save about 5 desk hours a week."
    release = live.json(*build["command"].split()[1:])["release"]
    assert steps() == []
    decide(live, traffic([14], phone=SOUND), "next")
    (promote,) = steps()
    assert live.json(*promote["command"].split()[1:])["release"] == release
    assert steps() == []


@pytest.mark.slow
def test_referrals_that_one_reviewer_contradicts_go_to_the_lead_if_a_verdict_could_gain_coverage(box):
    """At 0.9 the model is right and a reviewer contradicts 7%: that is 1.75% in all, which cannot be certified."""
    cases = traffic(range(14), phone=[(0.99, 300, 0), (0.9, 100, 7), (0.6, 100, 39)])
    in_production(box, cases, where="decision = 'accept'")
    referred = cases.filter(pc.field("confidence") < 0.95).to_pylist()
    box.write("reviews/one.csv", [review(row["case_id"], row["truth"], finished_at=day(14)) for row in referred])
    box.run("--as-of", day(60))
    result, queue = from_production(box), [row["case_id"] for row in box.json("worklist", "--adjudicate")]
    assert (result["threshold"], result["rechecks"]["queued"]) == (0.99, 14 * 7)
    assert set(queue) == {f"phone/{index}/0.9/{number}" for index in range(14) for number in range(7)}

    box.write("outcomes/lead.csv", [outcome(name, source="adjudication", observed_at=day(15)) for name in queue])
    box.run("--as-of", day(60))
    assert box.json("worklist", "--adjudicate") == []
    assert from_production(box)["threshold"] == 0.9


@pytest.mark.slow
def test_no_saving_is_promised_while_a_hold_keeps_back_mistakes_that_a_build_would_count(box):
    box.configure(SETTINGS, audit=AUDITS).command("hold", "add", "--device", "app")
    in_production(box, traffic(range(14), phone=SOUND, app=CONFIDENTLY_WRONG))
    assert possible_saving(Project(box.root)) is None
    box.configure(f'[policy]\nalways_review = ["app"]\n{SETTINGS}', audit=AUDITS)
    assert possible_saving(Project(box.root))["threshold"] == pytest.approx(0.9)


def test_a_training_image_is_recognised_under_another_id_with_the_other_captures_of_its_receipt(box):
    for name in "abc":
        (box.root / name).write_text(name)
    train = pa.table({"case_id": ["t"], "receipt_id": ["t"], "image_sha256": [hashlib.sha256(b"a").hexdigest()]})
    cases = pa.table({"case_id": ["1", "2", "3", "4"], "receipt_id": ["x", "x", "y", "t"], "image": [*"abcc"]})
    assert _in_training(Project(box.root), cases, train, np.ones(4, bool)).tolist() == [True, True, False, True]


def test_a_file_with_only_the_easy_cases_or_a_case_twice_is_refused(live):
    easy = CASES.filter(pc.field("confidence") > 0.7)
    path = scores_file(live, easy, easy["confidence"])
    assert "no row in --scores" in from_production(live, "--scores", path, exits=3)["message"]
    twice = pa.concat_tables([CASES[:3], CASES[:1]])
    path = scores_file(live, twice, twice["confidence"])
    assert "is on lines" in from_production(live, "--scores", path, exits=3)["message"]
    assert looks(live) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--since", "2026-03-02"], "add --from-production"),
        (["--from-production", "--since", "2026-04-01"], "the last is of 2026-03-15"),
        (["--from-production", "--model", "a", "--scores", "b"], "Leave out one"),
        (["--from-production", "--scores", "absent.csv"], "is not a file"),
    ],
)
def test_options_that_cannot_work_are_named(shared_project, options, words):
    assert words in shared_project.json("release", "build", *options, exits=2)["message"]


def test_a_large_sample_is_thinned_and_keeps_its_totals(shared_project, monkeypatch):
    monkeypatch.setattr("reviewdesk.release.production_sample.MAX_CASES", 2000)
    cases = draw_sample(Project(shared_project.root), [day(index) for index in range(14)], {"any": None}).cases
    wrong = cases.filter(pc.field("label") == "blurred")
    assert 1800 < len(cases) < 2100
    assert [pc.sum(part["weight"]).as_py() for part in (cases, wrong)] == pytest.approx([7000, 14 * 40], rel=0.15)


def test_referrals_that_the_desk_skips_count_as_errors_and_open_audits_as_their_like(box):
    """The desk answers no referral at 0.9, where a tenth are wrong, and leaves the last two days."""
    cases = traffic(range(10), phone=[(0.99, 300, 1), (0.9, 100, 10), (0.6, 100, 39)])
    result = from_production(in_production(box, cases, where=f"confidence != 0.9 and day < '{day(8)}'"))
    assert (result["threshold"], result["production"]["unlabelled"]) == (0.99, 1000)
    assert result["selection"]["coverage"] == pytest.approx(0.6)
    assert result["selection"]["risk"] == pytest.approx(box.risk("risk")[0])


def test_a_device_that_is_confidently_wrong_stops_a_build_on_old_labels_and_a_promotion(box):
    box.configure(SETTINGS, audit=AUDITS)
    box.command("split", box.write("../old.csv", sound() + sound(device="app")))
    earlier = box.json("release", "build", "--cases-per-day", 1000)["release"]
    cases = traffic(range(8), phone=SOUND, app=CONFIDENTLY_WRONG)
    in_production(box, cases)
    assert "risk_above_target" in json.dumps(box.json("status"))

    def conflict():
        result = box.json("release", "build", exits=3)
        assert (result["conflict"]["kind"], result["test"], result["release"]) == ("production", None, None)
        assert result["production_check"]["device"] == "app"
        assert result["production_check"]["risk_low"] < 0.2 < result["production_check"]["risk_high"]
        assert "--from-production" in result["conflict"]["message"]

    conflict()
    assert "was not promoted" in box.command("release", "promote", earlier, exits=3).stderr
    assert possible_saving(Project(box.root)) is None

    # Production's own labels, added without their weights, are outnumbered by the old ones.
    labelled = box.rows(
        "select case_id, device, true_class, confidence from cases where audited and day = '2026-03-02'"
    )
    rows = [
        {"case_id": name, "receipt_id": name, "device": device, "label": label, "confidence": confidence}
        for name, device, label, confidence in labelled[::4]
    ]
    box.command("split", box.write("../month.csv", [row | {"predicted_class": "readable"} for row in rows]))
    conflict()

    box.configure(f'[policy]\nalways_review = ["app"]\n{SETTINGS}', audit=AUDITS)
    result = from_production(box, "--since", day(0))
    assert (result["threshold"], result["selection"]["coverage"]) == (0.9, pytest.approx(0.4, abs=0.01))


@pytest.mark.slow
def test_the_threshold_moves_up_and_each_device_gets_its_own(box):
    """The fax is as sure at 0.8 as the phone is at 0.99, and the adopted threshold of 0.5 accepts everything."""
    fax = [(0.8, 300, 0), (0.7, 100, 1), (0.55, 100, 39)]
    phone = [(0.99, 300, 0), (0.95, 100, 1), (0.9, 100, 39)]
    result = from_production(in_production(box, traffic(range(14), phone=phone, fax=fax), 0.5), "--since", day(0))
    assert (result["device_thresholds"], result["threshold"]) == ({"fax": 0.7, "phone": 0.95}, 0.95)
    assert result["selection"]["per_day"]["referred"] == pytest.approx(200)
    assert "0.7 for fax and 0.95 for phone" in box.command("release", "show", result["release"]).stdout


@pytest.mark.slow
def test_good_months_do_not_outvote_a_bad_week_and_the_default_starts_at_the_incident(box):
    good, bad = traffic(range(50), phone=SOUND), traffic(range(50, 57), phone=[(0.99, 300, 21), *SOUND[1:]])
    in_production(box, pa.concat_tables([good, bad]))
    result = from_production(box, "--since", day(0), exits=3)
    assert result["conflict"]["kind"] == "production"
    assert f"--since {day(50)}" in result["conflict"]["message"]
    opened = box.value("select opened_on from alerts where kind = 'risk_above_target' and resolved_on is null")
    assert from_production(box, exits=3)["production"]["first_day"] == str(opened)


@pytest.mark.slow
def test_the_default_days_follow_the_promotion_and_need_an_answered_audit(live):
    live.adopt(0.9)
    decide(live, later := traffic(range(14, 18), phone=SOUND), "later")
    project = Project(live.root)
    assert default_since(project, read_days(project)) == day(14)
    assert "No audit" in from_production(live, exits=3)["message"]
    assert from_production(live, "--since", day(0))["production"]["cases"] == 7000
    answer(live, later, name="later")
    assert from_production(live, "--since", day(0))["production"]["cases"] == 9000


@pytest.mark.slow
def test_a_new_model_with_logits_gets_a_temperature_from_the_weighted_pilot(live):
    """It is right on 97% of the traffic, at one logit gap. Unweighted, the referrals would make that 94.5%."""
    wrong = pc.and_(pc.equal(CASES["truth"], "blurred"), pc.match_substring_regex(CASES["case_id"], "/([0-9]|1[0-3])$"))
    right = pc.if_else(pc.equal(CASES["truth"], "readable"), 7.0, -7.0)
    gap = pc.if_else(wrong, 7.0, right)
    columns = {"logit_readable": gap, "logit_blurred": [0.0] * len(gap), "logit_cut_off": [-50.0] * len(gap)}
    put(live, "../new", pa.table({"case_id": CASES["case_id"], "model_revision": ["v2"] * len(gap), **columns}))
    live.configure(f"[policy]\nmax_risk = 0.1\n{SETTINGS}", audit=AUDITS)
    result = from_production(live, "--scores", live.root / "new.parquet")
    assert result["temperature"] == pytest.approx(7 / math.log(97 / 3), rel=0.1)
    assert result["selection"]["risk"] == pytest.approx(0.03, abs=0.003)
    assert live.json("release", "show", result["release"])["model_revision"] == "v2"


@pytest.mark.slow
def test_the_reviews_of_recalled_cases_are_no_part_of_the_sample(live):
    def sample():
        cases = draw_sample(Project(live.root), [day(index) for index in range(14)], {"any": None}).cases
        return cases.select(["case_id", "label", "weight"]).sort_by("case_id")

    before = sample()
    live.command("hold", "add", "--device", "phone", "--note", "doubt", "--recall-since", day(12))
    live.run("--as-of", day(60))
    wrong = CASES.drop_columns("truth").append_column("truth", pa.repeat("blurred", len(CASES)))
    answer(live, wrong, "holds is not null and case_id like '%0'", "recalled")
    assert live.value("select count(*) from cases where holds is not null and is_error") > 0
    assert sample() == before
