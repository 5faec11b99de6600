from reviewdesk.contracts.columns import Contract, count, flag, text

CONTRACT = Contract(
    "One row per check of the run that published this file, and per check that stopped an earlier run.",
    key=["run", "table_name", "tool", "check_name"],
    columns={
        "run": count("The run that made the check."),
        "table_name": text("The table that was checked. This table is checked too, but not listed."),
        "tool": text("`pandera` or `great_expectations`.", one_of=("pandera", "great_expectations")),
        "check_name": text("What must hold."),
        "passed": flag("Whether it did."),
        "observed": text("What was found.", nullable=True),
    },
)
