from reviewdesk.contracts.columns import PERIOD, Contract, count, interval, number, text

CONTRACT = Contract(
    "One row per period, scope and two reviewers who answered the same cases. Agreeing is not being right.",
    key=["period", "scope", "reviewer_a", "reviewer_b"],
    columns={
        "period": PERIOD,
        "scope": text(
            "`random`: cases drawn for a second review. `all`: disputes too, which pull agreement down.",
            one_of=("all", "random"),
        ),
        "reviewer_a": text("One reviewer, or `(all)` for the whole desk."),
        "reviewer_b": text("The other, or `(all)`."),
        "cases": count("Cases that both answered; for the desk, that two or more answered."),
        "pairs": count("Pairs of answers to those."),
        **interval("agreement", "The share of pairs that agree."),
        "kappa": number("Cohen's kappa: 1 is full agreement, 0 is chance. NULL for the desk, or with only one label."),
        "alpha": number("Krippendorff's alpha for nominal data, on the same scale. NULL with only one label."),
    },
)
