from reviewdesk.contracts.columns import DAY, DEVICE, Contract, amount, count

CONTRACT = Contract(
    "One row per local day and device: what became of the cases that were referred.",
    key=["day", "device"],
    replaced_by="day",
    columns={
        "day": DAY,
        "device": DEVICE,
        "referred": count("Cases referred. The columns that follow are of these alone."),
        "reviewed": count("Those with at least one review."),
        "pending": count("Those with none."),
        "model_right": count("Those whose prediction is their true class. A fallback is neither right nor wrong."),
        "model_wrong": count("Those whose prediction is not their true class."),
        "with_outcome": count("Those with an outcome."),
        "reviewer_wrong": count("Those where an outcome's label contradicts the reviewers' majority."),
        "median_turnaround_minutes": amount(
            "From arrival at the desk to the first review. A pending case counts at its age in the run's hour, until "
            "its day expires, so the figure can still rise."
        ),
        "p90_turnaround_minutes": amount("The 90th percentile of the same."),
        "reviewer_checked": count("Those with both a review and an outcome's label: what `reviewer_wrong` is out of."),
        "cannot_judge": count("Reviewed ones that no reviewer could judge."),
    },
)
