from reviewdesk.expectations.rules import Fact, Suite, holds, rows, total, within, zero

ROWS = """
    select
        referred,
        audits,
        completed,
        epoch(hour) - epoch(lag(hour) over (partition by day order by hour)) as step,
        coalesce(lag(backlog) over by_hour, 0) + arrivals - served - backlog - overflow as unaccounted,
        if(capacity is null, served is null, served <= capacity and (served = capacity or backlog + overflow = 0))
            is true as works_to_capacity,
        backlog - urgent_backlog as other_backlog
    from changed
    join desk_days using (day)
    window by_hour as (partition by queue order by hour)
"""


def suite(fact: Fact) -> Suite:
    return [
        rows(fact("select count(*) from hours"), "every hour is there"),
        total("referred", fact("select sum(referred) from daily_coverage"), "every referral arrives"),
        total("completed", fact("select sum(completed) from desk_events"), "every answer is counted"),
        total("audits", fact("select sum(audits) from desk_events"), "every audit arrives"),
        within("step", 1, 3600, "a day's hours run without gaps"),
        zero("unaccounted", "every arrival is served, waits or overflows"),
        holds("works_to_capacity", "the desk serves all that it can, and no more"),
        within("other_backlog", 0, None, "the urgent backlog is part of the backlog"),
    ]
