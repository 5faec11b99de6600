"""What each population holds, and where it is too thin to judge by."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from reviewdesk.lake.populations import POPULATIONS

THIN = 30  # receipts. With fewer, even a faultless record leaves room for a risk of 10%.


def count_populations(cases: pa.Table, classes: Sequence[str]) -> dict[str, Any]:
    """Each population's cases and receipts: in all, by class and by device. What it lacks is listed with zeros."""
    keys = cases.select(["population", "label", "device", "receipt_id"])

    def tally(*by: str) -> dict[tuple[str, ...], dict[str, int]]:
        totals = keys.group_by(by).aggregate([("receipt_id", "count"), ("receipt_id", "count_distinct")])
        return {
            tuple(row[key] for key in by): {
                "cases": row["receipt_id_count"],
                "receipts": row["receipt_id_count_distinct"],
            }
            for row in totals.to_pylist()
        }

    whole, by_class, by_device = tally("population"), tally("population", "label"), tally("population", "device")
    labels = dict.fromkeys([*classes, *sorted(label for _, label in by_class)])
    devices = sorted({device for _, device in by_device})
    none = {"cases": 0, "receipts": 0}
    return {
        population: whole.get((population,), none)
        | {
            "classes": {label: by_class.get((population, label), none) for label in labels},
            "devices": {device: by_device.get((population, device), none) for device in devices},
        }
        for population in POPULATIONS
    }


def thin_slices(populations: dict[str, Any], train_is_wanted: bool) -> list[dict[str, Any]]:
    """The classes and devices of which a population has too few receipts to judge by."""
    return [
        {"population": population, "by": by, "name": name, "receipts": count["receipts"]}
        for population, counts in populations.items()
        if population != "train" or train_is_wanted or counts["cases"]
        for by, key in (("class", "classes"), ("device", "devices"))
        for name, count in counts[key].items()
        if count["receipts"] < THIN
    ]
