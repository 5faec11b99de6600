"""Label Studio's exports. JSON-MIN and CSV have a row for each annotation, and full JSON is given that shape."""

from collections.abc import Iterator
from typing import Any

FLAT_COLUMNS = ("annotation_id", "annotator", "created_at", "lead_time")


def is_task(row: Any) -> bool:
    return isinstance(row, dict) and isinstance(row.get("annotations"), list) and isinstance(row.get("data"), dict)


def annotation_rows(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """A skipped or unannotated task gives a row with no label. The task's own keys stay, for dotted paths."""
    for annotation in task["annotations"] or [{}]:
        results = [] if annotation.get("was_cancelled") else annotation.get("result") or []
        choices = {each.get("from_name", "label"): each["value"]["choices"] for each in results if _is_choice(each)}
        labels = {control: chosen[0] if len(chosen) == 1 else chosen for control, chosen in choices.items()}
        annotator = annotation.get("completed_by")
        yield {
            **task,
            **task["data"],
            "annotations": annotation | {"result": results} if annotation else None,
            "annotation_id": annotation.get("id"),
            "annotator": annotator.get("email", annotator.get("id")) if isinstance(annotator, dict) else annotator,
            **{name: annotation.get(name) for name in ("created_at", "updated_at", "lead_time")},
            "label": next(iter(labels.values())) if len(labels) == 1 else list(labels.values()) or None,
            **labels,
        }


def implied_columns(names: set[str]) -> dict[str, str]:
    """Our name for each column of an export; nothing for another file. The label's default control is `choice`.

    `created_at` is when an annotation was submitted. An edit leaves it alone, so the edited review keeps its key.
    """
    if not names.issuperset(FLAT_COLUMNS):
        return {}
    return {"reviewer": "annotator", "finished_at": "created_at"} | ({"label": "choice"} if "choice" in names else {})


def _is_choice(result: Any) -> bool:
    return isinstance(result, dict) and "choices" in result.get("value", {})
