from reviewdesk.contracts.columns import Contract, share, text
from reviewdesk.contracts.selective_risk import RISK, UNSETTLED

CONTRACT = Contract(
    "A table macro: one row per device and predicted class over the days given, both included, with totals.",
    key=["device", "predicted_class"],
    parameters={
        "first_day": "(select min(day) from daily_coverage)",
        "last_day": "(select max(day) from daily_coverage)",
    },
    columns={
        "device": text("The device, or `(all)`."),
        "predicted_class": text("The model's class, or `(all)`. NULL for cases with no score.", nullable=True),
        **RISK,
        "coverage": share("`accepted` / `cases`."),
        **UNSETTLED,
    },
)
