"""Compare one log that grows by 5,000 rows a night with a file a night: on night 30, and after a year."""

import argparse
import logging
import shutil

import numpy as np
import pyarrow.csv
from processes import WORK, python
from traffic import CLASSES, scored_log

from reviewdesk.cli.common import table
from reviewdesk.flows.runtime.workers import ThisMachine
from reviewdesk.inbox.intake import new_files
from reviewdesk.inbox.pipeline import ingest
from reviewdesk.project import Project, init
from reviewdesk.release.adopt import adopt
from reviewdesk.runs.record import recorded_run

ROWS = 5_000  # a night


class Nights:
    def __init__(self, count: int) -> None:
        self.root, self.count = WORK / f"growing-log-{count}", count
        shutil.rmtree(self.root, ignore_errors=True)
        init(self.root, CLASSES)
        adopt(Project(self.root), 0.93)

    def deliver(self, night: int, name: str) -> None:
        """Append a night's rows to a file."""
        path, day = self.root / f"inbox/scores/{name}.csv", np.datetime64("today") - self.count - 1 + night
        options = pyarrow.csv.WriteOptions(include_header=not path.exists(), quoting_style="none")
        with path.open("ab") as file:
            pyarrow.csv.write_csv(scored_log(ROWS, day, 1, night), file, options)

    def store(self) -> None:
        """Ingest without building the tables, which only the last nights need."""
        with (project := Project(self.root)).lock(), recorded_run(project, None) as run:
            list(ingest(project, new_files(project).files, run, ThisMachine()))

    def run(self, title: str) -> list[object]:
        before = self.megabytes("lake")
        cost = python("-m", "reviewdesk", "run", "--project", self.root)
        after = self.megabytes("lake")
        return [title, *(round(figure, 3) for figure in (cost.cpu_seconds, cost.gigabytes, after, after - before))]

    def megabytes(self, folder: str) -> float:
        return sum(path.stat().st_size for path in (self.root / folder).rglob("*") if path.is_file()) / 1e6


def month() -> list[list[object]]:
    rows = []
    for title, name in (("a file a night", "{:03}"), ("one growing log", "log")):
        nights = Nights(30)
        for night in range(1, 29):
            nights.deliver(night, name.format(night))
            nights.store()
        for night in (29, 30):
            nights.deliver(night, name.format(night))
            row = nights.run(f"Night 30, {title}")
        rows.append(row)
    return rows


def year() -> list[list[object]]:
    """The log's old rows come as 365 files, which leaves the same rows in the same batches and is much quicker."""
    nights = Nights(366)
    for night in range(1, 365):
        nights.deliver(night, f"{night:03}")
    nights.run("")
    nights.deliver(365, "365")
    rows = [nights.run("Night 365, a file a night")]
    for night in range(1, 367):
        nights.deliver(night, "log")
    size = (nights.root / "inbox/scores/log.csv").stat().st_size / 1e6
    return [*rows, nights.run(f"Night 366, one log of {size:.0f} MB")]


def main() -> None:
    parts = {"month": month, "year": year}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts))
    only = parser.parse_args().only
    logging.disable(logging.WARNING)  # that old cases are not audited
    WORK.mkdir(exist_ok=True)
    rows = [row for name, part in parts.items() if only in (None, name) for row in part()]
    print(table(["", "CPU s", "memory, GB", "lake, MB", "of which that night"], rows))


if __name__ == "__main__":
    main()
