from reviewdesk.contracts.columns import Contract, amount, count, date, time

CONTRACT = Contract(
    "One row per local hour: the queue as the roster plans it, and as the reviews show it. It skips the days that "
    "`daily_coverage` skips, unless they have desk work. A stray case is in no other day's backlog or `open_cases`.",
    key=["hour"],
    columns={
        "hour": time("The start of the local hour."),
        "day": date("The local day of the hour."),
        "referred": count("Referred cases that reached the desk."),
        "audits": count("Audits that reached the desk."),
        "arrivals": count("`referred` + `audits`."),
        "capacity": amount("Planned: staffed hours times the rate. NULL, like the rest of the plan, with no roster."),
        "served": amount("Planned: the lesser of last hour's `backlog` + `arrivals`, and `capacity`."),
        "backlog": amount("Planned: cases waiting at the end of the hour, up to `max_backlog`."),
        "urgent_backlog": amount("Planned: the urgent ones among them. They are served first and overflow last."),
        "overflow": amount("Planned: the excess over `max_backlog`. It leaves the plan, but is still to be reviewed."),
        "completed": count("Observed: referred cases and audits that got their first review."),
        "open_cases": count("Observed: those that had arrived and had no answer by the end of the hour."),
    },
)
