"""Steps that change which cases are accepted: holds, rollbacks and new releases."""

from collections.abc import Iterator
from datetime import date
from itertools import starmap

from reviewdesk.advice.situation import Situation, advise, culprits, show_cases
from reviewdesk.alerts.consequences import MISTAKES, short_cause
from reviewdesk.alerts.rates import LABEL_LAG_DAYS
from reviewdesk.database import one, records
from reviewdesk.holds.summary import summarize_holds
from reviewdesk.lake.holds import DEVICE, has_value
from reviewdesk.lake.store import Record
from reviewdesk.runs.steps import Advice, Subject
from reviewdesk.wording import counted, slice_value

ONSET_ERROR = 2  # days by which mistakes may be dated before or after the release that brought them
BUILD = ["release", "build", "--from-production"]
RELEASE = Subject("release")


def stop_mistakes(now: Situation) -> Iterator[Advice]:
    """Hold the cases that account for the mistakes. If none do, the release itself has to change."""
    held = {(hold.slice, hold.value) for hold in now.holds}
    for incident in now.of_kind(*reversed(MISTAKES)):
        if not (named := culprits(incident)):
            yield from _change_release(now, incident)
        elif held.isdisjoint(named):
            yield _look(incident) if _is_within_target(now, incident, named) else _hold(now, incident, named)


def end_holds(now: Situation) -> Iterator[Advice]:
    for hold, summary in zip(now.holds, summarize_holds(now.project, now.holds), strict=True):
        subject, changes = slice_value(hold.slice, hold.value), Subject("hold", [f"{hold.slice}={hold.value}"])
        if summary["verdict"] == "lift":
            reason = f"At most {summary['risk_high']:.1%} of the cases that it holds back would now be wrong."
            command = ["hold", "lift", str(hold.hold_id)]
            yield advise("lift", f"Lift the hold on {subject}.", reason, command=command, changes=changes)
        elif summary["verdict"] == "keep" and (hold.slice, hold.value) not in now.advised_fixes:
            reason = f"About {summary['risk']:.1%} of the cases that it holds back would still be wrong."
            action = f"Have {subject} fixed, and keep its hold until then."
            yield advise("fix", action, reason, command=["hold", "list"], changes=changes)


def save_work(now: Situation) -> Iterator[Advice]:
    from reviewdesk.release.savings import possible_saving

    if now.of_kind(*MISTAKES):
        return
    if (build := _waiting_build(now)) and build["certified"]:
        yield _promote(build)
    elif saving := possible_saving(now.project):
        yield advise(
            "build",
            f"Build a release from production, to save about {counted(saving['hours_a_week'], 'desk hour')} a week.",
            f"The model could accept {saving['coverage_then']:.0%} of the photos, up from {saving['coverage']:.0%}. "
            f"About {saving['risk_then']:.1%} of those would be wrong, which leaves less room under the target.",
            command=BUILD,
            changes=RELEASE,
        )


def _is_within_target(now: Situation, incident: Record, named: list[tuple[str, str]]) -> bool:
    """Whether the labels of these cases say that mistakes, although more frequent, are still too few for a hold."""
    max_risk = now.project.settings.policy.max_risk
    query = f"""
        select
            count(*) filter (labelled_unprompted) * {max_risk} >= 1
            and avg(is_error::int) filter (labelled_unprompted) <= {max_risk}
            and count(*) filter (is_error) / count(*) <= {max_risk}
        from cases
        where day >= '{incident["began_on"]}' and decision = 'accept' and {" and ".join(starmap(has_value, named))}
    """
    return incident["kind"] == "confident_errors" and bool(one(now.db, query))


def _look(incident: Record) -> Advice:
    action = "Look at the mistakes, to see whether they are real and what they share."
    return advise("look", action, incident["headline"], command=show_cases(incident), incident=incident)


