from reviewdesk.contracts.columns import Contract, amount, count, text, time

CONTRACT = Contract(
    "One row per run, up to the one that published this file.",
    key=["run"],
    columns={
        "run": count("The run's number, from 1."),
        "started_at": time("When it started."),
        "as_of": time("The time that it treated as the present."),
        "timezone": text("The zone of its days and hours."),
        "status": text(
            "`published`, `unchanged` (there was nothing to publish) or `failed`.",
            one_of=("published", "unchanged", "failed"),
        ),
        "release": text("The active release.", nullable=True),
        "batches_stored": count("Batches that it added to the lake."),
        "files_refused": count("Files that it refused."),
        "days_rebuilt": count("Days whose cases it read and rebuilt."),
        "seconds": amount("How long it took. NULL for the run that published this file."),
        "message": text("Why it failed.", nullable=True),
    },
)
