from reviewdesk.contracts.cases import CONTRACT as CASES
from reviewdesk.contracts.columns import Contract, amount, count, flag, text, time

OF_THE_CASE = ["day", "received_at", "arrived_at", "device", "decision", "audited", "second_review", "predicted_class"]

CONTRACT = Contract(
    "One row per answer of a reviewer. The columns from `day` on are its case's. It is a view of `cases`, so a review "
    "whose case has not come is in `unmatched_labels`.",
    key=["case_id", "reviewer", "finished_at"],
    is_view=True,
    columns={
        "case_id": CASES.columns["case_id"],
        "reviewer": text("The reviewer, in lower case."),
        "finished_at": time("When the answer was given."),
        "started_at": time("When the reviewer opened the case.", nullable=True),
        "seconds": amount("The handling time. NULL with no `started_at`, or if it is over an hour."),
        "label": text("The class that the reviewer gave. NULL for cannot judge.", nullable=True),
        "prediction_shown": flag("Whether the reviewer saw the model's class.", nullable=True),
        "review_number": count("1 for the case's first answer, 2 for its second, and so on."),
        "is_vote": flag("Whether it counts towards `cases.review_class`: it is this reviewer's last, and has a label."),
        **{name: CASES.columns[name] for name in (*OF_THE_CASE, "true_class", "label_source", "outcome_class")},
    },
)
