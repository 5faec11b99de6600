from reviewdesk.contracts.columns import DAY, DEVICE, Contract, amount, count, share, text

RISK = {
    "cases": count("Cases received."),
    "accepted": count("Cases accepted. The columns that follow are of these alone."),
    "labelled": count("Those with a true class, from any source."),
    "errors": count("Those known to be wrong. `errors` / `labelled` is not the risk: complaints favour mistakes."),
    "sampled": count("Those in the sample behind `risk`: answered audits, and every case of a fully labelled day."),
    "disputed": count(
        "Audits that need another review. They are right in `risk_low`, errors in `risk_high`, and count in `risk` as "
        "often as this desk's disputes are upheld."
    ),
    "audits_open": count("Audits with no answer yet. They count neither as right nor as wrong."),
    "represented": share("The share of them that lie on days with a sample."),
    "basis": text(
        "What the risk rests on: `census` (whole days only), `sample` (weighted), or `bounds` (only what the labels "
        "prove). NULL when none was accepted.",
        nullable=True,
        one_of=("census", "sample", "bounds"),
    ),
    "risk": share("Errors among accepted cases over accepted cases. NULL, never 0, when there is no basis for it."),
    "risk_low": share(
        "The lower end of the 95% interval, and at least the share of errors that outcomes prove outside whole days. "
        "For `bounds`, the risk if every unlabelled case is right."
    ),
    "risk_high": share(
        "The upper end, which allows for errors that a lone reviewer misses. For `bounds`, the risk if every "
        "unlabelled case is wrong."
    ),
    "expected_risk": share(
        "The mean of 1 - confidence. It needs no labels, and is blind to confident mistakes. NULL for selection scores."
    ),
}
UNSETTLED = {
    "unadjudicated": count("Errors that rest on reviewers alone. They count in `risk` as often as such are upheld."),
    "cannot_judge": count("Audits that no reviewer could judge, and that have no outcome. They count as disputes do."),
}
ESTIMATE = {name: RISK[name] for name in ("basis", "risk", "risk_low", "risk_high")}

CONTRACT = Contract(
    "One row per local day, device and predicted class. Do not average its risks: use `risk_between`.",
    key=["day", "device", "predicted_class"],
    replaced_by="day",
    columns={
        "day": DAY,
        "device": DEVICE,
        "predicted_class": text("The model's class. NULL for cases that could not be scored.", nullable=True),
        **RISK,
        "on_whole_days": count("Those on days whose accepted cases all have a label other than a complaint."),
        "weight": amount("The sum of the sampled cases' weights. This and the sums after it are for `risk_between`."),
        "weight_squared": amount("The sum of the squared weights, with a receipt's captures of one day added first."),
        "error_weight": amount("`weight`, over errors, disputed audits and those that nobody could judge."),
        "error_weight_squared": amount("`weight_squared`, over the same."),
        "settled_error_weight": amount("`weight`, over errors that are not disputed."),
        "settled_error_weight_squared": amount("`weight_squared`, over the same."),
        "unadjudicated_weight": amount("`weight`, over `unadjudicated`."),
        "one_reviewer_weight": amount("`weight`, over cases that are right on one reviewer's word."),
        **UNSETTLED,
        "certain_errors": count("Errors that an outcome or a logged label proves, outside whole days."),
    },
)
