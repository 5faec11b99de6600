"""Scores that cannot be what they are said to be are refused, and honest ones never are."""

import json

import numpy as np
import pytest
from sandbox import CLASSES, case
from scipy.special import expit, log_softmax, softmax

from reviewdesk.errors import Refused
from reviewdesk.scoring import meaning
from reviewdesk.stats.class_order import better_order

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(3, size=120)
LOGITS = RANDOM.normal(-3, 1.5, (120, 3)) + 7 * np.eye(3)[TRUTH]
PROBABILITIES = softmax(LOGITS, axis=1)
MARGINS = RANDOM.normal(0, 4, (120, 1))
BINARY = ["good", "bad"]


def log(form, values, classes=CLASSES, **columns):
    """Rows with their scores as a list (`logits`, `probs`) or in columns (`logit_`, `prob_`)."""
    return [
        {"case_id": number, "received_at": "2026-03-02"}
        | ({form + name: value for name, value in zip(classes, row, strict=True)} if "_" in form else {form: row})
        | {name: column[number] for name, column in columns.items()}
        for number, row in enumerate(np.asarray(values).tolist())
    ]


def names(indices, classes=CLASSES):
    return [classes[index] for index in indices]


def test_a_list_of_probabilities_is_refused_as_logits_and_read_as_probs(box):
    box.configure('[inputs.scores]\ncolumns = { logits = "output" }').adopt()
    box.write("scores/a.csv", log("output", [[0.02, 0.97, 0.01]] * 3))
    assert "are probabilities" in box.run(exits=3)["refused"][0]["message"]
    box.configure('[inputs.scores]\ncolumns = { probs = "output" }').run()
    assert box.rows("select predicted_class, confidence, decision from cases") == [("blurred", 0.97, "accept")] * 3


@pytest.mark.parametrize(
    ("form", "values", "message"),
    [
        ("logit_", PROBABILITIES, "so they are probabilities.*prob_<class>"),
        ("logits", PROBABILITIES.round(2), "so they are probabilities"),
        ("logits", PROBABILITIES[:1], "so they are probabilities"),
        ("logits", np.eye(3)[TRUTH], "so they are probabilities"),
        ("logits", np.vstack([LOGITS, PROBABILITIES[:25]]), "so they are probabilities"),
        ("logit_", (100 * PROBABILITIES).round(1), "are percentages. Divide"),
        ("logit_", expit(LOGITS), "independent sigmoids"),
        ("prob_", LOGITS, "look like logits.*logit_<class>"),
        ("probs", LOGITS[:1], "look like logits"),
        ("probs", log_softmax(LOGITS, axis=1)[:5], "log-probabilities.*logit_<class>"),
        ("prob_", (100 * PROBABILITIES[:3]).round(), "percentages. Divide"),
        ("prob_", expit(LOGITS), "independent sigmoids"),
        ("probs", expit(2 * LOGITS), "independent sigmoids"),  # most rows sum to about 1
        ("prob_", 0.8 * PROBABILITIES, "a class is left out"),
    ],
)
def test_scores_of_another_kind_are_refused_with_their_likely_cause(read, form, values, message):
    with pytest.raises(Refused, match=message):
        read("scores/a.csv", log(form, values), "line")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (log("logits", MARGINS[:2]), "one score a case"),
        (log("probs", expit(MARGINS)), "one score a case"),
        (log("logit_", MARGINS, ["bad"]), "one score a case"),
        (log("logit_", expit(MARGINS) * [0, 1], BINARY), "a binary model's probability"),
        (log("prob_", MARGINS, ["bad"]), "looks like a logit"),
        (log("prob_", 100 * expit(MARGINS - 6), ["bad"]), "looks like a percentage"),  # most are under 1%
        (log("prob_", np.log(expit(MARGINS)), ["bad"]), "looks like a log-probability"),
        ([case(1, confidence=97, predicted="good")], "looks like a percentage.*--selection-score"),
        (
            [case(n, confidence=p, predicted=BINARY[p > 0.7]) for n, p in enumerate(expit(MARGINS[:, 0]).tolist())],
            "the probability of bad.*prob_bad",
        ),
        ([case(n, confidence=0.02, predicted="bad") for n in range(6)], "the probability of good"),
    ],
)
def test_a_binary_models_single_score_must_say_what_it_is(box, read, rows, message):
    box.configure(classes=BINARY)
    with pytest.raises(Refused, match=message):
        read("scores/a.csv", rows, "line")


