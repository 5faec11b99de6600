from reviewdesk.contracts.columns import PERIOD, Contract, count, flag, interval, number, share

CONTRACT = Contract(
    "One row per period and study design: whether reviewers agree with the model more when they see its class.",
    key=["period", "randomised"],
    columns={
        "period": PERIOD,
        "randomised": flag(
            "Whether the cases were drawn by `desk.show_prediction_rate`. If not, the data are observational."
        ),
        "shown": count("Referred cases whose first reviewer was to see the prediction."),
        "hidden": count("Those whose first reviewer was not. A review with no `prediction_shown` is in neither."),
        "not_as_drawn": count("Cases whose review says the opposite of their draw. They dilute the difference."),
        "agreement_shown": share("The share of `shown` where the first review agrees with the model."),
        "agreement_hidden": share("The same for `hidden`."),
        **interval("difference", "`agreement_shown` - `agreement_hidden`.", number),
    },
)
