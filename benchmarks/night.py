"""Time the nightly job on generated scored logs, beside Evidently and NannyML: whole processes, interleaved.

Projects are kept in `benchmarks/.work` and used again, since building them takes longer than timing them. A first load
is timed when its project is built, so delete the project's folder to time that again.
"""

import argparse
import json
import math
import shutil
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from processes import SHARED, WORK, Cost, peer, python
from traffic import CLASSES, DEVICES, scored_log
from years import add_earlier_nights

from reviewdesk import connect
from reviewdesk.cli.common import table
from reviewdesk.database import one
from reviewdesk.files import replacing
from reviewdesk.lake.holds import read_holds
from reviewdesk.project import Project

PEERS = {"evidently": ("evidently==0.7.23", "pandas<3", "pyarrow"), "nannyml": ("nannyml==0.13.1", "statsmodels")}
SHIFTS = """
[[desk.shifts]]
days = ["mon", "tue", "wed", "thu", "fri"]
start = "08:00"
end = "18:00"
reviewers = {reviewers}
"""
RISK = "from risk_between('2000-01-01', current_date)"
START_VALIDATOR = (
    "from reviewdesk.expectations import runner; runner.start(); import pyarrow; runner.validate(pyarrow.table({}), [])"
)
YEAR = ("10M", 10_000_000, 365)
NIGHTS = 200  # how many can follow a log before they reach today
CASES_PER_FILE = 10_000_000

Trials = dict[str, Callable[[], Cost]]


