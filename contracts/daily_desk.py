from reviewdesk.contracts.columns import Contract, amount, count, date, share

CONTRACT = Contract(
    "One row per local day of `hourly_queue`, up to the day of the last run. That last row is always there, and has "
    "the desk as it stands now: its `open_cases` is the number of cases waiting, which is the worklist's length.",
    key=["day"],
    columns={
        "day": date("The local day at the desk."),
        "arrivals": count("The load: referrals, audits and second reviews that reached the desk."),
        "second_reviews": count("The second and third reviews among them."),
        "completed": count("Such reviews that were answered on the day."),
        "hours_needed": amount("Desk hours: `arrivals` / `desk.cases_per_reviewer_hour`.", nullable=False),
        "hours_rostered": amount("The roster's capacity, in the same hours. NULL with no roster."),
        "answered_in_time": count("Arrivals that were answered within `desk.max_wait_hours`."),
        "withdrawn": count("Arrivals that needed no answer after all, since their case got a label from elsewhere."),
        "share_in_time": share(
            "`answered_in_time` / (`arrivals` - `withdrawn`). NULL while an arrival can still be answered in time."
        ),
        "open_cases": count("Cases waiting at the end of the day, or now. Only now does it include recalled cases."),
        "overdue": count("Those that had waited over `desk.max_wait_hours`."),
        "longest_wait_hours": amount("The age of the backlog: how long the oldest had waited. NULL if none did."),
        "worst_backlog": amount("Planned: `hourly_queue.backlog` in the hour when it was worst against its limit."),
        "backlog_limit": amount("Planned: that hour's limit."),
        "overflow": amount("Planned: the cases that overflowed `max_backlog`."),
    },
)
