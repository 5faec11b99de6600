from reviewdesk.contracts.columns import RELEASE, Contract, amount, count, interval, number, share

CONTRACT = Contract(
    "One row per release and threshold: the coverage and risk that it would have given. These are not certified.",
    key=["release", "threshold"],
    columns={
        "release": RELEASE,
        "threshold": number("In hundredths, and thousandths from 0.99. One that changes nothing is left out."),
        "cases": count("All cases of the release."),
        "accepted": count("Those that the threshold would have accepted."),
        "coverage": share("`accepted` / `cases`.", nullable=False),
        "sampled": count("The labelled ones among them that the risk rests on."),
        **interval("risk", "Their weighted share of errors. NULL if part of them has no sample."),
        "desk_hours_per_day": amount("Desk hours a day, for its referrals and expected audits and second reviews."),
    },
)
