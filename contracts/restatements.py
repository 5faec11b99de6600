from pandera.pyarrow import Column

from reviewdesk.contracts.columns import DAY, Contract, count, share, text, time


def _both(name: str, now: Column, before: Column) -> dict[str, Column]:
    return {f"{name}_before": before, name: now}


BEFORE = "The next column, as it was published before."

CONTRACT = Contract(
    "One row per day and run that changed figures which had been published for that day.",
    key=["day", "run"],
    columns={
        "day": DAY,
        "run": count("The run that changed them."),
        "restated_at": time("When that run started."),
        "cause": text(
            "`cases` if their number changed, by late cases or a retraction; else `labels`.", one_of=("cases", "labels")
        ),
        **_both("cases", count("Cases received."), count(BEFORE)),
        **_both("labelled", count("Accepted cases with a true class."), count(BEFORE)),
        **_both("errors", count("Accepted cases known to be wrong."), count(BEFORE)),
        **_both("pending", count("Referred cases with no review."), count(BEFORE)),
        **_both("basis", text("What the day's risk rests on.", nullable=True), text(BEFORE, nullable=True)),
        **_both("risk", share("The day's risk."), share(BEFORE)),
        **_both("risk_low", share("Its lower end."), share(BEFORE)),
        **_both("risk_high", share("Its upper end."), share(BEFORE)),
    },
)
