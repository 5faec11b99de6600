"""Explain why no threshold meets the limits, and quantify the remedy."""

import json
from functools import partial
from math import ceil

import numpy as np

from reviewdesk.capacity.recent_traffic import POOL
from reviewdesk.capacity.workload import DeskFigures
from reviewdesk.release.production_source import ProductionSource
from reviewdesk.release.results import Conflict, HeldOut, Remedy
from reviewdesk.release.search import Search
from reviewdesk.release.split_source import SplitSource
from reviewdesk.settings.schema import PolicySettings
from reviewdesk.stats.bounds import within
from reviewdesk.stats.device_check import judge_devices
from reviewdesk.stats.estimation import RiskEstimate, estimate_risk
from reviewdesk.stats.remedies import growth_needed, labels_needed
from reviewdesk.wording import listed, percent

_first_few = partial(listed, most=7)


def explain_conflict(search: Search, source: SplitSource | ProductionSource) -> Conflict:
    match search.finding.conflict:
        case "model_quality":
            return _model_quality(search)
        case "labels":
            return _labels(search, source.threshold_share) if isinstance(source, SplitSource) else _days(search, source)
        case "capacity":
            return _capacity(search)
        case _:
            return _device(search)


def failed_test(test: HeldOut, limits: PolicySettings) -> Conflict | None:
    if test["at_least"] is None or test["at_least"] <= limits.max_risk:
        return None
    message = (
        f"At the frozen threshold of {test['threshold']:.6g}, the test population's risk is {_figures(test)}, and so "
        f"at least {test['at_least']:.2%}: over {_target(limits)}. The target allows about "
        f"{int(limits.max_risk * test['accepted']):,} errors among its {test['accepted']:,} accepted cases, and there "
        f"are {test['errors']:,}. The populations may differ, or labels be wrong: see which devices and classes "
        "stand out in the report. Add labelled receipts before you try again, since every look at the test is counted."
    )
    if test["spurious_risk"]:
        message += f" That risk already leaves out {test['spurious_risk']:.2%} for wrong labels; the count does not."
    return {"kind": "test", "message": message}


def _model_quality(search: Search) -> Conflict:
    limits, best, grid = search.limits, search.best, search.certificate.grid
    if best is None:
        most, reviewed = float(grid.coverage.max(initial=0)), search.cases.mix.reviewed
        message = (
            f"No threshold reaches min_coverage = {limits.min_coverage:g}. At most {most:.1%} of the traffic can be "
            f"accepted: {reviewed:.1%} is under always_review, and {max(1 - most - reviewed, 0):.1%} cannot be scored. "
            "Lower min_coverage, shorten always_review, or mend the scores."
        )
        return {"kind": "model_quality", "message": message, "best_risk": None, "best_coverage": most}

    widest = float(grid.coverage[within(grid.risk, limits.max_risk)].max(initial=0))
    provable = float(grid.bound[grid.coverage >= limits.min_coverage - 1e-9].min(initial=1))
    sentences = [
        f"No threshold meets {_target(limits)} with a coverage of {limits.min_coverage:.0%} or more. The best within "
        f"reach is an observed risk of {best.risk:.2%} at {best.coverage:.1%} coverage "
        f"(threshold {search.threshold(best.cutoff):.6g}).",
        f"The observed risk meets the target only up to {widest:.1%} coverage." if widest else "",
        "If the labels are right, it takes a better model, or a max_risk of about "
        f"{percent(best.risk if search.empirical else provable)}.",
    ]
    verdicts = judge_devices(search.cases, best.cutoff, limits.max_risk, limits.assurance)
    failed = tuple(name for name, judged in verdicts.items() if judged["verdict"] == "failed")
    if failed and (without := search.reviewing(failed)).finding.conflict in (None, "capacity"):
        sentences.append(f"Or set aside {listed(failed)}: {_remedy_text(_outcome(without))}")
    message = " ".join(filter(None, sentences))
    return {
        "kind": "model_quality",
        "message": message,
        "best_risk": best.risk,
        "best_coverage": best.coverage,
        "provable_risk": provable,
    }


def _labels(search: Search, threshold_share: float) -> Conflict:
    limits, cases = search.limits, search.cases
    if cases.mix.unlabelled:
        devices = _first_few([f"{name} ({share:.1%})" for name, share in cases.mix.unlabelled.items()])
        cause = (
            f"The threshold population has no labels for a part of the traffic, so nothing can be certified: {devices}."
        )
    else:
        cause = (
            f"The observed risk can meet {_target(limits)} ({_figures(_outcome(search))}), but "
            f"{cases.receipts:,} labelled receipts cannot certify that with {limits.assurance * 100:g}% assurance."
        )
        if miss_rate := cases.noise.miss_rate:
            cause += (
                f" Only contradictions were rechecked, so with audit.miss_rate = {miss_rate:g} the labels must show "
                f"a risk under {cases.noise.observable(limits.max_risk):.2%}."
            )
    if POOL in cases.mix.unlabelled:
        remedy = "There are too many to label each. If `device` holds serial numbers, give the device's model instead."
        return {"kind": "labels", "message": f"{cause} {remedy}", "receipts": None, "by_device": {}}
    other_ways = "put such devices under always_review" if cases.mix.unlabelled else "raise max_risk"
    other_ways = f"Or {other_ways}, or build with --empirical, which guarantees nothing."
    needed = labels_needed(cases, limits.max_risk, limits.assurance, limits.min_coverage)
    if needed is None:
        remedy = "It is too near the target for any practical number of labels, and needs a better model."
        return {"kind": "labels", "message": f"{cause} {remedy} {other_ways}", "receipts": None, "by_device": {}}
    receipts = sum(needed.values())
    devices = _first_few([f"{count:,} of {name}" for name, count in needed.items()])
    remedy = (
        f"About {receipts:,} more in the threshold population would do ({devices}): write threshold in their "
        "population column, and run `reviewdesk split FILE`."
    )
    if threshold_share:
        remedy += f" Split among all the populations, it takes about {ceil(receipts / threshold_share):,}."
    message = f"{cause} {remedy} {other_ways}"
    return {"kind": "labels", "message": message, "receipts": receipts, "by_device": needed}


