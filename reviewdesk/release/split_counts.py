"""Each population's counts, and the classes and devices of which it has too few receipts."""

from collections.abc import Sequence
from typing import TypedDict

import pyarrow as pa

from reviewdesk.lake.populations import POPULATIONS

THIN = 30  # receipts. With fewer, the 95% upper bound on risk is about 10% or more, even with no errors.


class PopulationCounts(TypedDict):
    cases: int
    receipts: int
    classes: dict[str, dict[str, int]]  # `cases` and `receipts` for each
    devices: dict[str, dict[str, int]]


class ThinSlice(TypedDict):
    population: str
    by: str
    name: str
    receipts: int


def count_populations(cases: pa.Table, classes: Sequence[str]) -> dict[str, PopulationCounts]:
    """Each population's cases and receipts: in all, by class and by device. Absent ones have zeros."""
    keys = cases.select(["population", "label", "device", "receipt_id"])

    def tally(*by: str) -> dict[tuple[str, ...], dict[str, int]]:
        totals = keys.group_by(by).aggregate([("receipt_id", "count"), ("receipt_id", "count_distinct")])
        rows = totals.rename_columns([*by, "cases", "receipts"]).to_pylist()
        return {tuple(row.pop(key) for key in by): row for row in rows}

    whole, by_class, by_device = tally("population"), tally("population", "label"), tally("population", "device")
    labels = dict.fromkeys([*classes, *sorted(label for _, label in by_class)])
    devices = sorted({device for _, device in by_device})
    none = {"cases": 0, "receipts": 0}
    return {
        population: {
            "cases": whole.get((population,), none)["cases"],
            "receipts": whole.get((population,), none)["receipts"],
            "classes": {label: by_class.get((population, label), none) for label in labels},
            "devices": {device: by_device.get((population, device), none) for device in devices},
        }
        for population in POPULATIONS
    }


def thin_slices(populations: dict[str, PopulationCounts], train_is_wanted: bool) -> list[ThinSlice]:
    return [
        {"population": population, "by": by, "name": name, "receipts": count["receipts"]}
        for population, counts in populations.items()
        if population != "train" or train_is_wanted or counts["cases"]
        for by, slices in (("class", counts["classes"]), ("device", counts["devices"]))
        for name, count in slices.items()
        if count["receipts"] < THIN
    ]
