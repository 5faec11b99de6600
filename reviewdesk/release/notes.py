"""Caveats on a build's figures, for its report and its output."""

from collections.abc import Iterator

import pyarrow as pa

from reviewdesk.capacity.redeciding import describe_basis
from reviewdesk.release.results import BuildTraffic, Evaluation, Evidence, HeldOut, Rechecks, SampleFigures
from reviewdesk.stats.mix import Mix
from reviewdesk.wording import listed, percent

LARGE_COVERAGE_GAP = 0.1  # traffic whose coverage is this far under the labelled cases' is clearly unlike them
NEAR_TARGET = 0.7  # of the target


class MethodNote(str):
    """A note on how the build worked. The other notes are caveats, which the release's page does not fold away."""


def notes(
    evidence: Evidence, at_cutoff: Evaluation | None, mix: Mix, populations: dict[str, pa.Table], classes: list[str]
) -> Iterator[str]:
    sample = evidence["production"]
    yield from _sample_notes(sample, evidence, at_cutoff) if sample else _absent_classes(populations, classes)
    yield _builds_note(evidence)
    if (check := evidence["production_check"]) and check["risk"] is not None and not (sample or check["over_target"]):
        yield MethodNote(
            f"The production sample from {check['first_day']} does not contradict it: the risk there is "
            f"{check['risk']:.2%} ({check['risk_low']:.2%} to {check['risk_high']:.2%})."
        )
    elif check is None and evidence["test"]:
        yield MethodNote("It was not checked against production, where no labelled case has this model's scores.")
    for name, counts in evidence["populations"].items():
        if counts["unscored"]:
            yield (
                f"{counts['unscored']:,} of the {name} population's {counts['cases']:,} cases have an unreadable "
                "image, or scores that are missing or not finite. They count as referred."
            )
    if evidence["calibration"] is None:
        kept = sample and sample["scores"] == "stored"
        yield MethodNote(
            "The model's temperature is kept."
            if kept
            else "The labelled cases have a confidence and no logits, so no temperature was fitted."
        )
    elif evidence["calibration"]["too_rounded"]:
        yield (
            "No temperature was fitted: so many probabilities are rounded to 0 that it would depend on what they "
            "stand for. Confidences are used as they are. To calibrate them, give logits or more decimals."
        )
    elif evidence["calibration"]["at_limit"]:
        yield "The calibration labels are not enough to fit a temperature, so do not read confidences as probabilities."
    if (log_odds := evidence["selection"]["log_odds"]) is not None:
        yield MethodNote(
            "The threshold is so high that confidences near it round to 1. So a case is accepted if "
            f"ln(confidence / (1 - confidence)) is at least {log_odds:.6g}."
        )
    if (rechecks := evidence["rechecks"])["adjudicated"]:
        yield _rechecks_note(rechecks)
    outside = mix.stray | (mix.unlabelled if evidence["selection"]["guarantee"] == "none" else {})
    if outside:
        yield (
            f"{sum(outside.values()):.1%} of the traffic is from devices with few labels or none, whose risk is not "
            f"covered: {listed(outside, most=7)}."
        )
    for name in evidence["limits"]["always_review"]:
        if at_cutoff and name not in at_cutoff["devices"]:
            yield f'always_review names "{name}", which is in neither the traffic nor the labels. Check its spelling.'
    if at_cutoff:
        yield _load_note(evidence["traffic"], at_cutoff)
    if trial := evidence.get("precision_trial"):
        yield MethodNote(
            f"In {trial['precision']}, {trial['differ_at_first']:,} of {trial['cases']:,} decisions differed from "
            f"float32's, and {trial['differ']:,} once the {trial['scored_again']:,} cases near the threshold or a tie "
            f"were scored again. The release scores in {evidence['precision']}."
        )
    if test := evidence["test"]:
        yield from _test_notes(test, evidence["limits"]["max_risk"])


def _absent_classes(populations: dict[str, pa.Table], classes: list[str]) -> Iterator[str]:
    lacking: dict[tuple[str, ...], list[str]] = {}
    for name, cases in populations.items():
        present = set(cases["label"].unique().to_pylist())
        if absent := tuple(label for label in classes if label not in present):
            lacking.setdefault(absent, []).append(name)
    for absent, names in lacking.items():
        yield (
            f"There is no case of {listed(absent, most=7)} in the {listed(names)} population{'s' * (len(names) > 1)}, "
            "and so no evidence on such cases. If the traffic has them, add some with `reviewdesk split FILE`."
        )


