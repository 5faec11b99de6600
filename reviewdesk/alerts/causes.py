"""Find an incident's cause, by comparing the cases of its first days with those of the days before it.

This is the only part of the alerts that reads cases. A cause is cached under the files and the question that it came
from, so an incident is examined again only when one of those days changes.
"""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import POOL, with_total
from reviewdesk.alerts.incident_day import IncidentDay
from reviewdesk.alerts.observations import Cause, Measure
from reviewdesk.database import Database, identifier, literal, parquet, query_file
from reviewdesk.lake.erasures import ERASED
from reviewdesk.lake.holds import NO_VALUE
from reviewdesk.stats.attribution import distribution_shift, onset, responsible_group

FIRST_DAYS = 14  # of an incident. Later ones may be under a hold, or partly fixed
BASELINE_DAYS, MISTAKE_DAYS = 14, 42  # before it opened. Mistakes are few, and are reported late
ENOUGH_CASES, MIN_DAYS = 200_000, 3  # for coverage and fallbacks, no more days are read than it takes to have these
ONSET_Z = 3.5  # a change point counts only beyond this, since it is the best of many
PROPERTIES = ("brightness", "megapixels", "sharpness")  # a change in one can move those after it
NEARLY = 0.8  # so the first is named if it moved this part as much as any other
MIN_MOVED = 0.03  # of the photos
MIN_PHOTOS, USUAL_SHARE = 100, 0.5  # a slice value is new unless it had so many photos, and this part of its share

ACCEPTABLE = "(decision = 'accept' or holds is not null)"  # by the release, whatever a hold then did


class Question(NamedTuple):
    """With the cases of `days`, all that a cause depends on."""

    days: list[date]
    opened_on: date
    counted: str  # SQL for the cases that the rate is of
    event: str  # SQL for those of them that have become more frequent
    devices: str  # SQL for the incident's devices
    judged_devices: list[str]  # the others are pooled
    slices: list[str]
    about_mistakes: bool = False
    risk_since: date | None = None  # for `risk_above_target`, the first day of the window that showed it ...
    target_share: float | None = None  # ... and the target over the risk


class CauseFinder:
    def __init__(
        self, db: Database, files: Mapping[str, Sequence[str]], root: Path, slices: list[str], cached: dict[str, Any]
    ) -> None:
        """`files` are the Parquet files of `cases` by day, relative to `root`. `cached` is an earlier `found`."""
        self.db, self.files, self.root, self.slices, self.cached = db, files, root, slices, cached
        self.found: dict[str, Any] = {}

    def __call__(self, measure: Measure, first: IncidentDay) -> Cause:
        question = _question(measure, first, self.slices)
        key = hashlib.sha256(repr((question, self._files(question.days))).encode()).hexdigest()
        self.found[key] = self.cached.get(key) or self._examine(question)
        return Cause(*self.found[key])

    def _files(self, days: list[date]) -> list[str]:
        return [file for day in days for file in self.files.get(str(day), ())]

    def _cases(self, question: Question, days: list[date]) -> str:
        """SQL for the incident's cases on these days. Slices are packed, so that their names cannot collide."""
        own = (f"if(is_erased(case_id), '{ERASED}', {identifier(name)})" for name in question.slices[1:])
        values = ", ".join(["judged_device", *own])
        return f"""(
            select
                case_id, day, decision, holds, predicted_class, outcome_labels,
                -- The labels of the cases that a hold recalled are no sample.
                is_error and holds is null as is_error, labelled_unprompted and holds is null as labelled_unprompted,
                {", ".join(PROPERTIES)},
                if(device in {_list(question.judged_devices)}, device, '{POOL}') as judged_device,
                [{values}]::varchar[] as slice_values
            from {parquet(self.root / file for file in self._files(days))}
            where {question.devices}
        )"""

    def _examine(self, question: Question) -> Cause:
        days, began, trial, target_share = question.days, question.opened_on, "1", None
        if not self._files(days):
            return Cause(str(began))
        if question.about_mistakes:
            began, has_baseline, trial = self._onset(question)
            if not has_baseline:
                days, target_share = [day for day in days if day >= began], question.target_share
        cases, cause = self._cases(question, days), Cause(str(began))
        parts = {"cases": cases, "began": began, "counted": question.counted, "event": question.event}
        query = query_file("alerts/slice_changes", **parts, trial=trial, names=_list(question.slices))
        rows = self.db.sql(f"from {query}").fetchnumpy()
        chosen, is_usual = "true", True
        # Erased cases must not pass for those without a value, which a hold could then be advised on.
        if (at := _responsible_value(rows, target_share)) is not None and rows["value"][at] != ERASED:
            name, value = rows["slice"][at], rows["value"][at]
            of_cases, of_events = (
                float(rows[each][at] / rows[f"all_{each}"][at]) for each in ("cases", "events_after")
            )
            cause = cause._replace(slice=name, value=value, share_of_cases=of_cases, share_of_events=of_events)
            chosen = f"coalesce(slice_values[{question.slices.index(name) + 1}], '{NO_VALUE}') = {literal(value)}"
            is_usual = rows["trials_before"][at] > USUAL_SHARE * cause.share_of_cases * rows["all_trials_before"][at]
        photos = self.db.sql(f"from {query_file('alerts/photo_sample', cases=cases, began=began, chosen=chosen)}")
        return cause._replace(**_moved_property(photos.fetchnumpy(), is_usual))

    def _onset(self, question: Question) -> tuple[date, bool, str]:
        """The first day of the wrong cases, whether earlier days were better, and SQL for a case's weight as a trial.

        A checked case is one trial. An unchecked one counts by the chance that a mistake in it has drawn a complaint by
        now, so that neither a slice nor a day is blamed for being checked more often.
        """
        query = query_file("alerts/daily_mistakes", cases=self._cases(question, question.days))
        rows = self.db.sql(f"from {query}").fetchnumpy()
        days = rows.pop("day").astype("datetime64[D]").tolist()
        exposed = rows["unchecked"] * rows["reported"]
        expected = exposed.sum() * rows["errors"].sum()  # complaints times checks, if every mistake drew one
        chance = min(rows["complaints"].sum() * rows["checks"].sum() / expected, 1) if expected else 1
        by_day = "".join(
            f" when day = '{day}' then {chance * part:.6f}" for day, part in zip(days, rows["reported"], strict=True)
        )
        trial = f"case when labelled_unprompted then 1{by_day} end"
        if latest := sum(day <= question.opened_on for day in days):
            at, z = onset(rows["errors"] + rows["complaints"], rows["checks"] + chance * exposed, latest - 1)
            if z > (ONSET_Z if question.risk_since else 0):
                return days[at], True, trial
        return question.risk_since or question.opened_on, False, trial


