from reviewdesk.contracts.columns import DAY, DEVICE, Contract, count, share, text

CONTRACT = Contract(
    "One row per local day, device, decision and result: what became of all incoming cases.",
    key=["day", "device", "decision", "result"],
    replaced_by="day",
    columns={
        "day": DAY,
        "device": DEVICE,
        "decision": text("`accept` or `review`.", one_of=("accept", "review")),
        "result": text("The latest result, in lower case. NULL for cases with none yet.", nullable=True),
        "cases": count("Cases."),
        "share": share("Their share of the cases of that day, device and decision.", nullable=False),
    },
)
