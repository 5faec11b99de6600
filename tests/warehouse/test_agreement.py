import krippendorff
import pandas as pd
import pytest
from sandbox import case, review
from sklearn.metrics import cohen_kappa_score

WHERE = "period = 'all' and scope = 'all'"


def test_agreement_on_real_answers_is_that_of_the_reference_libraries(box, shared):
    answers = pd.read_parquet(shared / "data/reviews/distorted_image_reviews.parquet").dropna(subset="label")
    answers = answers.rename(columns={"case": "case_id"})
    answers = answers[answers.groupby("case_id").reviewer.transform("nunique") > 1]
    answers["finished_at"] = pd.Timestamp("2026-03-03") + pd.to_timedelta(range(len(answers)), "s")
    classes = sorted(answers.label.unique())
    box.configure(classes=classes).adopt()
    box.write("scores/a.csv", [case(name, confidence=0.5, predicted=classes[0]) for name in answers.case_id.unique()])
    answers.to_parquet(box.root / "inbox/reviews/a.parquet")
    box.run()

    votes = answers.assign(code=answers.label.map(classes.index), reviewer=answers.reviewer.str.lower())
    votes = votes.pivot_table("code", "case_id", "reviewer", aggfunc="last")
    columns = "reviewer_a, reviewer_b, cases, agreement, kappa, alpha"
    desk, *pairs = box.rows(f"select {columns} from reviewer_agreement where {WHERE} order by 1")
    alpha = krippendorff.alpha(votes.T.to_numpy(), level_of_measurement="nominal")
    assert (desk[0], desk[2], desk[5]) == ("(all)", len(votes), pytest.approx(alpha))
    assert len(pairs) > 5
    for one, other, *found, _ in pairs:
        both = votes[[one, other]].dropna()
        kappa = cohen_kappa_score(both[one], both[other]) if both.stack().nunique() > 1 else None
        assert found == pytest.approx([len(both), (both[one] == both[other]).mean(), kappa], abs=1e-9)


def test_reviewers_who_only_ever_give_one_class_have_no_coefficient(box):
    box.adopt()
    box.write("scores/a.csv", [case(1, confidence=0.5), case(2, "2026-03-04 10:00", 0.5)])
    box.write("reviews/a.csv", [review(n, reviewer=name) for n in (1, 2) for name in "xy"])
    box.run()
    assert box.rows(f"select agreement, kappa, alpha from reviewer_agreement where {WHERE}") == [(1, None, None)] * 2
    assert box.json("status")["reviews_before_arrival"] == 2
