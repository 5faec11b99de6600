from reviewdesk.contracts.columns import Contract, count, date, text, time

CONTRACT = Contract(
    "One row per hold: an order to refer a device's or a slice's cases, whatever the release says.",
    key=["hold_id"],
    columns={
        "hold_id": count("Its id, from 1, as in `cases.holds`."),
        "slice": text("`device`, or one of your `slices`."),
        "value": text("The device or the value that is held."),
        "note": text("Why it was placed.", nullable=True),
        "placed_at": time("When it was placed. It applies from the next run."),
        "recall_since": date("The first day whose accepted cases it put on the worklist.", nullable=True),
        "lifted_at": time("When it was lifted. NULL while it is in force.", nullable=True),
        "lift_note": text("Why it was lifted.", nullable=True),
    },
)
