from reviewdesk.contracts.columns import PERIOD, Contract, amount, count, interval, text

CONTRACT = Contract(
    "One row per period and reviewer. Adjudications and complaints are biased to mistakes, so error rates run high.",
    key=["period", "reviewer"],
    columns={
        "period": PERIOD,
        "reviewer": text("The reviewer, in lower case, or `(all)`."),
        "reviews": count("Reviews of known cases."),
        "before_arrival": count(
            "Those that end before their case reached the desk: check clocks, zones and `schedule`."
        ),
        "timed": count("Those with a `started_at`, at most an hour before their end."),
        **interval("seconds", "The mean handling time of those.", amount),
        "adjudicated": count("Cases that the reviewer answered, and that were adjudicated."),
        **interval("adjudicated_error", "The share of those where the reviewer's last answer was wrong."),
        "checked": count("Cases that the reviewer answered, and that have another outcome's label."),
        **interval("outcome_error", "The share of those where the reviewer's last answer was wrong."),
        "cannot_judge": count("Reviews whose answer was that the case cannot be judged."),
    },
)
