"""Compare one log that grows by 5,000 rows a night with a file a night: on night 30, and on a night after a year."""

import argparse
import shutil
from pathlib import Path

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


def deliver(root: Path, growing: bool, day: np.datetime64, seed: int) -> None:
    path = root / "inbox/scores" / ("log.csv" if growing else f"{day}.csv")
    options = pyarrow.csv.WriteOptions(include_header=not path.exists(), quoting_style="none")
    with path.open("ab") as file:
        pyarrow.csv.write_csv(scored_log(ROWS, day, 1, seed), file, options)


def store(project: Project) -> None:
    """A night's ingestion without its tables, which only the last nights need."""
    with project.lock(), recorded_run(project, None) as run:
        list(ingest(project, new_files(project).files, run, ThisMachine()))


def last_night(growing: bool, nights: int, batches: int) -> list[object]:
    """The cost of the last of `nights`. The days before the last two are stored in `batches` runs."""
    shutil.rmtree(root := WORK / "growing-log", ignore_errors=True)
    init(root, CLASSES)
    adopt(project := Project(root), 0.93)
    days = np.datetime64("today") - np.arange(nights, 0, -1)
    for chunk in np.array_split(np.arange(nights - 2), min(batches, nights - 2)):
        for night in chunk.tolist():
            deliver(root, growing, days[night], night)
        store(project)
    for night in (nights - 2, nights - 1):
        before = megabytes(root / "lake")
        deliver(root, growing, days[night], night)
        cost = python("-m", "reviewdesk", "run", "--project", root)
    after = megabytes(root / "lake")
    figures = [cost.cpu_seconds, cost.gigabytes, after, after - before, megabytes(root / "inbox")]
    return ["one growing log" if growing else "a file a night", nights, *(round(figure, 2) for figure in figures)]


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, nargs="+", default=[30, 365])
    parser.add_argument("--batches", type=int, default=365, help="fewer batches before the last nights are quicker")
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows = [last_night(growing, nights, arguments.batches) for nights in arguments.nights for growing in (False, True)]
    print(table(["input", "night", "CPU s", "memory, GB", "lake, MB", "of which that night", "inbox, MB"], rows))


if __name__ == "__main__":
    main()
