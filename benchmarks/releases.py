"""Time `staff` and the release commands on generated traffic of 10M cases a year: whole processes."""

import argparse
import multiprocessing
import statistics

from night import PROJECT, first_load, reviewdesk, write_logs
from processes import WORK

from reviewdesk.cli.common import table

CASES_PER_DAY = 27_400


def write_inputs(days: int, labelled: int) -> None:
    import numpy as np
    import pyarrow.parquet as pq
    from traffic import scored_log

    write_logs(CASES_PER_DAY * days, days)
    cases = scored_log(labelled, np.datetime64("today"), 1, seed=2, labelled=1)
    pq.write_table(cases.append_column("receipt_id", cases["case_id"]), WORK / "labelled.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=28, help="of history; the commands read the last 28")
    parser.add_argument("--labelled", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    writer = multiprocessing.Process(target=write_inputs, args=(arguments.days, arguments.labelled))
    writer.start()
    writer.join()
    first_load("log.parquet")
    reviewdesk("split", str(WORK / "labelled.parquet"))

    (adopted,) = (PROJECT / "releases").iterdir()
    rows = []
    for words in (
        ["staff"],
        ["staff", "--release", adopted.name],
        ["release", "replay", adopted.name],
        ["release", "build"],
    ):
        costs = [reviewdesk(*words) for _ in range(arguments.repeats)]
        seconds, gigabytes = statistics.median(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs)
        rows.append([" ".join(words[:2]), round(seconds, 2), round(gigabytes, 2)])
    print(f"{CASES_PER_DAY * arguments.days:,} cases over {arguments.days} days, and {arguments.labelled:,} labelled")
    print(table(["", "seconds", "GB"], rows))


if __name__ == "__main__":
    main()