def _sample_notes(sample: SampleFigures, evidence: Evidence, at_cutoff: Evaluation | None) -> Iterator[str]:
    yield MethodNote(
        "The evidence is the production sample from {first_day} to {last_day}: {audits:,} audits and {referrals:,} "
        "referrals, which stand for {cases:,} cases.".format(**sample)
    )
    if "look" in sample:
        yield MethodNote(
            f"This is try {sample['look']} at certifying on production. Every try faces a stricter test than a single "
            "one would, so that the guarantee covers them all."
        )
    allowances = {
        "unsettled": "Disputed cases, and those that nobody could judge ({:,}), are counted as errors, to be safe. "
        "Settle them with `reviewdesk worklist --adjudicate`.",
        "unlabelled": "Cases with no reviewed case like them ({:,}) are counted as errors if accepted, to be safe.",
        "left_out": "Cases of receipts in the train population ({:,}) are left out.",
        "days_left_out": "Days that lack this model's scores, or their images ({:,}), are left out.",
    }
    yield from (text.format(count) for key, text in allowances.items() if (count := dict(sample)[key]))
    if queued := evidence["rechecks"]["queued"]:
        yield (
            f"Cases near the threshold that count as errors on reviewers' word alone ({queued:,}) are now at the end "
            "of the lead's queue (`reviewdesk worklist --adjudicate`). Each verdict for the model lets the next build "
            "accept more. You can leave them unanswered."
        )
    if at_cutoff and NEAR_TARGET < (at_cutoff["risk"] or 0) / evidence["limits"]["max_risk"] <= 1:
        yield (
            f"Its risk, {percent(at_cutoff['risk'], 2)}, is near the target and leaves little room for drift. For more "
            "room, build with a lower max_risk."
        )


def _builds_note(evidence: Evidence) -> str:
    count, chance = evidence["builds"]["count"], evidence["builds"]["chance_over_target"]
    alpha, note = 1 - evidence["limits"]["assurance"], f"This is build {count} of this model."
    if chance > alpha * 1.001:
        return (
            f"{note} Each has up to a {100 * alpha:.3g}% chance of missing the target, so if you pick the best, "
            f"that chance is up to {100 * chance:.3g}%. All builds from production count as one."
        )
    if count > 1 and evidence["selection"]["guarantee"] != "none":
        note += " They are all from production, so the guarantee holds for all that were certified."
    return MethodNote(note)


def _rechecks_note(rechecks: Rechecks) -> str:
    note = "Verdicts on labelled cases: {adjudicated:,}, of which {relabelled:,} changed a label.".format(**rechecks)
    if miss_rate := rechecks["miss_rate"]:
        note += (
            " Only labels that contradict the model were rechecked, so the guarantee allows for "
            f"{100 * miss_rate:g}% of its errors being hidden by a wrong label that agrees (audit.miss_rate)."
        )
    if rechecks["queued"]:
        note += f" In the queue (`reviewdesk worklist --adjudicate`): {rechecks['queued']:,}."
    return note


def _load_note(traffic: BuildTraffic, selection: Evaluation) -> str:
    if traffic["coverage_from"] == "labels" or traffic["basis"] is None:
        return (
            "The desk's load rests on the labelled cases' coverage, since no recent case has or can get this model's "
            "scores. Harder traffic would make more work."
        )
    coverage = (selection["per_day"]["accepted"] or 0) / (selection["per_day"]["cases"] or 1)
    note = (
        f"The desk's load rests on the recent traffic's own confidences. Its coverage is {coverage:.1%}, and the "
        f"labelled cases' {selection['coverage']:.1%}. Cases: {describe_basis(traffic['basis'])}."
    )
    if (selection["coverage"] or 0) - coverage > LARGE_COVERAGE_GAP:
        return f"{note} The risk holds only for traffic like the labelled cases, so label some of it."
    return MethodNote(note)


def _test_notes(test: HeldOut, max_risk: float) -> Iterator[str]:
    if test["risk"] is None or test["at_least"] is None:
        yield "No case of the test population was accepted, so it says nothing of risk."
    elif test["at_least"] <= max_risk < test["risk"]:
        yield (
            f"The test's risk, {test['risk']:.2%} at {test['coverage']:.1%} coverage, is over the target, by no more "
            "than chance can explain."
        )
    if test["spurious_risk"]:
        yield (
            "The test's labels have not been rechecked. Going by the verdicts so far, wrong labels add "
            f"{test['spurious_risk']:.2%} to its risk, so that was taken off, though not off its count of errors or "
            "the top of its range. For a surer test, adjudicate the queue and build again."
        )
    if failed := [name for name, own in test["devices"].items() if own["verdict"] == "failed"]:
        yield f"On the test population, {listed(failed, most=7)} failed the target. Consider always_review."
    if not test["desk"]["copes"]:
        yield f"At the test's coverage, the desk would lack {test['desk']['missing_hours']:,.1f} reviewer hours a week."
    if test["looks"] > 1:
        yield (
            f"The test population has now been used {test['looks']} times, and {test['unseen_cases']:,} of its "
            f"{test['cases']:,} cases are new. The more choices you base on it, the better it makes a release look."
        )
