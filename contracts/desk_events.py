from reviewdesk.contracts.columns import DAY, Contract, count, time

CONTRACT = Contract(
    "One row per day of receipt and quarter of an hour in which its cases reached the desk or were reviewed.",
    key=["day", "quarter_hour"],
    replaced_by="day",
    columns={
        "day": DAY,
        "quarter_hour": time("The start of the quarter of an hour, which may be on a later day."),
        "referred": count("Referred cases that arrived."),
        "urgent": count("Of those, the urgent ones."),
        "audits": count("Audits that arrived."),
        "completed": count("Referred cases and audits that got their first review."),
        "closed": count("The same, but counted on arrival if the review came before the scheduled arrival."),
    },
)
