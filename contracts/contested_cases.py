from reviewdesk.contracts.cases import CONTRACT as CASES
from reviewdesk.contracts.columns import Contract

COLUMNS = (
    *("day", "case_id", "received_at", "decided_at", "arrived_at", "urgent", "decision", "audited", "holds"),
    *("predicted_class", "image", "reviews", "second_review", "show_prediction", "result"),
)

CONTRACT = Contract(
    "One row per case with no outcome label that is disputed, tied, an accepted case that reviewers call an error, or "
    "an audit that they cannot judge. `worklist --adjudicate` lists those that further review will not settle.",
    key=["day", "case_id"],
    replaced_by="day",
    columns={name: CASES.columns[name] for name in COLUMNS},
)
