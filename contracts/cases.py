import pyarrow as pa

from reviewdesk.contracts.columns import DEVICE, Contract, count, date, flag, list_of, number, share, text, time

TIME = pa.timestamp("us", "UTC")
REVIEW = pa.struct(
    {
        "finished_at": TIME,
        "reviewer": pa.string(),
        "label": pa.string(),
        "started_at": TIME,
        "prediction_shown": pa.bool_(),
    }
)
OUTCOME = pa.struct({"observed_at": TIME, "source": pa.string(), "label": pa.string()})

CONTRACT = Contract(
    "One row per case: one capture of a receipt, its decision, and what is known of its true class.",
    key=["case_id"],
    replaced_by="day",
    columns={
        "case_id": text("The case's id, as text."),
        "receipt_id": text("The physical receipt, which several cases can share.", nullable=True),
        "received_at": time("When the case was received."),
        "day": date("The local day of `received_at`."),
        "device": DEVICE,
        "urgent": flag("Whether the desk should serve it first, if it is sent there."),
        "batch": text("The batch that its row came from."),
        "release": text("The release that decided it. NULL for a logged decision that names none.", nullable=True),
        "decided_at": time("When reviewdesk stored the decision."),
        "arrived_at": time("When it reached the desk. NULL if it was not sent there.", nullable=True),
        "logits": list_of(
            pa.float64(),
            "In class order, before temperature; the logarithms of supplied probabilities. A model from before "
            "a class was added has fewer.",
        ),
        "predicted_class": text("The model's class. NULL for a case that could not be scored.", nullable=True),
        "confidence": number("The top probability after temperature scaling, or the confidence that was supplied."),
        "decision": text("`accept` or `review`.", one_of=("accept", "review")),
        "reason": text(
            "`confident`, `low_confidence`, `always_review`, `hold`, `logged`, or a fallback: "
            "`missing_image`, `unreadable_image`, `several_pages`, `nonfinite_logits`, `missing_scores`."
        ),
        "holds": list_of(
            pa.int64(),
            "The holds but for which it would not have gone to the desk: they referred it though it was "
            "confident, or recalled it after it was accepted. NULL for any other case.",
        ),
        "audited": flag("Whether it was accepted, and drawn at random for the desk anyway."),
        "audit_probability": share("The chance that it had of being drawn for audit. NULL if it had none."),
        "true_class": text(
            "Its latest adjudication, else its latest other labelled outcome, else its reviewers' majority.",
            nullable=True,
        ),
        "label_source": text(
            "Where `true_class` is from: an outcome's source, `label` (in the case's own row) or `review`.",
            nullable=True,
        ),
        "is_error": flag(
            "Whether the prediction differs from `true_class`. Its mean is not the risk: labels favour mistakes.",
            nullable=True,
        ),
        "image": text("The image's path: from the project's folder if inside it, else absolute.", nullable=True),
        "selection_score": flag("Whether `confidence` is on the user's own scale, and so no probability."),
        "reviewers": count("How many reviewers have answered."),
        "review_class": text("The reviewers' majority. A tie goes to the earliest answer.", nullable=True),
        "first_reviewed_at": time("When its first review was finished.", nullable=True),
        "last_reviewed_at": time("When its latest review was finished.", nullable=True),
        "reviews": list_of(REVIEW, "Its reviews, earliest first. Cannot judge has no label."),
        "tied": flag("Whether no class has more reviewers than every other."),
        "second_review": flag("Whether it was drawn at random for a second review."),
        "show_prediction": flag("Its arm of the anchoring experiment. NULL if it is in none.", nullable=True),
        "has_outcome": flag("Whether it has an outcome, with a label or only a result."),
        "outcome_class": text("`true_class` if that is from an outcome or `logged_label`.", nullable=True),
        "labelled_unprompted": flag("Whether it has a label from something other than a complaint."),
        "logged_label": text("The label in the case's own input row.", nullable=True),
        "outcome_labels": list_of(OUTCOME, "Its labelled outcomes. Each overrules those before it."),
        "result": text("Its latest outcome's `result`, in lower case.", nullable=True),
        "audit_outcome_at": time("When its first labelled outcome of source `audit` was observed.", nullable=True),
        "own_audit_probability": share("The `audit_probability` that came with that outcome."),
        "disputed": flag("Whether it is an audit or has `holds`, and its reviewers tie or one alone disagrees."),
        "cannot_judge": flag("Whether every reviewer answered that they cannot judge it. It then has no review class."),
        "brightness": number("The photo's mean grey level, from 0 for black to 1 for white. NULL if not measured."),
        "sharpness": number("How abrupt the photo's edges are, from 0 to 1. Blur lowers it, and darkness does not."),
        "megapixels": number("The photo's width times its height, in millions of pixels, before any resizing."),
    },
)
