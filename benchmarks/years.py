"""Time one more night on a month of batches, and on ten years of them. Each is small, so their number is what costs."""

import argparse
import multiprocessing
import shutil
import statistics
from dataclasses import asdict, replace
from pathlib import Path

from processes import WORK, python

from reviewdesk.cli.common import table

CASES = 20  # a batch


def write_project(root: Path, batches: int, a_day: int, nights: int) -> None:
    """One real night, then copies of its batch and its run with other ids and days. Real ones would take hours."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq
    from traffic import CLASSES, scored_log

    import reviewdesk
    from reviewdesk.files import sha256
    from reviewdesk.lake import Lake
    from reviewdesk.lake.batches import read_batches
    from reviewdesk.lake.datasets import DECISIONS
    from reviewdesk.project import Project, init
    from reviewdesk.release.adopt import adopt

    shutil.rmtree(root, ignore_errors=True)
    init(root, CLASSES)
    adopt(Project(root), 0.93)
    last_day = np.datetime64("today") - nights - 1
    pq.write_table(scored_log(CASES, last_day, 1), root / "inbox/scores/0.parquet")
    reviewdesk.run(root)
    lake = Lake(root / "lake")
    (batch,), (run,) = read_batches(lake), lake.records("runs")
    rows = pq.read_table(lake.files("decisions", [batch.batch])[0]).to_pydict()
    for number in range(1, batches):
        day = last_day - number // a_day
        pq.write_table(log := scored_log(CASES, day, 1, number), path := root / f"inbox/scores/{number}.parquet")
        name = sha256(path)[:16]
        changed = {"batch": [name] * CASES, "sequence": [number + 1] * CASES}
        changed |= {column: log[column].to_pylist() for column in ("case_id", "received_at")}
        lake.write("decisions", name, DECISIONS.schema, [pa.table(rows | changed, DECISIONS.schema)])
        draws = [draw._replace(day=str(day)) for draw in batch.draws]
        copy = replace(batch, batch=name, sequence=number + 1, file=f"inbox/scores/{path.name}", draws=draws)
        lake.append("batches", asdict(copy))
        if number % a_day == 0:  # late labels restate a fortnight each night
            figures = [run["figures"][0] | {"day": str(day - back), "labelled": back} for back in range(14)]
            lake.append("runs", run | {"run": number // a_day + 1, "figures": figures})
    for night in range(1, nights + 1):
        pq.write_table(scored_log(CASES, last_day + night, 1, batches + night), root / f"night-{night}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=3_650)
    parser.add_argument("--a-day", type=int, default=1, help="batches a day")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    rows = []
    for batches in (30, arguments.batches):
        root = WORK / f"years-{batches}"
        writer = multiprocessing.Process(
            target=write_project, args=(root, batches, arguments.a_day, arguments.repeats + 1)
        )
        writer.start()
        writer.join()
        command = ("-m", "reviewdesk", "run", "--project", root)
        costs = []
        for night in range(1, arguments.repeats + 2):
            shutil.move(root / f"night-{night}.parquet", root / "inbox/scores")
            costs.append(python(*command).seconds)
        rows.append(
            [batches, *(round(cost, 2) for cost in (costs[0], statistics.median(costs[1:]), python(*command).seconds))]
        )
    print(table(["batches", "all built, s", "one more night, s", "nothing new, s"], rows))


if __name__ == "__main__":
    main()
