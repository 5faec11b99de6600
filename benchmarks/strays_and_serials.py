"""Measure a night with a stray date beside one without, and nights whose `device` is a serial number.

Each history is loaded at once, and then single nights are timed.
"""

import argparse
import shutil
import statistics
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from processes import WORK, python
from traffic import CLASSES, DEVICES, scored_log

from reviewdesk.cli.common import table

FIRST_DAY = np.datetime64("2026-01-05")
CASES = 10_000  # a day
FLEETS = {"5 devices": DEVICES, "500 devices": {f"kiosk-{number}": 1 / 500 for number in range(500)}}
NEW_A_DAY = {"5,000 new a day": 5_000, "1,000 new a day": 1_000}  # the second is the most that the tables do not pool


def write_days(root: Path, fleet: str, days: range) -> None:
    parts = []
    for day in days:
        rows = scored_log(CASES, FIRST_DAY + day, 1, day, devices=FLEETS.get(fleet, DEVICES))
        if fleet in NEW_A_DAY:
            serials = pa.array([f"sn-{day}-{number % NEW_A_DAY[fleet]}" for number in range(CASES)])
            rows = rows.drop_columns("device").append_column("device", serials)
        parts.append(rows)
    pq.write_table(pa.concat_tables(parts), root / f"inbox/scores/{days[0]}.parquet")


def measure(fleet: str, days: int, stray: str | None, nights: int) -> list[object]:
    shutil.rmtree(root := WORK / "strays", ignore_errors=True)
    python("-m", "reviewdesk", "init", "--project", root, "--classes", ",".join(CLASSES))
    python("-m", "reviewdesk", "release", "adopt", "--threshold", 0.93, "--project", root)
    if stray:
        pq.write_table(scored_log(1, np.datetime64(stray), 1, 10_000), root / "inbox/scores/stray.parquet")
    costs = []
    for first, end in [(0, days - nights), *((day, day + 1) for day in range(days - nights, days))]:
        write_days(root, fleet, range(first, end))
        costs.append(python("-m", "reviewdesk", "run", "--as-of", FIRST_DAY + end, "--project", root))
    load, *single = costs
    night = [statistics.median(cost.cpu_seconds for cost in single), max(cost.gigabytes for cost in single)]
    return [fleet, days, stray or "", *(round(figure, 2) for figure in (load.cpu_seconds, load.gigabytes, *night))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=3, help="that are timed after each load")
    nights = parser.parse_args().nights
    WORK.mkdir(exist_ok=True)
    scenarios = [
        ("5 devices", 30, None),
        ("5 devices", 30, "2000-01-01"),
        ("500 devices", 30, None),
        ("500 devices", 30, "1999-06-01"),
        ("5 devices", 90, None),
        ("5,000 new a day", 10, None),
        ("5,000 new a day", 90, None),
        ("1,000 new a day", 90, None),
    ]
    rows = [measure(*scenario, nights) for scenario in scenarios]
    print(table(["devices", "days", "stray", "load, CPU s", "load, GB", "night, CPU s", "night, GB"], rows))


if __name__ == "__main__":
    main()
