from datetime import date, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from reviewdesk.warehouse import case_files


def test_shuffled_rows_of_more_days_than_files_can_be_open_each_reach_their_day(tmp_path, monkeypatch):
    monkeypatch.setattr(case_files, "MAX_OPEN_FILES", 2)
    days = [date(2026, 3, 2) + timedelta(number * 3 % 5) for number in range(40)]
    rows = pa.table({"day": days, "number": range(40)})
    written = case_files.write_by_day(tmp_path, [rows.slice(start, 8) for start in range(0, 40, 8)])
    found = {
        day: sorted(n for path in paths for n in pq.ParquetFile(path).read()["number"].to_pylist())
        for day, paths in written.items()
    }
    assert found == {day: [number for number in range(40) if days[number] == day] for day in days}
