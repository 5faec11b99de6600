from reviewdesk.expectations.rules import Fact, Suite, holds, rows, total, within, zero

ROWS = """
    select
        referred,
        audits,
        completed,
        epoch(hour) - epoch(lag(hour) over (partition by day order by hour)) as step,
        lag(coalesce(backlog, 0)) over by_hour + arrivals - served - backlog - overflow as unaccounted,
        if(capacity is null, served is null, served <= capacity and (served = capacity or backlog + overflow = 0))
            is true as works_to_capacity,
        backlog - urgent_backlog as other_backlog
    from changed
    join desk_days using (day)
    window by_hour as (partition by queue order by hour)
"""


def suite(fact: Fact) -> Suite:
    def unkept(column: str, source: str) -> int:
        kept = f"select sum({column}) from previous_hourly_queue anti join replanned_days using (day)"
        return fact(f"select sum({column}) - coalesce(({kept}), 0) from {source}")

    return [
        rows(fact("select count(*) from capacity semi join desk_days using (day)"), "every hour is there"),
        total("referred", unkept("referred", "daily_coverage"), "every referral arrives"),
        total("completed", unkept("completed", "desk_events"), "every answer is counted"),
        total("audits", unkept("audits", "desk_events"), "every audit arrives"),
        within("step", 1, 3600, "a day's hours run without gaps"),
        zero("unaccounted", "every arrival is served, waits or overflows"),
        holds("works_to_capacity", "the desk serves all that it can, and no more"),
        within("other_backlog", 0, None, "the urgent backlog is part of the backlog"),
    ]
