from reviewdesk.contracts.columns import Contract, amount, count, date, time

CONTRACT = Contract(
    "One row per local hour: the queue as the roster plans it, and as the reviews show it. It skips the days that "
    "`daily_coverage` skips, unless they have desk work. A stray case is in no other day's backlog or `open_cases`.",
    key=["hour"],
    replaced_by="day",
    replaced_in="replanned_days",
    columns={
        "hour": time("The start of the local hour."),
        "day": date("The local day of the hour."),
        "referred": count("Referred cases that reached the desk."),
        "audits": count("Audits that reached the desk."),
        "arrivals": count("The load: `referred` + `audits` + `second_reviews`."),
        "capacity": amount("Planned: staffed hours times the rate. NULL, like the rest of the plan, with no roster."),
        "served": amount("Planned: the lesser of last hour's `backlog` + `arrivals`, and `capacity`."),
        "backlog": amount("Planned: what the roster would leave at the end of the hour, up to `max_backlog`."),
        "urgent_backlog": amount("Planned: the urgent ones among them. They are served first and overflow last."),
        "overflow": amount("Planned: the excess over `max_backlog`. It leaves the plan, but is still to be reviewed."),
        "completed": count("Observed: the reviews of `arrivals`, from any hour, that were answered in this one."),
        "open_cases": count("Observed: cases waiting for a review at the end of the hour. Expired cases do not wait."),
        "second_reviews": count("Second and third reviews that became needed: for a dispute, a tie or a random draw."),
        "urgent": count("The urgent ones among `referred`."),
        "overdue": count("Observed: the `open_cases` that had waited over `desk.max_wait_hours`."),
        "longest_wait_hours": amount("Observed: how long the oldest of the `open_cases` had waited."),
        "answered_in_time": count("Observed: this hour's `arrivals` that were answered within `desk.max_wait_hours`."),
        "withdrawn": count("Observed: this hour's `arrivals` that needed no answer, given a label from elsewhere."),
        "backlog_limit": amount("Planned: a `backlog` above this overflows, or makes a case wait too long."),
    },
)
