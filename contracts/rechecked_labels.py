from reviewdesk.contracts.columns import BATCH, Contract, text, time

CONTRACT = Contract(
    "One row per labelled case that `release build` sent to adjudication, and that has a verdict. "
    "Builds use these labels in place of the earlier ones. The cases are no random sample.",
    key=["case_id"],
    replaced_by="case_id",
    columns={
        "case_id": text("The labelled case."),
        "population": text("Where it is from.", one_of=("calibration", "threshold", "test", "production")),
        "label": text("The verdict. NULL if the lead could not judge it: the frozen label then stands.", nullable=True),
        "adjudicated_at": time("When the verdict was given."),
        "batch": BATCH,
    },
)
