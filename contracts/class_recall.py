from reviewdesk.contracts.columns import PERIOD, Contract, amount, count, interval, share, text

CONTRACT = Contract(
    "One row per period, decider and true class: how much of the class gets the right answer, over all incoming cases.",
    key=["period", "decider", "class"],
    columns={
        "period": PERIOD,
        "decider": text(
            "`model`: its prediction, accepted or not. `service`: the prediction if accepted, else the review, "
            "which counts as right unless an outcome contradicts it.",
            one_of=("model", "service"),
        ),
        "class": text("The true class. One that no sampled case has is not listed."),
        "sampled": count("Labelled cases of the class that the figures rest on."),
        "represented": share("The share of all cases that are sampled referrals, or accepted on days with a sample."),
        "basis": text(
            "`census` or `sample`. NULL when accepted or referred cases have no sample.",
            nullable=True,
            one_of=("census", "sample"),
        ),
        "cases": amount("The estimated number of cases of the class."),
        **interval("recall", "The share of them that the decider got right."),
    },
)
