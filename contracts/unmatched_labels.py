from reviewdesk.contracts.columns import BATCH, Contract, count, text, time

CONTRACT = Contract(
    "One row per review or outcome that is waiting for its case. Many of them suggest that ids are spelt differently.",
    key=["batch", "line"],
    replaced_by="case_id",
    columns={
        "batch": BATCH,
        "line": count("The line of its file on which the row starts."),
        "kind": text("`reviews` or `outcomes`.", one_of=("reviews", "outcomes")),
        "case_id": text("The case that it names."),
        "label": text("The class that it gives.", nullable=True),
        "given_at": time("When the review was finished, or the outcome observed."),
    },
)
