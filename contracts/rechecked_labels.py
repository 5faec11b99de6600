from reviewdesk.contracts.columns import BATCH, Contract, text, time

CONTRACT = Contract(
    "One row per case of the labelled populations that `release build` sent to adjudication, and that has a verdict. "
    "Builds use these labels in place of the frozen ones. The cases are no random sample.",
    key=["case_id"],
    replaced_by="case_id",
    columns={
        "case_id": text("The labelled case."),
        "population": text("Its population.", one_of=("calibration", "threshold", "test")),
        "label": text("The verdict. NULL if the lead could not judge it: the frozen label then stands.", nullable=True),
        "adjudicated_at": time("When the verdict was given."),
        "batch": BATCH,
    },
)
