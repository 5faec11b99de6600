"""A scored log with a known story, and the labels that follow it."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MONDAY = np.datetime64("2026-03-02")
DEVICES = {"phone": (0.6, 0.9), "scanner": (0.3, 0.85), "kiosk": (0.1, 0.8)}  # share, coverage


def day(index):
    return (MONDAY + index).astype(object)


def log(days, cases=1500, story=lambda index: {}):
    """`story` gives the devices that differ on a day. Each day's cases are the same whichever days are asked for."""
    parts = []
    for index in days:
        rng, devices = np.random.default_rng(index), DEVICES | story(index)
        shares, coverages = np.array(list(devices.values())).T
        drawn = rng.choice(len(devices), cases, p=shares / shares.sum())
        columns = {
            "case_id": [f"{index}-{number}" for number in range(cases)],
            "received_at": (MONDAY + index).astype("datetime64[s]") + rng.integers(86_400, size=cases),
            "device": np.array(list(devices))[drawn],
            "predicted_class": ["readable"] * cases,
            "confidence": np.where(rng.random(cases) < coverages[drawn], 0.97, 0.6),
        }
        parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def put(box, name, table):
    pq.write_table(table, box.write(f"{name}.parquet", b""))
