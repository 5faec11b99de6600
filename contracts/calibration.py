from reviewdesk.contracts.columns import RELEASE, Contract, count, interval, share

CONTRACT = Contract(
    "One row per release and bin of confidence: whether confidence means what it says, in production.",
    key=["release", "bin_low"],
    columns={
        "release": RELEASE,
        "bin_low": share("The bin's lowest confidence.", nullable=False),
        "bin_high": share("Where the next bin starts.", nullable=False),
        "cases": count("Cases in the bin, without those of `always_review` devices and of holds."),
        "sampled": count(
            "The labelled ones that the figures rest on: sampled if accepted; if referred, those that were reviewed or "
            "audited, or whose day's referrals all have a label other than a complaint."
        ),
        "confidence": share("Their weighted mean confidence."),
        **interval("accuracy", "The weighted share of them that are right. NULL if part of the bin has no sample."),
    },
)
