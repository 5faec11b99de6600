"""Measure false alerts and detection by simulation, judge a year of real arrival times, and time the judging.

    python benchmarks/alerts.py [--projects N] [--seed S]

The limits were set on `Fleet()`, with other seeds. The other fleets are drawn from the seed. The public data's folder
is REVIEWDESK_SHARED (default ../shared). The tests run the same scenarios with fewer projects.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from fleets import (
    FINDS,
    Fleet,
    false_nights,
    found,
    generate,
    judge_true_labels,
    one_project,
    open_incidents,
    real_arrivals,
)
from processes import SHARED

from reviewdesk.alerts.daily_counts import true_runs
from reviewdesk.alerts.monitors import monitors

ARRIVALS = SHARED / "data/arrivals/invoices.parquet"


def fleets(seed):
    base = Fleet()
    return {
        "20,000 a day, 5 devices": base,
        "500 a day": replace(base, cases=500),
        "Heavy-tailed noise (Student, 3)": replace(base, tails=3),
        "Autocorrelated noise (0.7)": replace(base, carry=0.7),
        "Noise common to all devices": replace(base, common=True),
        "Common and autocorrelated": replace(base, common=True, carry=0.7),
        "Twice the noise": replace(base, noise=0.1),
        "Random fleet: 200 a day, 8 devices": replace(base, cases=200).of(8, [seed, 1]),
        "Random fleet: 5,000 a day, 3 devices": replace(base, cases=5000).of(3, [seed, 2]),
        "Random fleet: 20,000 a day, 12 devices": base.of(12, [seed, 3]),
        "Random fleet: 100,000 a day, 60 devices": replace(base, cases=1e5).of(60, [seed, 4]),
        "Random fleet: 1M a day, 7 devices": replace(base, cases=1e6).of(7, [seed, 5]),
    }


def simulate(projects, seed):
    print("Percent of nights with a false incident open; percent of changes found in 1 / 3 nights (slide: in 7).")
    changes = [change for change in FINDS if change != "silence"]
    print(f"| Traffic | Coverage or mix | Any kind | {' | '.join(changes)} |")
    for name, fleet in fleets(seed).items():
        count = projects // (1 + len(fleet.shares) // 20)
        cells = [f"{100 * share:.2f}" for share in false_nights(fleet, count, seed)]
        for change in changes:
            by_night = 100 * found(fleet, change, count, seed)[0]
            cells.append(f"{by_night[6]:.0f}" if change == "slide" else f"{by_night[0]:.0f} / {by_night[2]:.0f}")
        print(f"| {name} | {' | '.join(cells)} |")


def replay_arrivals():
    history, sums = real_arrivals(ARRIVALS)
    print(f"\nReal arrivals, {len(history)} days, with no holiday declared and nothing accepted:")
    for kind, days in open_incidents(history, sums).items():
        for start, end in true_runs(days.any(-1)):
            cases, length = history.cases[start].sum(), (end or len(history)) - start
            print(f"  {kind} on {history.days[start]:%a %Y-%m-%d} ({cases:.0f} cases), for {length} days")


def time_judging():
    print()
    for devices in (5, 500):
        history, sums = one_project(*generate(Fleet().of(devices, 0), 365, 1, 0))
        seconds = []
        for _ in range(3):
            start = time.process_time()
            rows = sum(map(len, monitors(judge_true_labels(history, sums))))
            seconds.append(time.process_time() - start)
        print(f"365 days of {devices} devices: {np.median(seconds):.2f} CPU s, for {rows:,} rows of monitors")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--projects", type=int, default=700, help="for each figure")
    parser.add_argument("--seed", type=int, default=77)
    options = parser.parse_args()
    simulate(options.projects, options.seed)
    if ARRIVALS.exists():
        replay_arrivals()
    time_judging()