def _hold(now: Situation, incident: Record, named: list[tuple[str, str]]) -> Advice:
    """A slice value on one device can be stopped by either hold, so the one that costs less is advised."""
    from reviewdesk.holds.cost import hold_cost

    costs = {each: hold_cost(now.project, *each) for each in named}
    (name, value), cost = min(costs.items(), key=lambda item: item[1]["cases_per_day"] if item[1] else 0)
    if cost:
        now.advised_holds[name, value] = cost["days"]
    effect = cost and (
        f"A hold sends the desk about {counted(cost['cases_per_day'], 'more case')} a day, which is "
        f"{cost['hours_per_week']:,.1f} hours a week."
    )
    logged = "Your log brings its own decisions, so your service must stop accepting them too."
    cause = short_cause(incident)
    option = ["--device", value] if name == DEVICE else ["--slice", f"{name}={value}"]
    return advise(
        "hold",
        f"Hold {value if name == DEVICE else f'the cases with {slice_value(name, value)}'}.",
        incident["headline"],
        f"The mistakes come from {cause}, since {incident['began_on']}." if cause != "photos" else None,
        effect or None,
        logged if cost and cost["logged"] else None,
        command=["hold", "add", *option, "--note", f"alert {incident['alert_id']}"],
        incident=incident,
        changes=Subject("hold", ["=".join(each) for each in named]),
    )


def _change_release(now: Situation, incident: Record) -> Iterator[Advice]:
    activation, first_day = _active_release(now)
    reason = incident["headline"]
    if activation and activation["replaced"]:
        if incident["opened_on"] < first_day and (now.run.day - first_day).days <= LABEL_LAG_DAYS:
            return  # the release has been changed since, and its labels are not in yet
        if activation["action"] != "rollback" and abs((incident["began_on"] - first_day).days) <= ONSET_ERROR:
            yield advise(
                "rollback",
                f"Roll back to release {activation['replaced']}.",
                reason,
                f"It began when release {activation['release']} took over, on {first_day}.",
                command=["release", "rollback"],
                incident=incident,
                changes=RELEASE,
            )
            return
    build = _waiting_build(now)
    if build and build["happened_at"].date() < incident["opened_on"]:
        build = None  # it knew nothing of these mistakes
    if incident["kind"] != "risk_above_target":
        yield _look(incident)
    elif build and build["certified"]:
        yield _promote(build, incident)
    elif build and build["conflict"]:
        action, command = "Resolve the conflict that stopped the last build.", ["release", "list"]
        yield advise("build", action, reason, build["message"], command=command, incident=incident, changes=RELEASE)
    else:
        action, why = "Build a stricter release from production.", "No one device or slice accounts for it."
        yield advise("build", action, reason, why, command=BUILD, incident=incident, changes=RELEASE)


def _promote(build: Record, incident: Record | None = None) -> Advice:
    return advise(
        "promote",
        f"Promote release {build['release']}, if its report satisfies you.",
        incident["headline"] if incident else None,
        f"It was certified on {build['happened_at'].date()}, and decides no case until it is promoted.",
        command=["release", "promote", build["release"]],
        incident=incident,
        changes=RELEASE,
    )


def _active_release(now: Situation) -> tuple[Record | None, date]:
    """Its row of `releases`, and the day on which it last took over: the run's day if it has decided no case."""
    query = """
        with decided as (
            select day, bool_or(list_contains(string_split(releases, ' '), release)) as by_it
            from daily_devices, (select release from releases where active)
            group by day
        )
        select *, (
            select min(day) from decided where by_it and day > (select max(day) from decided where not by_it)
        ) as first_day
        from releases
        where active
    """
    activation = next(iter(records(now.db, query)), None)
    return activation, (activation and activation["first_day"]) or now.run.day


def _waiting_build(now: Situation) -> Record | None:
    """The latest build, if it is recent and no release has been activated since."""
    last = next(iter(records(now.db, "from releases order by event desc limit 1")), None)
    if last and last["action"] == "build" and (now.run.day - last["happened_at"].date()).days <= LABEL_LAG_DAYS:
        return last
    return None
