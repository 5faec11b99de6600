from reviewdesk.contracts.cases import CONTRACT as CASES
from reviewdesk.contracts.columns import Contract, amount, flag

FIRST = ("day", "case_id", "device", "release", "predicted_class", "confidence", "true_class", "label_source")

CONTRACT = Contract(
    "One row per accepted case that is known to be wrong. Their count is not a rate, and a label may be wrong too.",
    key=["day", "case_id"],
    replaced_by="day",
    columns={
        **{name: CASES.columns[name] for name in FIRST},
        "sampled": flag("Whether it is part of the sample that the risk rests on."),
        **{name: CASES.columns[name] for name in ("disputed", "image")},
        "logit_margin": amount(
            "The highest logit less the next. It orders the cases whose `confidence` rounds to 1. NULL with no logits."
        ),
    },
)
