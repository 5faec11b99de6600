from reviewdesk.contracts.columns import Contract, amount, count, flag, number, share, text, time

CONTRACT = Contract(
    "One row per build, adoption, promotion and rollback. A release has several, so join `cases` to distinct ones.",
    key=["event"],
    columns={
        "event": count("Its place in order of time, from 1."),
        "happened_at": time("When it was recorded."),
        "action": text(
            "`build`, which changes no decision; or `adopt`, `promote` or `rollback`, which make a release active.",
            one_of=("build", "adopt", "promote", "rollback"),
        ),
        "release": text("The release that was built or made active. NULL for a conflict.", nullable=True),
        "active": flag("Whether this is what made the present release active."),
        "replaced": text("The release that was active before.", nullable=True),
        "active_until": time("When the next release took its place.", nullable=True),
        "conflict": text(
            "Why a build made no release: `model_quality`, `labels`, `capacity`, `device`, `production` or `test`.",
            nullable=True,
            one_of=("model_quality", "labels", "capacity", "device", "production", "test"),
        ),
        "message": text("The conflict, and its remedy.", nullable=True),
        "certified": flag("Whether the threshold has a guarantee on risk.", nullable=True),
        "threshold": number("The lowest confidence that is accepted, from a device with no threshold of its own."),
        "device_thresholds": text("The devices' own thresholds, as JSON. NULL if there are none.", nullable=True),
        "temperature": amount("What the logits are divided by."),
        "has_model": flag("Whether it can score images.", nullable=True),
        "model_revision": text("The model's name in scored logs.", nullable=True),
        "always_review": text("The devices whose cases it always refers, with commas between.", nullable=True),
        "max_risk": share("The target that was declared for it."),
        "assurance": share("The probability with which that target was to hold."),
        "min_coverage": share("The lowest coverage that was declared worth having."),
        "test_coverage": share("Coverage on the test population, for the traffic's device mix."),
        "test_risk": share("Risk on the test population."),
        "test_risk_low": share("The lower end of its interval, at `assurance`."),
        "test_risk_high": share("Its upper end."),
        "test_looks": count("How often the test population had been opened, this build included.", nullable=True),
    },
)
