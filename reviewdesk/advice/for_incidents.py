"""Steps that deal with the input, and with changes that send cases to the desk or move the traffic."""

from collections.abc import Iterator

from reviewdesk.advice.situation import Situation, advise, culprits, show_cases
from reviewdesk.alerts.kinds import refusal_behind
from reviewdesk.database import literal, one
from reviewdesk.lake.holds import DEVICE
from reviewdesk.lake.store import Record
from reviewdesk.runs.steps import Advice, Subject
from reviewdesk.wording import photo_change, slice_value


def restore_input(now: Situation) -> Iterator[Advice]:
    for incident in now.of_kind("stale_input"):
        action = "Check the export that fills the inbox, and run again."
        yield advise("input", action, incident["headline"], command=["run"], incident=incident)


def fix_files(now: Situation) -> Iterator[Advice]:
    for incident in now.of_kind("quarantine"):
        if refusal := refusal_behind(incident, now.run.refused):
            file, others = refusal["file"], len(now.run.refused) - 1
            yield advise(
                "input",
                f"Deal with the refusal of {file}, and run again.",
                refusal["message"],
                f"Other refused files: {others:,}." if others else None,
                command=["run"],
                incident=incident,
                changes=Subject("file", [file]),
            )
        else:
            action, command = "Correct the quarantined rows, and send them again.", ["query", incident["query"]]
            yield advise("input", action, incident["headline"], command=command, incident=incident)


def fix_photos(now: Situation) -> Iterator[Advice]:
    """The model already refers these cases, so a hold would only add the good ones to the desk's work."""
    for incident in now.of_kind("fallbacks", "coverage_drift"):
        if incident["kind"] == "coverage_drift" and not _has_fallen(now, incident):
            continue
        source, since = _source(incident), incident["began_on"]
        if change := photo_change(incident["photo_property"], incident["photo_before"], incident["photo_after"]):
            action = f"Have {source} fixed: its photos have been {change} since {since}."
            action = action if source else f"Find out why photos have been {change} since {since}."
        else:
            action = f"Find out what changed on {since}{f' for {source}' if source else ''}."
        swamps = any(other["follows"] == incident["alert_id"] for other in now.of_kind("backlog"))
        now.advised_fixes.update(culprits(incident))
        yield advise(
            "fix",
            action,
            incident["headline"],
            "The extra work has swamped the desk." if swamps else "That is more work for the desk.",
            command=show_cases(incident),
            incident=incident,
        )


def confirm_changes(now: Situation) -> Iterator[Advice]:
    """These changes may well be intended."""
    for incident in now.of_kind("silent_device", "volume", "coverage_drift", "device_mix_drift"):
        if incident["kind"] == "coverage_drift" and _has_fallen(now, incident):
            continue
        device = incident["device"]
        action = {
            "silent_device": f"Check {device}, or accept its silence if it has been retired.",
            "volume": "Check why the number of cases has changed, and accept that if it is here to stay.",
            "coverage_drift": "Check why the model accepts more photos, and accept that if it was intended.",
            "device_mix_drift": f"Accept {device}'s new share of the photos, if it was intended.",
        }[incident["kind"]]
        command = ["alerts", "accept", incident["alert_id"]]
        yield advise("accept", action, incident["headline"], command=command, incident=incident)


def _has_fallen(now: Situation, incident: Record) -> bool:
    """Whether a `coverage_drift` is a fall."""
    device = literal(incident["device"]) if incident["device"] else "null"
    row = f"monitor = 'coverage' and device is not distinct from {device} and day = '{incident['opened_on']}'"
    return bool(one(now.db, f"select bool_or(coalesce(within_effect, value - expected) < 0) from monitors where {row}"))


def _source(incident: Record) -> str:
    """`app_version 5.2 on phone-b`, or as much of that as is known."""
    return " on ".join(value if name == DEVICE else slice_value(name, value) for name, value in culprits(incident))
