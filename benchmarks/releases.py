"""Time the release commands on four weeks of generated traffic at 10M cases a year: whole processes.

With --year, time a build from production on all 10M cases instead.
"""

import argparse
from functools import partial

import numpy as np
import pyarrow.parquet as pq
from night import Example, measure
from processes import WORK
from traffic import scored_log

from reviewdesk import connect

# The model is calibrated, so a case is wrong with a chance of 1 - its confidence.
LABEL = """if(
    hash('truth' || case_id) / 2 ^ 64 < confidence,
    predicted_class,
    if(predicted_class = 'blurred', 'readable', 'blurred')
) as label"""


def label_production(root) -> None:
    """Put in the inbox a review of every referral, and an own audit of 2% of the accepted cases."""
    files = {
        "reviews": f"""select case_id, 'reviewer-' || hash(case_id) % 20 as reviewer, {LABEL},
                arrived_at as finished_at
            from cases where decision = 'review' and reviewers = 0""",
        "outcomes": f"""select case_id, {LABEL}, 'audit' as source, 0.02 as audit_probability,
                received_at as observed_at
            from cases where decision = 'accept' and hash('audit' || case_id) % 50 = 0""",
    }
    with connect(root) as warehouse:
        for kind, query in files.items():
            pq.write_table(warehouse.sql(query).to_arrow_table(), root / f"inbox/{kind}/production.parquet")


def year(repeats: int) -> None:
    example = Example("releases", 10_000_000, 365)
    example.first_load()
    label_production(example.root)
    example.command("run", "--as-of", example.day)
    build = partial(example.command, "release", "build", "--from-production")
    measure("10M cases over 365 days", {"release build --from-production": build}, repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--year", action="store_true")
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    if arguments.year:
        year(arguments.repeats)
        return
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
