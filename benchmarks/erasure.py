"""Time an erasure of 100 random cases, and what retention adds to a night.

    python benchmarks/erasure.py PROJECT NIGHT

PROJECT is up to date, and is copied. NIGHT is a folder with the next night's input, laid out as an inbox.
"""

import argparse
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

from processes import WORK, python

import reviewdesk


def measure(name: str, root: Path, *words: object) -> None:
    cost = python("-m", "reviewdesk", *words, "--project", root)
    print(f"{name}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s, {cost.gigabytes:.2f} GB", flush=True)


def main(project: Path, night: Path) -> None:
    WORK.mkdir(exist_ok=True)
    with reviewdesk.connect(project) as db:
        ((first, last),) = db.execute("select min(day), max(day) from daily_coverage").fetchall()
        ids = db.execute("select case_id from cases using sample reservoir(100 rows) repeatable (1)").fetchall()
    today, tomorrow = (last + timedelta(days=days) for days in (1, 2))
    with tempfile.TemporaryDirectory() as folder:
        for days in (None, (last - first).days):
            root = shutil.copytree(project, Path(folder, "project"), symlinks=True)
            if days:
                settings = root / "reviewdesk.toml"
                settings.write_text(f"retention_days = {days}\n{settings.read_text()}")
            measure("  the night before", root, "run", "--as-of", today)  # the first expiry reads every file's times
            shutil.copytree(night, root / "inbox", dirs_exist_ok=True)
            measure(f"A night with retention_days = {days}", root, "run", "--as-of", tomorrow)
            if not days:
                (listed := root / "ids.txt").write_text("".join(f"{case_id}\n" for (case_id,) in ids))
                measure("Erasing 100 cases", root, "erase", "--cases", listed, "--yes")
            shutil.rmtree(root)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("night", type=Path)
    main(**vars(parser.parse_args()))
