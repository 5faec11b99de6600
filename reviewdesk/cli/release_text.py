"""The release commands' results, for people."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from reviewdesk.cli.common import table
from reviewdesk.cli.staff_command import longest_wait
from reviewdesk.wording import UNDEFINED, counted, listed, number, percent

if TYPE_CHECKING:
    from reviewdesk.capacity.workload import DeskFigures
    from reviewdesk.lake.store import Record
    from reviewdesk.release.promotion import Activation
    from reviewdesk.release.replay import Replay
    from reviewdesk.release.results import BuildResult, Evaluation, HeldOut
    from reviewdesk.release.risk_comparison import RiskComparison
    from reviewdesk.release.show import ReleaseDetails
    from reviewdesk.scoring.manifest import Proof

SAME_COVERAGE = 0.0005


def built(result: BuildResult) -> str:
    if conflict := result["conflict"]:
        unopened = "" if result["test"] or result["production"] else " The test population was not opened."
        parts = [f"No release was made. Conflict: {conflict['kind']}.{unopened}", conflict["message"]]
        return "\n\n".join([*parts, *_evidence(result)])
    name, sample = result["release"], result["production"]
    scores = " --scores FILE" if sample and sample["scores"] == "file" else ""
    heading = f"Release {name} is ready. {_policy(result)}\n{_guarantee(result)}"
    return "\n\n".join(
        [heading, *_evidence(result), f"Next: reviewdesk release replay {name}{scores}, then release promote {name}"]
    )


def shown(result: ReleaseDetails) -> str:
    as_built = cast("BuildResult", result)
    revision = f" of revision {result['model_revision']}" if result["model_revision"] else ""
    lines = [
        f"Release {result['release']} is {'active' if result['active'] else 'not active'}. {_policy(result)}",
        _guarantee(as_built),
        f"Classes: {listed(result['classes'], most=10)}",
        f"Decides: {'images, and ' if result['has_model'] else ''}scored logs{revision}",
        *([f"Always reviewed: {listed(result['always_review'])}"] if result["always_review"] else []),
        *([proof(result["preprocessing_proof"])] if result["has_model"] else []),
        *([f"Occlusion test: {_explanation(result['explanation'])}"] if result["has_model"] else []),
        "History (UTC): "
        + "; ".join(
            f"{event['action']} {event['at'][:16].replace('T', ' ')}"
            for event in [{"action": "made", "at": result["created_at"]}, *result["history"]]
        ),
    ]
    return "\n\n".join(["\n".join(lines), *(_evidence(as_built) if "selection" in result else [])])


def proof(found: Proof | None) -> str:
    if found is None:
        return (
            "Its preprocessing is unchecked: if [model] is not how the model was trained, its scores are wrong. "
            "Prove it with `reviewdesk release adopt --expect FILE`."
        )
    images = counted(found["images"], "image")
    return f"Its preprocessing is proven: on {images}, our logits are within {found['gap']:g} of yours."


def _explanation(latest: Record | None) -> str:
    if latest is None:
        return "none yet. Run `reviewdesk explain --release ID`."
    return f"{latest['verdict']}, on {latest['created_at'][:10]}. {latest['reason']} See {latest['report']}"


def made_active(result: Activation) -> str:
    if result["replaced"] == result["release"]:
        return f"Release {result['release']} is active already."
    instead = f", in place of {result['replaced']}" if result["replaced"] else ""
    return f"Release {result['release']} is active{instead}. It decides new cases from the next run on."


def replayed(result: Replay) -> str:
    from reviewdesk.capacity.redeciding import describe_basis

    traffic, desk = result["traffic"], result["desk"]
    other = f"the active release, {result['active_release']}" if result["active_release"] else "the stored decisions"
    candidate = f"Release {result['release']}"
    if result["other_model"]:
        candidate = f"{result['other_model']}, under the thresholds of release {result['release']},"
    heading = (
        f"{candidate} beside {other}, from {traffic['first_day']} to {traffic['last_day']}.\n"
        f"Cases: {describe_basis(result['basis'])}."
    )
    rows = [
        [
            name,
            own["cases"],
            *map(percent, own["coverage"].values()),
            own["newly_accepted"],
            own["newly_referred"],
            own["class_changed"],
        ]
        for name, own in [*result["devices"].items(), ("(all)", result)]
    ]
    coverage = table(
        ["device", "cases", "coverage now", "candidate", "newly accepted", "newly referred", "class changed"], rows
    )
    load = table(
        ["a week", "referrals", "audits", "reviewer hours", "rostered", "peak backlog", "worst wait", "copes"],
        [[name, *_desk(desk[side])] for name, side in (("now", "active"), ("candidate", "candidate"))],
    )
    return "\n\n".join([heading, coverage, load, _risks(result), "Nothing was changed."])


def _risks(result: Replay) -> str:
    if (risk := result["risk"]) is None:
        return (
            "Risk cannot be compared: too few of the cases that they accept have a usable label. Answer the audits on "
            "the worklist, and run again. Training receipts do not count, nor cases that another model cannot score."
        )
    verdict = _replay_verdict(risk, result["coverage"]["candidate"] - result["coverage"]["active"])
    rows = [
        [name, *(percent(dict(risk)[side + end], 2) for end in ("", "_low", "_high"))]  # type: ignore[arg-type]
        for name, side in (("now", "active"), ("candidate", "candidate"))
    ]
    ends = (risk["difference"], risk["difference_low"], risk["difference_high"])
    rows.append(["difference, in points", *(f"{100 * end:+.2f}" for end in ends)])
    trained = f" {risk['left_out']:,} more, of receipts in the train population, are left out." * bool(risk["left_out"])
    heading = (
        f"On the same {risk['sampled']:,} labelled cases, from {risk['first_day']} to {risk['last_day']}.{trained}"
    )
    return f"{heading}\n{table(['', 'risk', 'low', 'high'], rows)}\n{verdict}"


def _replay_verdict(risk: RiskComparison, gain: float) -> str:
    """Which policy is better, on risk and coverage together, and how the candidate stands to the target."""
    change, target = f"{100 * abs(risk['difference']):.2f} points", f"the {100 * risk['max_risk']:g}% target"
    accepts = f"it accepts {100 * abs(gain):.1f} points {'more' if gain > 0 else 'less'} of the traffic"
    if abs(gain) < SAME_COVERAGE:
        gain, accepts = 0, "it accepts as much of the traffic"
    if risk["better"] is None:
        verdict = f"These labels cannot tell whether the candidate's risk is lower or higher, and {accepts}."
    elif risk["better"] == "candidate":
        verdict = f"The candidate is {'better' if gain >= 0 else 'a trade'}: its risk is {change} lower, and {accepts}."
    else:
        verdict = f"The candidate is {'worse' if gain <= 0 else 'a trade'}: its risk is {change} higher, and {accepts}."
    if risk["candidate_low"] > risk["max_risk"]:
        return f"{verdict} Its risk is over {target}."
    within = risk["candidate_high"] <= risk["max_risk"]
    return f"{verdict} Its risk is {'within' if within else 'not shown to be over'} {target}."


def _desk(load: DeskFigures) -> list[str]:
    work = [number(load["referred"]), number(load["audits"]), number(load["reviewer_hours"], 1)]
    if load["copes"] is None:
        return [*work, "no roster", *[UNDEFINED] * 3]
    queue = [number(load["peak_backlog"]), longest_wait(load), "yes" if load["copes"] else "no"]
    return [*work, number(load["rostered_hours"], 1), *queue]


def _policy(result: BuildResult | ReleaseDetails) -> str:
    threshold = f"Threshold {result['threshold']:.6g}"
    if own := [f"{value:.6g} for {device}" for device, value in result["device_thresholds"].items()]:
        threshold = f"Thresholds {listed(own, most=10)}; {result['threshold']:.6g} for any other device"
    return f"{threshold}, temperature {result['temperature']:.4g}."


def _guarantee(result: BuildResult) -> str:
    limits = result["limits"]
    target = f"{100 * limits['max_risk']:g}%"
    if result["certified"]:
        bound = result["selection"]["guarantee"]
        promise = f"Certified: risk is at most {target} with {100 * limits['assurance']:g}% assurance ({bound} bound)"
        if "rechecks" in result and (miss_rate := result["rechecks"]["miss_rate"]):
            return f"{promise}, if wrong labels hide at most {100 * miss_rate:g}% of the model's errors."
        return f"{promise}."
    how = "chosen on observed risk" if "selection" in result else "adopted as it was"
    return f"Not certified: it was {how}, so it has no guarantee of its {target} target."


def _evidence(result: BuildResult) -> list[str]:
    parts = []
    test, sample = result["test"], result.get("production")
    found = test or (cast("Evaluation", result["selection"]) if sample and "devices" in result["selection"] else None)
    if found:
        rows = [
            [
                name,
                own["cases"],
                percent(own["coverage"]),
                percent(own["risk"], 2),
                "" if own["risk"] is None else f"{own['risk_low']:.2%} to {own['risk_high']:.2%}",
                number(own["reviews_per_100"], 1),
                own.get("verdict", ""),
            ]
            for name, own in [*found["devices"].items(), ("(all)", found)]
        ]
        devices = table(["device", "cases", "coverage", "risk", "interval", "reviews per 100", "verdict"], rows)
        title, desk = f"Test population, look {test['looks']}" if test else "Production sample", found["desk"]
        load = (
            f"At {found['per_day']['cases']:,.0f} cases a day: {desk['reviewer_hours']:,.1f} reviewer hours a week of "
            f"{desk['rostered_hours']:,.1f} rostered; worst wait {longest_wait(desk)}."
        )
        parts += [f"{title}:\n{devices}", f"{_recall(test)}\n{load}" if test else load]
    return [*parts, "\n".join([*(f"Note: {note}" for note in result["notes"]), f"Report: {result['report']}"])]


def _recall(test: HeldOut) -> str:
    recall = [
        f"{name}: {percent(share)} ({percent(test['class_recall_accepted'][name])})"
        for name, share in test["class_recall"].items()
    ]
    return f"Class recall of the model (in brackets, among accepted cases): {listed(recall, most=10)}."
