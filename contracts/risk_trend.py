from reviewdesk.contracts.columns import Contract, date, share, text
from reviewdesk.contracts.selective_risk import ESTIMATE, RISK

CONTRACT = Contract(
    "One row per calendar week or month, slice and value, with the risk that `risk_between` gives for those days. "
    "Choose one `grain` and one `slice`, and neither add nor average the risks.",
    key=["grain", "first_day", "slice", "value"],
    replaced_by="first_day",
    replaced_in="touched_periods",
    columns={
        "grain": text("`week`, from Monday to Sunday, or `month`.", one_of=("week", "month")),
        "first_day": date("The period's first local day."),
        "last_day": date("Its last day, which may be still to come."),
        "slice": text("`device`, one of your `slices`, or `(all)` for the period's total."),
        "value": text("The slice's value, `(none)` if it is empty, or `(all)`."),
        "cases": RISK["cases"],
        "accepted": RISK["accepted"],
        "coverage": share("`accepted` / `cases`.", nullable=False),
        **{name: RISK[name] for name in ("labelled", "errors", "sampled")},
        **ESTIMATE,
    },
)
