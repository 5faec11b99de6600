"""Time the release commands on four weeks of generated traffic at 10M cases a year: whole processes."""

import argparse
from functools import partial

import numpy as np
import pyarrow.parquet as pq
from night import Example, measure
from processes import WORK
from traffic import scored_log


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    example = Example("releases", 767_000, 28)
    example.first_load()
    cases = scored_log(arguments.labelled, np.datetime64("today"), 1, seed=2, labelled=1)
    pq.write_table(cases.append_column("receipt_id", cases["case_id"]), labelled := WORK / "labelled.parquet")
    measure(f"{arguments.labelled:,} labelled cases", {"split": partial(example.command, "split", labelled)}, 1)

    (adopted,) = (example.root / "releases").iterdir()
    commands = [("staff", "--release", adopted.name), ("release", "replay", adopted.name), ("release", "build")]
    trials = {" ".join(words[:2]): partial(example.command, *words) for words in commands}
    measure("767,000 cases of traffic", trials, arguments.repeats)


if __name__ == "__main__":
    main()
