"""Time the nightly job on a generated log of scored cases, beside Evidently: whole processes, interleaved."""

import argparse
import json
import multiprocessing
import shutil
import statistics
import venv
from collections import defaultdict
from pathlib import Path

from processes import SHARED, WORK, Cost, python

from reviewdesk.cli.common import table

PEER = SHARED / "peers/night_with_evidently.py"
PROJECT = WORK / "night"
SHIFTS = """
[[desk.shifts]]
days = ["mon", "tue", "wed", "thu", "fri"]
start = "08:00"
end = "18:00"
reviewers = {reviewers}
"""


def write_logs(cases: int, days: int) -> None:
    """History and one more night, ending yesterday, and the settings. In a process of its own, or its memory counts."""
    import numpy as np
    import pyarrow.csv
    import pyarrow.parquet as pq
    from traffic import CLASSES, scored_log

    yesterday = np.datetime64("today") - 1
    history = scored_log(cases, yesterday - days, days)
    pq.write_table(history, WORK / "log.parquet")
    pyarrow.csv.write_csv(history, WORK / "log.csv")
    pq.write_table(scored_log(cases // days, yesterday, 1, seed=1), WORK / "night.parquet")
    reviewers = cases // days // 800
    (WORK / "reviewdesk.toml").write_text(f"classes = {json.dumps(CLASSES)}\n{SHIFTS.format(reviewers=reviewers)}")


def evidently() -> Path:
    """The interpreter of a virtual environment of Evidently's own."""
    interpreter = WORK / "evidently/bin/python"
    if not interpreter.exists():
        venv.create(WORK / "evidently", with_pip=True)
        python("-m", "pip", "install", "evidently==0.7.23", "pandas<3", "pyarrow", interpreter=interpreter)
    return interpreter


def reviewdesk(*words: str) -> Cost:
    return python("-m", "reviewdesk", *words, "--project", PROJECT)


def run_with(log: str) -> Cost:
    shutil.copy(WORK / log, PROJECT / "inbox/scores")
    return reviewdesk("run")


def first_load(log: str) -> Cost:
    shutil.rmtree(PROJECT, ignore_errors=True)
    reviewdesk("init")
    shutil.copy(WORK / "reviewdesk.toml", PROJECT)
    reviewdesk("release", "adopt", "--threshold", "0.93")
    return run_with(log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=50)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave out Evidently and CSV")
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    writer = multiprocessing.Process(target=write_logs, args=(arguments.cases, arguments.days))
    writer.start()
    writer.join()

    trials = {
        "Evidently": lambda: python(PEER, WORK / "log.parquet", interpreter=evidently()),
        "first load, CSV": lambda: first_load("log.csv"),
        "first load, Parquet": lambda: first_load("log.parquet"),
        "one more night": lambda: run_with("night.parquet"),
        "run with nothing new": lambda: reviewdesk("run"),
        "status": lambda: reviewdesk("status"),
        "query": lambda: reviewdesk("query", "from daily_coverage"),
        "--help": lambda: python("-m", "reviewdesk", "--help"),
    }
    if arguments.alone or not PEER.exists():
        del trials["Evidently"], trials["first load, CSV"]
    costs = defaultdict(list)
    for _ in range(arguments.repeats):
        for name, trial in trials.items():
            costs[name].append(trial())

    seconds = {name: statistics.median(cost.seconds for cost in found) for name, found in costs.items()}
    rows = []
    for name, found in costs.items():
        ratio = f"{seconds['Evidently'] / seconds[name]:.2f}" if "Evidently" in seconds and "load" in name else ""
        rows.append([name, round(seconds[name], 2), round(max(cost.gigabytes for cost in found), 2), ratio])
    print(f"{arguments.cases:,} cases over {arguments.days} days, median of {arguments.repeats}")
    print(table(["", "seconds", "GB", "times Evidently"], rows))


if __name__ == "__main__":
    main()