def test_honest_scores_pass_at_any_size_rounding_and_scale():
    random = np.random.default_rng(1)
    for _ in range(600):
        shape = random.choice([1, 2, 3, 5, 30, 200]), random.choice([2, 3, 10])
        logits, decimals = random.normal(0, random.choice([1, 3, 30]), shape), random.choice([2, 4, 15])
        probabilities = softmax(logits, axis=1).round(decimals)
        assert meaning.mistaken_logits(logits.round(decimals)) is None
        assert meaning.mistaken_logits(log_softmax(logits, axis=1).round(decimals)) is None
        assert meaning.mistaken_probabilities(probabilities) is None
        assert meaning.mistaken_probability(probabilities[:, :1]) is None
        for cut in (0.5, 0.3):  # a tuned threshold predicts a class whose probability is under a half
            predicted = (probabilities[:, 1] > cut).astype(int)
            own = np.where(predicted, probabilities[:, 1], 1 - probabilities[:, 1])
            assert meaning.positive_class(own, predicted) is None
    for logits in (
        [[1, 0, 0]] * 5,
        [[0.5, 0.5]],
        [[0.55, 0.45]],
        [[100, 0]] * 50,
        [[0, 0]] * 50,
        random.random((99, 3)),
    ):
        assert meaning.mistaken_logits(np.array(logits, float)) is None


def test_a_few_bad_rows_are_quarantined_and_refuse_nothing(read):
    values = np.vstack([PROBABILITIES[:30], [[0.5, 0.5, 0.5]] * 10, [[-1, -1, -1]] * 5, [[0, 0, 0]] * 5])
    assert read("scores/a.csv", log("probs", values), "fault.reason") == [None] * 30 + ["invalid_probabilities"] * 20


@pytest.mark.parametrize(
    ("form", "column", "cases", "remedy"),
    [("logits", "label", 120, "Set classes ="), ("logit_", "predicted_class", 8, "rename them")],
)
def test_labels_or_logged_classes_that_fit_another_order_name_that_order(read, form, column, cases, remedy):
    rows = log(form, LOGITS[:cases, [2, 0, 1]], **{column: names(TRUTH)})
    with pytest.raises(Refused, match=remedy) as refusal:
        read("scores/a.csv", rows, "line")
    assert json.dumps(["cut_off", "readable", "blurred"]) in str(refusal.value)


def test_a_poor_or_biased_model_fits_no_other_order():
    random = np.random.default_rng(2)
    for _ in range(300):
        cases, classes = random.choice([3, 10, 40, 1000]), random.choice([2, 3, 10, 100])
        truth = random.choice(classes, cases, p=random.dirichlet(np.ones(classes)))
        skill, bias = random.choice([0, 0.5, 2]), random.normal(0, 2, classes)
        scores = random.normal(size=(cases, classes)) + skill * np.eye(classes)[truth] + bias
        assert better_order(scores, truth, list(map(str, range(classes)))) is None


def test_a_log_that_labels_only_its_mistakes_is_not_taken_for_a_swap(box, read):
    box.configure(classes=BINARY)
    labels = names((MARGINS[:40, 0] < 0).astype(int), BINARY) + [""] * 80
    assert len(read("scores/a.csv", log("prob_", expit(MARGINS), ["bad"], label=labels), "line")) == 120


def test_a_logged_class_stands_with_its_logged_decision_and_its_own_probability(box):
    box.configure(classes=BINARY).adopt(0.6)
    columns = {
        "predicted_class": ["good", "bad", "bad", "bad", "bad", "torn"],
        "decision": ["accept", "accept", "accept", "accept", "", "accept"],
        "label": ["good", "bad", "bad", "bad", "", ""],
    }
    box.write("scores/a.csv", log("prob_", [[0.04], [0.9], [0.25], [np.nan], [0.25], [0.5]], ["bad"], **columns))
    box.run()
    assert box.rows("select predicted_class, round(confidence, 9), reason from cases order by case_id") == [
        ("good", 0.96, "logged"),
        ("bad", 0.9, "logged"),
        ("bad", 0.25, "logged"),
        (None, None, "logged"),
        ("good", 0.75, "confident"),  # the release decided this one, on its own prediction
    ]
    assert box.value("select count(*) from cases where is_error") == 0
    assert box.value("select reason from quarantine") == "unknown_class"
    assert box.json("release", "replay", box.adopt(0.7))["coverage"]["candidate"] == 0.8
