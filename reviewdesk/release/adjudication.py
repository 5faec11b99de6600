"""Wrong labels: apply the lead's verdicts to the populations, and choose the cases to send to the lead."""

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.lake.recheck_requests import PRODUCTION

# The conflicts that wrong labels can cause.
LABEL_CONFLICTS = ("model_quality", "labels", "test")
# A case whose prediction differed from the label that was split. It is NULL for a case that could not be scored.
CONTRADICTED = pc.field("predicted_class") != pc.field("frozen_label")
OPEN = CONTRADICTED & ~pc.field("adjudicated")
OVERTURNED = CONTRADICTED & ~pc.field("error")  # the verdict is that the model was right


def with_verdicts(cases: pa.Table, verdicts: pa.Table) -> pa.Table:
    """Put each verdict in `label`, and add `frozen_label` and `adjudicated`. "Cannot judge" leaves the label."""
    found = pc.index_in(cases["case_id"], verdicts["case_id"])
    cases = cases.append_column("frozen_label", cases["label"]).append_column("adjudicated", found.is_valid())
    label = pc.coalesce(verdicts["label"].take(found), cases["label"])
    return cases.drop_columns("label").append_column("label", label)


def is_rechecked(cases: pa.Table) -> bool:
    return bool(pc.any(cases["adjudicated"]).as_py())


def contradictions(populations: dict[str, pa.Table]) -> pa.Table:
    """The cases whose label contradicts the model, the most confident first.

    Adjudicated ones are included, so that they return to the queue if their verdict is retracted.
    """
    columns = ["case_id", "population", "image", "predicted_class", "frozen_label", "adjudicated", "rank"]
    found = pa.concat_tables(cases.filter(CONTRADICTED).select(columns) for cases in populations.values())
    return found.sort_by([("rank", "descending"), ("case_id", "ascending")])


def unsettled_contradictions(sample: pa.Table) -> pa.Table:
    """A production sample's `contradictions`, less the disputed audits, which reach the lead's queue anyway."""
    is_routine = pc.field("was_accepted") & (pc.field("predicted_class") == pc.field("decided_class"))
    found = sample.filter(pc.field("error") & (pc.field("status") != "certain") & ~is_routine)
    constants = {"population": pa.repeat(PRODUCTION, len(found)), "adjudicated": pa.repeat(False, len(found))}
    columns = {name: found[name] for name in ("case_id", "image", "predicted_class", "rank")}
    return contradictions({PRODUCTION: pa.table(columns | constants | {"frozen_label": found["label"]})})


def adjudication_advice(queued: int, miss_rate: float) -> str:
    """For a conflict's message: how to have the labels checked."""
    return (
        "The labels may be what is wrong: the adjudication queue now has the labelled cases that contradict the "
        f"model ({queued:,}). Fill in the sheet from `reviewdesk worklist --adjudicate --format csv` and "
        "put it in inbox/outcomes, or answer on the lead's page. Then run `reviewdesk run`, and build again. That "
        f"build allows for errors hidden by the labels that nobody rechecked (audit.miss_rate = {miss_rate:g})."
    )
