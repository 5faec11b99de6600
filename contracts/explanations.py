from reviewdesk.contracts.columns import DEVICE, Contract, amount, count, flag, number, text, time

CONTRACT = Contract(
    "One row per occlusion test (`reviewdesk explain`), case and baseline. The cases are no random sample.",
    key=["explanation", "case_id", "baseline"],
    columns={
        "explanation": count("The test's number, from 1."),
        "release": text("The release whose model was tested."),
        "created_at": time("When the test ended."),
        "verdict": text(
            "The whole test's verdict: `supported`, `not_supported` or `inconclusive`.",
            one_of=("supported", "not_supported", "inconclusive"),
        ),
        "patch": count("The side of the sliding patch, in pixels of the model's input."),
        "stride": count("The patch's step."),
        "target": text("The logit that was measured: `predicted`, `label` or `margin`."),
        "seed": count("The seed of the sample and of the random weights."),
        "case_id": text("The case."),
        "baseline": text("What replaced the hidden regions, such as `paper` or `blur`."),
        "population": text(
            "`train`, `calibration`, `threshold` or `production`; never `test`.",
            one_of=("train", "calibration", "threshold", "production"),
        ),
        "device": DEVICE,
        "true_class": text("The case's label."),
        "predicted_class": text("This release's class for it."),
        "confidence": number("This release's confidence, which is at least its threshold.", nullable=False),
        "untested": text(
            "Why it has no region test: `no_box`, `bad_box`, `outside`, `too_large`, `no_like_ink` or `nonfinite`.",
            nullable=True,
        ),
        "ink": amount("Grey levels by which the defect region is darker than the paper, on average."),
        "background_ink": amount("The same for its background regions."),
        "pixel_change": amount("Grey levels by which the baseline changes the defect region, on average."),
        "alters": flag("Whether that change is large enough to test the model.", nullable=True),
        "defect_effect": number("How far the target logit falls when the defect region is hidden."),
        "background_effect": number("The mean of the same for its background regions."),
        "excess": number("`defect_effect` less `background_effect`, scaled to the same ink if that gives less."),
        "rank_correlation": number("Of its map with that of random weights. NULL if it has none, or both are flat."),
        "peak_in_box": flag("Whether its map's strongest patch touches the defect's box.", nullable=True),
    },
)
