from reviewdesk.contracts.columns import BATCH, Contract, count, text

CONTRACT = Contract(
    "One row per bad row of a stored batch. To mend one, send the row again in another file.",
    key=["file", "batch", "line"],
    replaced_by="batch",
    columns={
        "batch": BATCH,
        "file": text("The file that held the row."),
        "line": count("The line on which the row starts; in Parquet, the row's number from 1."),
        "reason": text("What is wrong, such as `missing_id`, `unreadable_time` or `conflicting_duplicate`."),
        "raw": text("The row's cells in the columns that are read, as CSV or JSON; or `(not kept)`."),
        "column_name": text("The column at fault, if it is one column.", nullable=True),
    },
)
