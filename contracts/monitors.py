from reviewdesk.contracts.columns import Contract, amount, count, date, number, text

MONITORS = ("coverage", "share", "volume", "fallbacks", "errors", "complaints", "risk", "backlog", "overdue")

CONTRACT = Contract(
    "One row per ended day, monitor and device that had something to judge: its value beside what earlier days led us "
    "to expect. A device's day with no fallback, error or complaint has no row for that monitor.",
    key=["day", "monitor", "device"],
    columns={
        "day": date("The day that was judged, with what was known by its end."),
        "monitor": text(
            "Shares: `coverage`, a device's `share`, `fallbacks`, `errors` (among the day's new labels), `complaints` "
            "(per accepted case), `risk` (that of the latest 14 sampled days). Counts: `volume`, planned "
            "`backlog`, observed `overdue`.",
            one_of=MONITORS,
        ),
        "device": text("The device. NULL for all.", nullable=True),
        "state": text(
            "`fine`; `learning`, with too little history or evidence to say; `alert`, under its own incident; "
            "`outside` its limits, which another incident accounts for; or `holiday`.",
            one_of=("fine", "learning", "alert", "outside", "holiday"),
        ),
        "cases": count("How many cases the value rests on."),
        "value": amount("The day's value.", nullable=False),
        "expected": amount("Its baseline; for overall coverage, at the day's mix. NULL while learning, or with none."),
        "low": amount("The lowest value that one day alone can have with no alert. For `risk`: its `risk_low`."),
        "high": amount("The highest; a lasting change is found inside these limits too. For `risk`: the target."),
        "mix_effect": number("For `coverage`: how far the device mix moved overall coverage, or this device's part."),
        "within_effect": number("The same for changes within devices. Overall, it is `value` - `expected`."),
    },
)