def _days(search: Search, source: ProductionSource) -> Conflict:
    """The `labels` conflict of a production sample, whose remedy is more days."""
    limits, sample = search.limits, source.figures
    cause = (
        f"The observed risk can meet {_target(limits)} ({_figures(_outcome(search))}), but {sample['audits']:,} audits "
        f"and {sample['referrals']:,} referrals since {sample['first_day']} cannot certify that."
    )
    growth = growth_needed(search.cases, limits.max_risk, search.assurance, limits.min_coverage)
    days = ceil((growth - 1) * sample["days"]) if growth else None
    if days:
        remedy = f"Wait about {days:,} more days, raise audit.rate, or take in earlier days with --since DATE."
    elif sample["unsettled"] or sample["unlabelled"]:
        remedy = "Answer the worklist and adjudicate its disputes, since open cases are counted as errors."
    else:
        remedy = "It is too near the target for any practical number of audits. Raise max_risk, or try a better model."
    return {"kind": "labels", "message": f"{cause} {remedy}", "receipts": None, "by_device": {}, "days": days}


def _capacity(search: Search) -> Conflict:
    at, settings = _outcome(search), search.settings
    load, desk = at["desk"], settings.desk
    causes = []
    if (wait := load["longest_wait_hours"]) is None:
        causes.append("the backlog would grow without limit")
    elif wait > desk.max_wait_hours:
        causes.append(f"a case would wait {wait:,} hours, over max_wait_hours = {desk.max_wait_hours:g}")
    if load["overflow"]:
        causes.append(f"{ceil(load['overflow']):,} cases a week would overflow max_backlog = {desk.max_backlog}")
    message = (
        f"A threshold of {at['cutoff']:.6g} meets {_target(settings.policy)} (risk {_figures(at)}), but "
        f"it overloads the desk. It makes {_hours(load)}: {listed(causes)}. {_missing(load)}"
    )
    return {"kind": "capacity", "message": message, "missing_hours": load["missing_hours"], "missing": load["missing"]}


def _device(search: Search) -> Conflict:
    limits, at, failing = search.limits, _outcome(search), search.finding.failing
    estimates = {name: estimate_risk(search.cases.by_device[name], _cutoff(search)) for name in failing}
    risks = _first_few([f"{name} (risk {_figures(estimate)})" for name, estimate in estimates.items()])
    without = _outcome(search.reviewing(failing))
    message = (
        f"A threshold of {at['cutoff']:.6g} meets {_target(limits)} overall (risk {_figures(at)}), but fails it on "
        f"{risks}. No stricter one that meets the other limits fixes that. {_remedy_text(without)}"
    )
    return {"kind": "device", "message": message, "devices": list(failing), "remedy": without}


def _remedy_text(at: Remedy) -> str:
    devices, conflict = at["always_review"], at["conflict"]
    message = (
        f"With always_review = {json.dumps(devices, ensure_ascii=False)} under [policy], coverage would be "
        f"{at['coverage']:.1%}, with {_hours(at['desk'])}"
    )
    if conflict is None:
        message += ": that meets every limit."
    elif conflict == "capacity":
        message += f". {_missing(at['desk'])}"
    else:
        message += ", but the other devices " + (
            "have too few labels to be certified." if conflict == "labels" else "cannot meet the limits alone."
        )
    return message


def _outcome(search: Search) -> Remedy:
    """A search's figures at the cutoff that it chose, or that came nearest."""
    estimate, cutoff = estimate_risk(search.cases, _cutoff(search)), search.finding.cutoff
    return {
        "always_review": search.limits.always_review,
        "conflict": search.finding.conflict,
        "cutoff": None if cutoff is None else search.threshold(cutoff),
        "coverage": estimate["coverage"],
        "risk": estimate["risk"],
        "desk": search.workload(search.cases, _cutoff(search)).describe(),
    }


def _cutoff(search: Search) -> float:
    return -np.inf if search.finding.cutoff is None else search.finding.cutoff


def _target(limits: PolicySettings) -> str:
    return f"the {limits.max_risk * 100:g}% target"


def _figures(found: RiskEstimate | Remedy) -> str:
    return f"{percent(found['risk'], 2)} at {percent(found['coverage'])} coverage"


def _hours(load: DeskFigures) -> str:
    return f"{load['reviewer_hours']:,.1f} reviewer hours of work a week against {load['rostered_hours']:,.1f} rostered"


def _missing(load: DeskFigures) -> str:
    when = [f"{at['reviewer_hours']:,} on {at['day']} {at['start']}-{at['end']}" for at in load["missing"] or []]
    return f"Add {load['missing_hours']:,} reviewer hours a week: {_first_few(when)}."
