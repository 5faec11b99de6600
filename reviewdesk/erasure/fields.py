"""What an erasure does with each dataset, text column and ledger of the lake. A test fails on one that is not here."""

from collections.abc import Callable, Iterable

from reviewdesk.lake import Lake, explanations, populations, recheck_requests
from reviewdesk.lake.datasets import BY_KIND, DECISIONS, QUARANTINE, REFERENCES, WAITING
from reviewdesk.lake.erasures import ERASED

# Numbers, times and flags are kept, and so are these columns.
KEPT_COLUMNS = {
    *("batch", "file", "device", "reviewer", "source", "population", "release", "model_revision", "logged_release"),
    *("label", "frozen_label", "true_class", "predicted_class", "logged_class", "decision", "logged_decision"),
    *("reason", "fallback", "column_name", "baseline", "untested"),
}
# SQL for the other columns of an erased case. One that is in neither list becomes NULL.
# `scrambled` is NULL, except in a case that has several rows. There it keeps different values different, so that a
# conflict does not become a duplicate.
ERASED_COLUMNS = {
    "case_id": "new_id",
    "receipt_id": "pseudonym(receipt_id)",
    "image_sha256": "pseudonym(image_sha256)",
    "image": "scrambled(salt, parse_dirpath(image)) || '/' || scrambled(salt, parse_filename(image))",
    "slices": """map_concat(
        map(map_keys(slices), [scrambled(salt, value) for value in map_values(slices)]),
        hold_marks(device, slices, sequence, received_at)
    )""",
    "result": f"if(result is null or result = 'cannot_judge', result, coalesce(scrambled(salt, result), '{ERASED}'))",
    "raw": f"if(raw is null, null, '{ERASED}')",
}
# The same for another capture of an erased case's receipt.
SIBLING_COLUMNS = {name: ERASED_COLUMNS[name] for name in ("receipt_id", "raw")}
# Only these datasets compare a case's rows. The others lose the image outright.
COMPARED = (DECISIONS.name, "outcomes", WAITING.name)

BATCH_DATASETS = sorted({dataset.name for dataset in (*BY_KIND.values(), QUARANTINE, REFERENCES, WAITING)})
# The datasets that have a `case_id` and belong to no batch, with the names of their committed files.
OTHER_DATASETS: dict[str, Callable[[Lake], Iterable[str]]] = {
    populations.DATASET: lambda lake: (record["split"] for record in lake.records(populations.SPLITS)),
    explanations.DATASET: lambda lake: map(explanations.file_name, lake.records(explanations.LEDGER)),
    recheck_requests.DATASET: lambda lake: (
        record[recheck_requests.DATASET] for record in recheck_requests.requests(lake)
    ),
}

# Each ledger's fields, at any depth, that can quote a case. One that does is replaced whole.
FREE_TEXT: dict[str, tuple[str, ...]] = {
    "acceptances": ("note",),
    "activations": (),
    "batches": (),
    "builds": ("message",),
    "deliveries": ("error",),
    "erasures": (),
    "explanations": ("notes",),
    "holds": ("note", "lift_note"),  # and `value`, which the plan decides
    "production_looks": (),
    "retractions": (),
    "runs": ("message", "example", "observed"),
    "splits": (),
    "test_looks": (),
}
