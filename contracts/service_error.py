from reviewdesk.contracts.columns import DAY, Contract, amount, count, ends, share
from reviewdesk.contracts.selective_risk import ESTIMATE

CONTRACT = Contract(
    "One row per local day with cases: the error of model and desk together, beside the selective risk.",
    key=["day"],
    columns={
        "day": DAY,
        "cases": count("Cases received."),
        "coverage": share("The share accepted.", nullable=False),
        **ESTIMATE,
        "judged": count("Accepted cases that a sample stands for, and referred cases that a reviewer labelled."),
        "errors": amount("Among those: `risk` times the accepted, and reviews that an outcome contradicts."),
        "service_error": share("`errors` / `judged`. NULL when the accepted cases have no sample."),
        **ends("service_error", "it, from that of `risk` alone", share),
        "unknown": share("The share of cases that are not judged.", nullable=False),
        "unchecked": share("The share of cases whose review counts as right because no outcome has checked it."),
    },
)
