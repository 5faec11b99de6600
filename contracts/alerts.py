from reviewdesk.contracts.columns import Contract, date, flag, text

CONTRACT = Contract(
    "One row per incident. It opens once, stays open while its cause lasts, and resolves once.",
    key=["alert_id"],
    columns={
        "alert_id": text("Its id, which follows from its kind, device and opening."),
        "kind": text("What is wrong, such as `coverage_drift`. The manual's page on alerts lists the kinds."),
        "device": text("The device that it is about. NULL for all.", nullable=True),
        "opened_on": date("The day that showed it; for `run_failed`, the day of the run."),
        "resolved_on": date(
            "The day that showed its end, or on which it was accepted. NULL while open.", nullable=True
        ),
        "severity": text("`critical`, `warning` or `info`.", one_of=("critical", "warning", "info")),
        "message": text("`cause`, and then `query`."),
        "cause": text("What was wrong on the day it opened, with figures and the devices that account for it."),
        "query": text("SQL that shows the cases, or the rows, behind it."),
        "accepted": flag("Whether it ended by being accepted as the new normal."),
    },
)
