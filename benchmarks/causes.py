"""Measure how often an incident names a planted cause, and how often it names one where there is none.

    python benchmarks/causes.py [--projects N] [--seed S]

Each project's cases are generated, written as the warehouse writes them, and judged by the job's own code. An incident
is read twice: on the night when it opens, and a week after the change.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fleets import MONDAY, calendar, judge_true_labels
from scipy.special import expit

from reviewdesk.alerts.causes import CauseFinder
from reviewdesk.alerts.daily_counts import DailyCounts
from reviewdesk.alerts.incidents import find_incidents
from reviewdesk.alerts.observations import Observations
from reviewdesk.alerts.risk import SUMS, WINDOWS
from reviewdesk.database import scratch

DEVICES = ["phone-a", "phone-b", "scanner"]
SLICES = ["app_version", "os", "country", "merchant", "channel"]
PROPERTIES = ["brightness", "sharpness", "megapixels"]
AUDITED, COMPLAINED = 0.05, 0.3


@dataclass(frozen=True)
class Scenario:
    kind: str  # of the incident
    planted: str | None  # the slice value that changes: `old` was always there, `new` was not, `grows` was always bad
    photos: bool = False  # whether a property of the changed cases moves too
    rollout: bool = False  # whether a harmless new version spreads in the same days
    device: bool = False  # whether only phone-b changes
    part: float = 1  # of the cases, drawn at random, that change


SCENARIOS = {
    f"{name}: {story}": Scenario(kind, *parts)
    for name, kind in (("Coverage", "coverage_drift"), ("Mistakes", "confident_errors"))
    for story, parts in {
        "a version turns bad": ("old",),
        "a new version, with changed photos": ("new", True),
        "a new version on one device": ("new", False, False, True),
        "a bad version spreads": ("grows",),
        "a quarter of one device's photos change": (None, True, False, True, 0.25),
        "all cases change": (None,),
        "one device changes during a harmless rollout": (None, False, True, True),
    }.items()
}


def generate(scenario, rng, start, cases_per_day):
    """A week of the change after `start` days. Returns the cases' columns, and the property that moved.

    `os` goes with the version and with the device, `channel` with the weekend, and `merchant` has 150 values. Each
    slice value has its own coverage and risk, and each device its own photos, which also vary from day to day.
    """
    days = start + 7
    day = np.repeat(np.arange(days), rng.poisson(cases_per_day * np.where(np.arange(days) % 7 >= 5, 0.65, 1.14)))
    count, weekend, after = len(day), day % 7 >= 5, day >= start

    def draw(chance):
        return rng.random(count) < chance

    device = np.where(draw(np.where(weekend, 0.1, 0.25)), 2, draw(0.45))
    share = rng.uniform(0.15, 0.5)
    if scenario.planted == "new" or scenario.rollout:
        share = share * np.clip((day - start + 1) / 2, 0, 1)
    elif scenario.planted == "grows":
        share = np.where(after, share, 0.02)
    latest = draw(share) & ((device == 1) | (not scenario.device) | scenario.rollout)
    values = {
        "app_version": np.where(latest, 2, draw(0.6)),
        "os": draw(np.where(latest, 0.9, np.where(device == 1, 0.4, 0.15))) * 1,
        "country": rng.choice(4, count, p=[0.55, 0.2, 0.15, 0.1]),
        "merchant": np.minimum(rng.zipf(1.3, count), 150) - 1,
        "channel": draw(np.where(weekend, 0.4, 0.1)) * 1,
    }

    def own_levels():
        levels = {name: rng.normal(0, 0.2, 150) for name in SLICES}
        return sum(levels[name][value] for name, value in values.items()) + rng.normal(0, 0.05, (days, 3))[day, device]

    struck = latest if scenario.planted else ((device == 1) | (not scenario.device)) & draw(scenario.part)
    struck = struck & (after | (scenario.planted == "grows"))
    size = rng.uniform(1.5, 3) if scenario.planted or scenario.part < 1 else rng.uniform(0.6, 2)
    is_coverage = scenario.kind == "coverage_drift"
    accepted = draw(expit(np.array([2.2, 1.9, 2.6])[device] + own_levels() - size * struck * is_coverage))
    wrong = accepted & draw(expit(-4.8 + own_levels() + (size + 0.5) * struck * (not is_coverage)))
    audited = accepted & draw(AUDITED)
    known_on = np.where(audited, day + 1, np.where(wrong & draw(COMPLAINED), day + rng.geometric(0.4, count), days))

    moved = rng.choice(PROPERTIES) if scenario.photos else None
    shift = {name: rng.uniform(1.5, 4) * struck * (name == moved) for name in PROPERTIES}
    spread = {name: rng.normal(size=count) + rng.normal(0, 0.05, days)[day] - shift[name] for name in PROPERTIES}
    columns = {
        "brightness": 0.6 + 0.05 * device - 0.01 * weekend + 0.01 * values["country"] + 0.08 * spread["brightness"],
        "sharpness": np.exp(0.2 * device + 0.3 * spread["sharpness"]),
        "megapixels": np.array([2, 8, 12, 48.0])[np.digitize(spread["megapixels"] + 0.3 * device, [-1.5, 0, 1.5])],
    }
    columns |= {"day": day, "device": device, "accepted": accepted, "wrong": wrong, "audited": audited}
    return columns | values | {"known_on": known_on}, moved


def judged(cases, days):
    """The judgement of the first `days` days, with the labels that were known by then."""

    def daily(rows, on="day"):
        cells = (cases[on] * 3 + cases["device"])[rows & (cases[on] < days)]
        return np.bincount(cells, minlength=3 * days).reshape(days, 3).astype(float)

    audited, wrong, every = cases["audited"], cases["wrong"], cases["day"] >= 0
    labels = (daily(rows, "known_on") for rows in (audited, audited & wrong, ~audited & wrong))
    counts = daily(every), daily(cases["accepted"]), daily(~every), *labels
    history = DailyCounts(calendar(MONDAY, days), DEVICES, *counts, ["r"] * days)
    return judge_true_labels(history, np.zeros((len(SUMS), len(WINDOWS), days, 3)))


def write(cases, days, folder):
    """The Parquet files of `cases` after `days` days."""
    known, names = cases["known_on"] < days, pa.array([str(number) for number in range(150)])
    labels = pa.StructArray.from_arrays([np.datetime64(MONDAY) + cases["known_on"][known]], ["observed_at"])
    table = pa.table(
        {
            "case_id": pa.array(np.arange(len(known))).cast(pa.string()),
            "day": np.datetime64(MONDAY) + cases["day"],
            "device": pa.array(DEVICES).take(cases["device"]),
            "decision": pa.array(["review", "accept"]).take(cases["accepted"] * 1),
            "holds": pa.nulls(len(known), pa.list_(pa.int64())),
            "predicted_class": pa.repeat("readable", len(known)),
            "is_error": pa.array(cases["wrong"], mask=~known),
            "labelled_unprompted": cases["audited"] & known,
            "outcome_labels": pa.ListArray.from_arrays(np.r_[0, known.cumsum()].astype("int32"), labels),
        }
        | {name: cases[name] for name in PROPERTIES}
        | {name: names.take(cases[name]) for name in SLICES}
    )
    edges, files = np.searchsorted(cases["day"], range(days + 1)), {}
    for index, day in enumerate(calendar(MONDAY, days)):
        files[str(day)] = [f"{day}.parquet"]
        rows = table[edges[index] : edges[index + 1]]
        pq.write_table(rows, folder / f"{day}.parquet", compression=None, use_dictionary=False, write_statistics=False)
    return files


def measure(scenario, projects, seed, cases_per_day=3000):
    """Counts of incidents, and of those that named the planted cause or a false one, by (night, what, outcome)."""
    counts = Counter()
    with tempfile.TemporaryDirectory() as name, scratch(Path(name)) as db:
        db.execute("set threads = 1")
        for project in range(projects):
            rng, start = np.random.default_rng([seed, project]), 21 + project % 7
            cases, moved = generate(scenario, rng, start, cases_per_day)

            def first_incident(days, find_cause=None, cases=cases, start=start):
                found = find_incidents(Observations(judgement=judged(cases, days), find_cause=find_cause))
                found = [
                    row for row in found if row["kind"] == scenario.kind and (row["opened_on"] - MONDAY).days >= start
                ]
                return min(found, key=lambda row: row["opened_on"], default=None)

            if not (incident := first_incident(start + 7)):
                continue
            for night, days in (("first", (incident["opened_on"] - MONDAY).days + 1), ("week", start + 7)):
                row = first_incident(days, CauseFinder(db, write(cases, days, Path(name)), Path(name), SLICES, {}))
                value = row["slice"] and (row["slice"], row["slice_value"])
                if scenario.device and value == ("device", "phone-b") and not scenario.planted:
                    value = None  # an overall incident may name the device, which is true
                planted = ("app_version", "2") if scenario.planted else None
                for what, named, truth in (("slice", value, planted), ("photos", row["photo_property"], moved)):
                    counts[night, what, "planted" if truth else "none"] += 1
                    counts[night, what, "found" if truth else "false"] += named == truth if truth else bool(named)
                    counts[night, what, "other"] += bool(truth and named and named != truth)
    return counts


def shares(counts, what):
    def cell(part, whole):
        nights = [counts[night, what, part] / max(counts[night, what, whole], 1) for night in ("first", "week")]
        return "{:.0%} / {:.0%}".format(*nights) if counts["week", what, whole] else ""

    return [cell("found", "planted"), cell("other", "planted"), cell("false", "none")]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=35, help="for each scenario")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    print("| Scenario | Incidents | Slice: found | another | false | Photos: found | another | false |")
    overall = Counter()
    for number, (title, each) in enumerate([*SCENARIOS.items(), ("All", None)]):
        result = measure(each, options.projects, 100 * options.seed + number) if each else overall.copy()
        overall += result
        incidents = result["week", "slice", "planted"] + result["week", "slice", "none"]
        print(
            f"| {title} | {incidents} | {' | '.join(shares(result, 'slice') + shares(result, 'photos'))} |", flush=True
        )
