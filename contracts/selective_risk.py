from reviewdesk.contracts.columns import DAY, DEVICE, Contract, count, share, text

RISK = {
    "cases": count("Cases received."),
    "accepted": count("Cases accepted. The columns that follow are of these alone."),
    "labelled": count("Those with a true class, from any source."),
    "errors": count("Those known to be wrong. `errors` / `labelled` is not the risk: complaints favour mistakes."),
    "sampled": count("Those on whole days: days whose accepted cases all have a label other than a complaint."),
    "disputed": count("Audits on which the reviewers have not yet settled."),
    "audits_open": count("Audits with no answer yet."),
    "represented": share("The share of them that lie on days with a sample."),
    "basis": text(
        "What the risk rests on: `census` (whole days only) or `bounds` (only what the labels prove). "
        "NULL when none was accepted.",
        nullable=True,
        one_of=("census", "bounds"),
    ),
    "risk": share("Errors among accepted cases over accepted cases. NULL, never 0, when there is no basis for it."),
    "risk_low": share("The lower end of the 95% interval; for `bounds`, the risk if every unlabelled case is right."),
    "risk_high": share("The upper end of the 95% interval; for `bounds`, the risk if every unlabelled case is wrong."),
    "expected_risk": share(
        "The mean of 1 - confidence. It needs no labels, and is blind to confident mistakes. NULL for selection scores."
    ),
}

CONTRACT = Contract(
    "One row per local day, device and predicted class. Do not average its risks: use `risk_between`.",
    key=["day", "device", "predicted_class"],
    replaced_by="day",
    columns={
        "day": DAY,
        "device": DEVICE,
        "predicted_class": text("The model's class. NULL for cases that could not be scored.", nullable=True),
        **RISK,
    },
)
