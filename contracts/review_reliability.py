from reviewdesk.contracts.columns import Contract, count, interval, share, text

CONTRACT = Contract(
    "One row: how far this desk's reviews can be trusted, and so how `risk` counts a label that rests on them.",
    key=["period"],
    columns={
        "period": text("`all` days.", one_of=("all",)),
        "reviewed": count("Accepted cases that a reviewer has labelled."),
        "disputes_checked": count(
            "Those where one contradicted the model, and a second review or an outcome followed."
        ),
        "dispute_upheld_rate": share(
            "How often the model was wrong in those. An unsettled audit counts as this part of an error.",
            nullable=False,
        ),
        "errors_checked": count("Errors that reviewers confirmed, and that an adjudication or other outcome checked."),
        "error_upheld_rate": share(
            "How often that upheld them. An unadjudicated error counts as this part of one. With few checks, it is "
            "predicted from how often reviewers disagree.",
            nullable=False,
        ),
        "false_error_rate": share(
            "The share of `reviewed` that reviewers wrongly confirm as errors. `risk_low` allows for it.",
            nullable=False,
        ),
        "miss_rate": share("`audit.miss_rate`, which `risk_high` allows for.", nullable=False),
        "known_errors": count("Reviewed errors of the model that a random second review or an outcome shows."),
        **interval(
            "measured_miss_rate",
            "The share of those that the first reviewer agreed with. NULL with under 20. Second reviews understate it.",
        ),
    },
)
