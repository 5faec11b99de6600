"""Time the nightly job on generated scored logs, beside Evidently and NannyML: whole processes, interleaved."""

import argparse
import json
import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
from processes import SHARED, WORK, Cost, peer, python
from traffic import CLASSES, DEVICES, scored_log

from reviewdesk import connect
from reviewdesk.cli.common import table

PEERS = {"evidently": ("evidently==0.7.23", "pandas<3", "pyarrow"), "nannyml": ("nannyml==0.13.1", "statsmodels")}
SHIFTS = """
[[desk.shifts]]
days = ["mon", "tue", "wed", "thu", "fri"]
start = "08:00"
end = "18:00"
reviewers = {reviewers}
"""
RISK = "from risk_between('2000-01-01', current_date)"

Trials = dict[str, Callable[[], Cost]]


class Example:
    """A log of `days` that ends `nights` before today, and a project to load it into."""

    def __init__(
        self, name: str, cases: int, days: int, nights: int, classes: list[str] = CLASSES, devices: dict = DEVICES
    ) -> None:
        self.root, self.log, self.classes = WORK / name, WORK / f"{name}.parquet", classes
        self.a_day, self.day = cases // days, np.datetime64("today") - nights
        self.generate = partial(scored_log, classes=classes, devices=devices)
        pq.write_table(self.generate(cases, self.day - days, days), self.log)

    def command(self, *words: object) -> Cost:
        return python("-m", "reviewdesk", *words, "--project", self.root)

    def first_load(self, suffix: str = ".parquet") -> Cost:
        shutil.rmtree(self.root, ignore_errors=True)
        self.command("init")
        shifts = SHIFTS.format(reviewers=self.a_day // 800)
        (self.root / "reviewdesk.toml").write_text(f"classes = {json.dumps(self.classes)}\n{shifts}")
        self.command("release", "adopt", "--threshold", 0.93)
        shutil.copy(self.log.with_suffix(suffix), self.root / "inbox/scores")
        return self.command("run", "--as-of", self.day)

    def night(self) -> Cost:
        """A day's cases, and the reviews of the referrals and audits of the day before."""
        log = self.generate(self.a_day, self.day, 1, seed=self.day.astype(int))
        pq.write_table(log, self.root / f"inbox/scores/{self.day}.parquet")
        self._export(
            f"reviews/{self.day}",
            f"""select case_id, 'reviewer-' || hash(case_id) % 20 as reviewer, predicted_class as label,
                arrived_at + interval 1 hour as finished_at
            from cases where day = '{self.day - 1}' and arrived_at is not null""",
        )
        self.day += 1
        return self.command("run", "--as-of", self.day)

    def late_labels(self) -> Cost:
        self._export(
            "outcomes/late",
            """select any_value(case_id) as case_id, any_value(predicted_class) as label, now() as observed_at
            from cases group by day""",
        )
        return self.command("run", "--as-of", self.day)

    def _export(self, name: str, query: str) -> None:
        with connect(self.root) as warehouse:
            pq.write_table(warehouse.sql(query).to_arrow_table(), self.root / f"inbox/{name}.parquet")

    def peers(self, names: list[str], *options: str) -> Trials:
        """Those whose scripts are at hand."""
        scripts = {name: SHARED / f"peers/night_with_{name}.py" for name in names}
        return {
            name: partial(python, script, self.log, *options, interpreter=peer(name, *PEERS[name]))
            for name, script in scripts.items()
            if script.exists()
        }

    def commands(self) -> Trials:
        return {
            "run with nothing new": lambda: self.command("run", "--as-of", self.day),
            "status": lambda: self.command("status"),
            "query, risk_between over all days": lambda: self.command("query", RISK),
            "query, one case by its id": lambda: self.command("query", "from cases where case_id = '1'"),
            "worklist --format csv": lambda: self.command("worklist", "--format", "csv"),
            "staff": lambda: self.command("staff"),
            "report": lambda: self.command("report"),
            "--help": lambda: python("-m", "reviewdesk", "--help"),
        }


def measure(title: str, trials: Trials, repeats: int) -> None:
    """The ratios are the peers' seconds over ours, for the rows that do their job."""
    costs = defaultdict(list)
    for _ in range(repeats):
        for name, trial in trials.items():
            costs[name].append(trial())
    medians = {name: Cost(*map(statistics.median, zip(*found, strict=True))) for name, found in costs.items()}
    peers = [name for name in medians if name in PEERS]
    rows = [
        [name, *(round(value, 2) for value in cost), *(round(medians[p].seconds / cost.seconds, 2) for p in peers)]
        for name, cost in medians.items()
    ]
    print(f"\n{title}, median of {repeats}")
    print(table(["", "seconds", "CPU seconds", "GB", *(f"times {name}" for name in peers)], rows), flush=True)


def million(repeats: int) -> None:
    example = Example("million", 1_000_000, 50, 0)
    pyarrow.csv.write_csv(pq.read_table(example.log), example.log.with_suffix(".csv"))
    loads = {"first load, CSV": lambda: example.first_load(".csv"), "first load, Parquet": example.first_load}
    measure("1M cases over 50 days", example.peers(["evidently", "nannyml"]) | loads, repeats)
    measure("The same project", example.commands(), repeats)


def year(repeats: int) -> None:
    whole, month = Example("year", 10_000_000, 365, repeats), Example("month", 822_000, 30, repeats)
    month.first_load()
    measure("10M cases over 365 days", {"first load": whole.first_load}, 1)
    nights = {"one more night": whole.night, "the same on 30 days": month.night}
    measure("Its last night", whole.peers(["evidently", "nannyml"], "--last-night") | nights, repeats)
    measure("The same project", whole.commands(), repeats)
    rebuild = partial(whole.command, "run", "--rebuild", "--as-of", whole.day)
    measure("All of its days", {"a late label for each": whole.late_labels, "run --rebuild": rebuild}, 1)


def wide(repeats: int) -> None:
    classes, devices = [f"c{number}" for number in range(100)], {f"d{number}": 1 / 500 for number in range(500)}
    for title, example in {
        "200,000 cases a day for 14 days": Example("busy", 2_800_000, 14, 1),
        "20,000 a day for 28 days, of 100 classes and 500 devices": Example("wide", 560_000, 28, 1, classes, devices),
    }.items():
        measure(title, {"first load": example.first_load, "one more night": example.night} | example.commands(), 1)


def main() -> None:
    parts = {part.__name__: part for part in (million, year, wide)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.repeats)


if __name__ == "__main__":
    main()
