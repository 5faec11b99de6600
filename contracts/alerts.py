from reviewdesk.contracts.columns import Contract, amount, date, flag, text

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
        "cause": text("`headline`, `why`, and then the details: since when, and the devices that account for it."),
        "query": text("SQL that shows the cases, or the rows, behind it."),
        "accepted": flag("Whether it ended by being accepted as the new normal."),
        "headline": text("One sentence, with the latest figures while it is open, and afterwards the first day's."),
        "why": text("The columns below, in words. NULL if no cause was found.", nullable=True),
        "began_on": date("The first day of the changed cases. Labels lag, so for mistakes it is an estimate."),
        "slice": text("The slice, or `device`, of which one value accounts for it. NULL if none does.", nullable=True),
        "slice_value": text("That value. `(none)` stands for the cases that have no value.", nullable=True),
        "photo_property": text("`brightness`, `sharpness` or `megapixels`, if one of them moved.", nullable=True),
        "photo_before": amount("Its mean before `began_on`, over a sample of up to 10,000 photos."),
        "photo_after": amount("Its mean over the incident's first days, among the photos with `slice_value` if any."),
        "follows": text("The `alert_id` of the incident that it follows from.", nullable=True),
    },
)
