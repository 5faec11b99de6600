from reviewdesk.contracts.columns import Contract, amount, count, date, text

CONTRACT = Contract(
    "One row per local day and reviewer who gave an answer on it.",
    key=["day", "reviewer"],
    replaced_by="day",
    replaced_in="replanned_days",
    columns={
        "day": date("The local day of the answers. One that is dated before its case's receipt counts on that day."),
        "reviewer": text("The reviewer, in lower case."),
        "answers": count("Their rows of `reviews`, whether or not the worklist had asked for them."),
        "timed": count("Those with a handling time."),
        "hours": amount("`answers` times the mean handling time. It leaves out breaks. NULL if none was timed."),
    },
)
