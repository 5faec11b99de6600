from reviewdesk.contracts.columns import DAY, DEVICE, Contract, count, share, text

CONTRACT = Contract(
    "One row per local day and device that had a case on it. On a day with over 1,000 devices, those with under 10 "
    "cases are pooled as `(other)`, here and in every table of counts by device. `cases` keeps their names.",
    key=["day", "device"],
    replaced_by="day",
    columns={
        "day": DAY,
        "device": DEVICE,
        "cases": count("Cases received."),
        "share": share("The device's share of the day's cases.", nullable=False),
        "accepted": count("Cases accepted."),
        "coverage": share("`accepted` / `cases`.", nullable=False),
        "fallbacks": count("Cases referred because they could not be scored."),
        "withheld": count("Cases that the release would have accepted, and a hold referred."),
        "recalled": count("Accepted cases that a hold has put on the worklist."),
        "releases": text(
            "The releases that decided them, with spaces between. NULL if all were logged.", nullable=True
        ),
    },
)
