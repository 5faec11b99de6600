from reviewdesk.contracts.columns import BATCH, Contract, count, text, time

CONTRACT = Contract(
    "One row per batch, and per file that the last run refused. "
    "`rows_read` = `stored` + `duplicates` + `quarantined` + `waiting`.",
    key=["stored_at", "batch", "file", "kind"],
    replaced_by="batch",
    columns={
        "batch": BATCH,
        "kind": text("The input that it came from.", one_of=("receipts", "scores", "reviews", "outcomes", "roster")),
        "file": text("The file's path when it was first seen."),
        "status": text(
            "`stored`, `refused` or `retracted`. Only stored batches count in other tables.",
            one_of=("stored", "refused", "retracted"),
        ),
        "rows_read": count("Rows in the file, without blank ones and `unanswered`. 0 for a refused file."),
        "stored": count("Rows that stand; for a retracted batch, that stood when it came."),
        "duplicates": count("Rows that repeat an earlier one. They fill what it left empty, or correct a review."),
        "quarantined": count("Rows that are bad, or reuse an earlier key with other values."),
        "message": text("Why the file was refused, and the way out.", nullable=True),
        "unanswered": count("Reviews and adjudications whose label is still empty. They are passed over."),
        "stored_at": time("When the batch was committed. It rises even if the clock goes back.", nullable=True),
        "run": count("The run that stored the batch. Later runs can add its waiting rows.", nullable=True),
        "waiting": count("Rows that wait for their image or their time; for a retracted batch, that did so then."),
        "erased": count("Of `duplicates`, the rows of cases that had been erased when they came. They are not stored."),
    },
)