class Example:
    """A project, and the log of `days` that it starts from."""

    def __init__(self, name: str, cases: int, days: int, classes: list[str] = CLASSES, devices: dict = DEVICES) -> None:
        self.root, self.log, self.classes, self.devices = WORK / name, WORK / f"{name}.parquet", classes, devices
        self.a_day, self.days, self.day = cases // days, days, np.datetime64("today") - NIGHTS
        self.generate = partial(scored_log, classes=classes, devices=devices)

    def command(self, *words: object) -> Cost:
        return python("-m", "reviewdesk", *words, "--project", self.root)

    def run(self, *options: str) -> Cost:
        return self.command("run", "--as-of", self.day, *options)

    def files(self) -> Iterator[tuple[np.datetime64, pa.Table]]:
        """The log in parts that fit in memory, each with the day after its last."""
        parts = np.array_split(
            self.day - np.arange(self.days, 0, -1), math.ceil(self.a_day * self.days / CASES_PER_FILE)
        )
        for seed, days in enumerate(parts):
            yield days[-1] + 1, self.generate(self.a_day * len(days), days[0], len(days), seed)

    def create(self) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        self.command("init")
        shifts = SHIFTS.format(reviewers=max(self.a_day // 800, 1))
        (self.root / "reviewdesk.toml").write_text(f"classes = {json.dumps(self.classes)}\n{shifts}")
        self.command("release", "adopt", "--threshold", 0.93)

    def first_load(self, log: Path | None = None) -> Cost:
        """Of a file with the whole log, or else of each part of the log in a run of its own."""
        self.create()
        if log:
            shutil.copy(log, self.root / "inbox/scores")
            return self.run()
        costs = []
        for day, rows in self.files():
            pq.write_table(rows, path := self.root / f"inbox/scores/to-{day}.parquet")
            del rows
            costs.append(self.command("run", "--as-of", day))
            path.unlink()
        seconds, cpu_seconds, gigabytes = zip(*costs, strict=True)
        return Cost(sum(seconds), sum(cpu_seconds), max(gigabytes))

    def prepare(self, copied_nights: int = 0) -> Self:
        """Build the project unless it is there. Then run one night, which also rebuilds it if the code has changed."""
        if not (ready := self.root / ".ready").exists():
            measure(f"{self.a_day * self.days:,} cases over {self.days} days", {"first load": self.first_load}, 1)
            if copied_nights:
                add_earlier_nights(self.root, self.day - 1, copied_nights)
            ready.touch()
        with connect(self.root) as warehouse:
            self.day = np.datetime64(one(warehouse, "select max(day) + 1 from daily_coverage"))
        self.night()
        return self

    def write_log(self) -> Path:
        """The whole log in one file."""
        if not self.log.exists():
            with replacing(self.log) as draft, pq.ParquetWriter(draft, self.generate(1, self.day, 1).schema) as writer:
                for _, rows in self.files():
                    writer.write_table(rows)
        return self.log

    def night(self, reviews: bool = True) -> Cost:
        """A day's cases, and the reviews of the referrals and audits of the day before."""
        log = self.generate(self.a_day, self.day, 1, seed=self.day.astype(int))
        pq.write_table(log, self.root / f"inbox/scores/{self.day}.parquet")
        if reviews:
            query = f"""
                select case_id, 'reviewer-' || hash(case_id) % 20 as reviewer, predicted_class as label,
                    arrived_at + interval 1 hour as finished_at
                from cases_since('{self.day - 1}') where arrived_at is not null
            """
            self._export(f"reviews/{self.day}", query)
        self.day += 1
        return self.run()

    def late_labels(self) -> Cost:
        self._export(
            f"outcomes/{self.day}",
            """select any_value(case_id) as case_id, any_value(predicted_class) as label, now() as observed_at
            from cases group by day""",
        )
        return self.run()

    def _export(self, name: str, query: str) -> None:
        with connect(self.root) as warehouse:
            pq.write_table(warehouse.sql(query).to_arrow_table(), self.root / f"inbox/{name}.parquet")

    def peers(self, names: list[str], *options: str) -> Trials:
        """Those whose scripts are at hand."""
        scripts = {name: SHARED / f"peers/night_with_{name}.py" for name in names}
        return {
            name: partial(python, script, self.write_log(), *options, interpreter=peer(name, *PEERS[name]))
            for name, script in scripts.items()
            if script.exists()
        }

    def reading_commands(self) -> Trials:
        return {
            "run with nothing new": self.run,
            "status": partial(self.command, "status"),
            "query, risk_between over all days": partial(self.command, "query", RISK),
            "worklist --format csv": partial(self.command, "worklist", "--format", "csv"),
        }

    def commands(self) -> Trials:
        last_file = max((self.root / "inbox/scores").glob("2*.parquet"))
        commands = [
            *(["worklist", "--adjudicate"], ["staff"], ["report"], ["alerts", "list"], ["release", "list"]),
            *(["hold", "list"], ["desk", "invite", "lead"]),
        ]
        return (
            self.reading_commands()
            | {" ".join(words): partial(self.command, *words) for words in commands}
            | {
                "query, one case by its id": partial(self.command, "query", "from cases where case_id = '1'"),
                "check, a night's file": partial(self.command, "check", last_file),
                "hold add": partial(self.command, "hold", "add", "--device", next(iter(self.devices))),
                "hold lift": lambda: self.command("hold", "lift", read_holds(Project(self.root))[-1].hold_id),
                "run, after those two": self.run,
                "erase, without --yes": partial(self.command, "erase", "--where", f"day = '{self.day - 1}'"),
                "export": partial(self.command, "export", WORK / "export.duckdb"),
            }
        )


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
    """The first load of 1M cases."""
    example = Example("million", 1_000_000, 50)
    log, text = example.write_log(), example.log.with_suffix(".csv")
    pyarrow.csv.write_csv(pq.read_table(log), text)
    loads = {
        "first load, CSV": partial(example.first_load, text),
        "first load, Parquet": partial(example.first_load, log),
    }
    measure("1M cases over 50 days", example.peers(list(PEERS)) | loads, repeats)


def year(repeats: int) -> None:
    """A night of 27,400 cases on 10M."""
    whole, month = Example(*YEAR).prepare(), Example("30-days", 822_000, 30).prepare()
    nights = {"one more night": whole.night, "the same on 30 days": month.night}
    nights["only starting Great Expectations"] = partial(python, "-c", START_VALIDATOR)
    measure("A night of 27,400 on 10M", whole.peers(list(PEERS), "--last-night") | nights, repeats)


def heavy(repeats: int) -> None:
    """A night of 1M cases on 20M."""
    example = Example("20M", 20_000_000, 20).prepare()
    trials = example.peers(list(PEERS), "--last-night") | {"one more night": example.night}
    trials["the same with no reviews"] = partial(example.night, reviews=False)
    measure("A night of 1M on 20M", trials, repeats)


def decade(repeats: int) -> None:
    """A night after 3,650 daily batches. Each is small, so their number is what costs."""
    trials: Trials = {}
    for batches in (30, 3_650):
        example = Example(f"{batches}-batches", 20, 1).prepare(copied_nights=batches - 1)
        trials |= {f"after {batches:,} batches": example.night, f"nothing new, {batches:,}": example.run}
    measure("A night of 20 cases", trials, repeats)


def hundred(repeats: int) -> None:
    """A night on 100M cases, which take 15 GB."""
    small, large = Example("3M", 3_000_000, 30).prepare(), Example("100M", 100_000_000, 1_000).prepare()
    measure("A night of 100,000", {"on 3M": small.night, "on 100M": large.night}, repeats)
    measure("Commands on 100M", large.reading_commands(), repeats)


def commands(repeats: int) -> None:
    """The other commands, on 600 cases and on 10M."""
    measure("Commands on 600 cases", Example("30-batches", 20, 1).prepare(copied_nights=29).commands(), repeats)
    measure("Commands on 10M", Example(*YEAR).prepare().commands(), repeats)


def history(repeats: int) -> None:
    """Late labels and a rebuild on 10M cases."""
    whole = Example(*YEAR).prepare()
    rebuilds = {"a late label for each": whole.late_labels, "run --rebuild": partial(whole.run, "--rebuild")}
    measure("All of its days", rebuilds, 1)


def wide(repeats: int) -> None:
    """200,000 cases a day; 100 classes and 500 devices."""
    classes, devices = [f"c{number}" for number in range(100)], {f"d{number}": 1 / 500 for number in range(500)}
    for title, example in {
        "200,000 cases a day": Example("busy", 2_800_000, 14),
        "20,000 a day, of 100 classes and 500 devices": Example("wide", 560_000, 28, classes, devices),
    }.items():
        measure(title, {"one more night": example.prepare().night} | example.commands(), repeats)


def main() -> None:
    parts = {part.__name__: part for part in (million, year, heavy, decade, hundred, commands, history, wide)}
    described = "\n".join(f"  {name:9}{part.__doc__}" for name, part in parts.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{described}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=parts, default=[name for name in parts if name != "hundred"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.repeats)


if __name__ == "__main__":
    main()
