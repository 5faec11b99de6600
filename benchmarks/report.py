"""Time the morning report's step inside a real night, in a new process each time, so that its imports count."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import time
from typing import Any

from processes import WORK

import reviewdesk
from reviewdesk.cli.common import table
from reviewdesk.project import Project, init

PROJECT = WORK / "report"
SHIFT = '[[desk.shifts]]\ndays = ["mon", "tue", "wed", "thu", "fri"]\nstart = "08:00"\nend = "18:00"\nreviewers = 2\n'
FLEETS = {"3 classes, 5 devices": (3, 5), "100 classes, 500 devices": (100, 500)}


def build(classes: int, devices: int, days: int, cases: int) -> None:
    """A log that ends on 1 March 2026, with a label beside every case and a mistake in one of a hundred."""
    import duckdb

    from reviewdesk.release.adopt import adopt

    shutil.rmtree(PROJECT, ignore_errors=True)
    init(PROJECT)
    (PROJECT / "reviewdesk.toml").write_text(f"classes = {json.dumps([f'c{n}' for n in range(classes)])}\n{SHIFT}")
    adopt(Project(PROJECT), 0.9)
    duckdb.execute(f"""
        copy (
            select
                n as case_id,
                timestamp '2026-03-02' - to_seconds(1 + hash(n, 1) % {days * 86_400}) as received_at,
                'device-' || hash(n, 2) % {devices} as device,
                'c' || hash(n, 3) % {classes} as predicted_class,
                if(hash(n, 4) % 10 = 0, 0.6, 0.97) as confidence,
                if(hash(n, 5) % 100 = 0, 'c0', predicted_class) as label
            from range({cases}) as cases(n)
        ) to '{PROJECT}/inbox/scores/log.parquet'
    """)
    reviewdesk.run(PROJECT, "2026-03-01")


def time_night(as_of: str) -> None:
    from reviewdesk.flows import nightly

    def timed(*arguments: Any, update: Any = nightly.update_report) -> Any:
        wall, cpu = time.perf_counter(), time.process_time()
        page = update(*arguments)
        print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]))
        return page

    nightly.update_report = timed
    nightly.run(PROJECT, as_of)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--cases", type=int, default=365_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--night", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.night:
        return time_night(arguments.night)

    rows = []
    for fleet, sizes in FLEETS.items():
        build(*sizes, arguments.days, arguments.cases)
        nights = [f"2026-03-{2 + number:02}" for number in range(arguments.repeats)]
        for kind, times in (("publishes", nights), ("has nothing new", nights[-1:])):
            printed = [subprocess.check_output([sys.executable, __file__, "--night", as_of]) for as_of in times]
            seconds = [round(statistics.median(each), 3) for each in zip(*map(json.loads, printed), strict=True)]
            rows.append([fleet, kind, *seconds, round((PROJECT / "reports/index.html").stat().st_size / 1e6, 2)])
    print(f"{arguments.cases:,} cases over {arguments.days} days, median of {arguments.repeats}")
    print(table(["", "a night that", "seconds", "CPU seconds", "MB"], rows))
    return None


if __name__ == "__main__":
    main()
