"""Give a project years of daily batches and runs, as copies of its one real night. Real ones would take hours."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from traffic import scored_log

from reviewdesk.files import sha256
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.datasets import DECISIONS


def add_earlier_nights(root: Path, last_day: np.datetime64, nights: int) -> None:
    """Each copy has other ids and an earlier day. Its file stays in the inbox, as a user's would."""
    lake = Lake(root / "lake")
    (batch,), (run,) = read_batches(lake), lake.records("runs")
    rows = pq.read_table(lake.files("decisions", [batch.batch])[0]).to_pydict()
    for number in range(1, nights + 1):
        day = last_day - number
        pq.write_table(log := scored_log(batch.rows, day, 1, number), path := root / f"inbox/scores/{day}.parquet")
        name = sha256(path)[:16]
        changed = {"batch": [name] * batch.rows, "sequence": [number + 1] * batch.rows}
        changed |= {column: log[column].to_pylist() for column in ("case_id", "received_at")}
        lake.write("decisions", name, DECISIONS.schema, [pa.table(rows | changed, DECISIONS.schema)])
        draws = [draw._replace(day=str(day)) for draw in batch.draws]
        copy = replace(batch, batch=name, digest=name, sequence=number + 1, file=f"inbox/scores/{path.name}")
        lake.append("batches", asdict(replace(copy, draws=draws)))
        # Late labels restate a fortnight each night.
        figures = [run["figures"][0] | {"day": str(day - back), "labelled": back} for back in range(14)]
        lake.append("runs", run | {"run": number + 1, "figures": figures})