def _question(measure: Measure, first: IncidentDay, slices: list[str]) -> Question:
    history, index = first.judged.history, first.index
    # An overall incident leaves out the devices that have one of their own.
    apart = [device for device, is_open in zip(history.devices, first.is_open[index, 1:], strict=True) if is_open]
    devices = f"judged_device = {literal(first.device)}" if first.device else f"judged_device not in {_list(apart)}"
    after = list(range(index, min(first.end, index + FIRST_DAYS)))
    before = [
        at for at in range(index - 1, max(index - MISTAKE_DAYS, 0) - 1, -1) if not first.is_open[at, first.column]
    ]
    about_mistakes = measure in ("mistakes", "risk")
    if about_mistakes:
        counted, event = "decision = 'accept'", "is_error is true"
    else:
        cases = with_total(history.cases[: after[-1] + 1])[:, first.column]
        after = _enough(after, cases)
        weekend = {history.days[at].weekday() >= 5 for at in after}
        alike = [at for at in before if (history.days[at].weekday() >= 5) in weekend]
        before = _enough([at for at in alike if history.releases[at] == history.releases[index]][:BASELINE_DAYS], cases)
        counted, event = "predicted_class is not null", ACCEPTABLE if first.coverage_rose else f"not {ACCEPTABLE}"
        if measure == "fallbacks":
            counted, event = "true", "predicted_class is null"
    seen = history.cases[min(before + after) : after[-1] + 1].sum(0)
    own = [device for device, has_cases in zip(history.devices, seen, strict=True) if has_cases and device != POOL]
    days = [history.days[at] for at in sorted(before + after)]
    question = Question(days, first.day, counted, event, devices, own, ["device", *slices], about_mistakes)
    if measure == "risk":
        share = first.judged.max_risk / first.judged.risk.estimate.value[first.risk_window, index, first.column]
        return question._replace(risk_since=first.sampled_since(first.risk_window), target_share=round(float(share), 6))
    return question


def _enough(indices: list[int], cases: np.ndarray) -> list[int]:
    return indices[: max(int(np.searchsorted(cases[indices].cumsum(), ENOUGH_CASES)) + 1, MIN_DAYS)]


def _list(names: list[str]) -> str:
    return f"[{', '.join(map(literal, names))}]"


def _responsible_value(rows: dict[str, Any], target_share: float | None) -> int | None:
    """The index of the row of `slice_changes` that accounts for the change."""

    def table(period: str) -> np.ndarray:
        own, every = (np.array([rows[f"{of}events_{period}"], rows[f"{of}trials_{period}"]]) for of in ("", "all_"))
        return np.maximum([[events, trials - events] for events, trials in (own, every - own)], 0)

    if not len(rows["value"]) or not (target_share or rows["all_trials_before"][0]):
        return None
    usual_rate = target_share and target_share * rows["all_events_after"][0] / rows["all_trials_after"][0]
    return responsible_group(table("before"), table("after"), usual_rate)


def _moved_property(photos: dict[str, Any], is_usual: bool) -> dict[str, Any]:
    """The fields of a `Cause` for the property that moved, from the rows of `photo_sample`.

    A slice value that `is_usual` is compared with its own earlier photos, and a new one with all earlier photos.
    """
    is_after, is_chosen = photos["is_after"], photos["is_chosen"]
    rows = is_chosen if is_usual and (is_chosen & ~is_after).sum() >= MIN_PHOTOS else slice(None)
    devices = np.unique(photos["judged_device"][rows], return_inverse=True)[1]
    shifts = {}
    for name in PROPERTIES:
        values = np.ma.filled(photos[name][rows], np.nan)
        if (
            shift := distribution_shift(values, is_after[rows], photos["day"][rows], devices)
        ) and shift.share >= MIN_MOVED:
            shifts[name] = shift
    for name, shift in shifts.items():
        if shift.share >= NEARLY * max(other.share for other in shifts.values()):
            return {"property": name, "before": round(shift.before, 6), "after": round(shift.after, 6)}
    return {}
