from datetime import date

import pyarrow as pa

from reviewdesk.database import parts, scratch


def test_a_query_in_parts_has_the_connections_zone_and_variables_and_gives_times_in_utc(tmp_path):
    names = ["it's", "a, b", '"c"', "NULL", " [d]\\"]
    with scratch(tmp_path) as db:
        db.execute("set timezone = 'Asia/Kolkata'; set variable confirm = true")
        db.execute("set variable names = ?", [names])
        query = """
            select moment::date as day, getvariable('confirm') as confirm, getvariable('names') as names,
                [{'moment': moment}] as nested
            from (select timestamptz '2026-03-01 22:00+00' as moment)
        """
        (part,) = parts(db, query)
    assert part.drop_columns("nested").to_pylist() == [{"day": date(2026, 3, 2), "confirm": True, "names": names}]
    assert part["nested"].type.value_type["moment"].type == pa.timestamp("us", "UTC")
