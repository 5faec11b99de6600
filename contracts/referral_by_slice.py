from reviewdesk.contracts.columns import PERIOD, Contract, amount, count, ends, interval, share, text
from reviewdesk.contracts.selective_risk import ESTIMATE

CONTRACT = Contract(
    "One row per period, slice and value: who is referred, how long they wait and their risk, compared with the rest.",
    key=["period", "slice", "value"],
    columns={
        "period": PERIOD,
        "slice": text("`device`, or one of your `slices`."),
        "value": text("Its value, or `(none)`. The rest are the cases with any other."),
        "cases": count("Cases received."),
        "referred": count("Cases referred."),
        **interval("referral_rate", "`referred` / `cases`."),
        "rest_referral_rate": share("The same for the rest."),
        **ends("referral_gap", "the first less the second"),
        "pending": count("Referred cases with no review yet."),
        "wait_minutes": amount("The mean time from arrival at the desk to the first review, or a pending case's age."),
        "rest_wait_minutes": amount("The same for the rest."),
        **ends("wait_gap", "the first less the second"),
        **ESTIMATE,
        "rest_risk": share("The risk of the rest. NULL if they have no sample."),
        **ends("risk_gap", "`risk` - `rest_risk`"),
    },
)
