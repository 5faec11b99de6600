from reviewdesk.contracts.columns import DAY, Contract, amount, count, share

CONTRACT = Contract(
    "One row per local day, from the first with a case to the last. An empty day has zero counts and NULL rates. "
    "The empty days that lead to a stray case are skipped, as is an outage of over a year.",
    key=["day"],
    columns={
        "day": DAY,
        "cases": count("Cases received."),
        "accepted": count("Cases accepted."),
        "referred": count("Cases referred to the desk, fallbacks included."),
        "fallbacks": count("Cases referred because they could not be scored."),
        "coverage": share("`accepted` / `cases`. It says nothing of whether they were right: see `selective_risk`."),
        "reviews_per_100": amount("Referred cases in every hundred. Audits are not counted."),
    },
)
