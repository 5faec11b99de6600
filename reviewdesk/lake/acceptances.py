"""The ledger of incidents that a user accepted as the new baseline."""

from dataclasses import dataclass

from reviewdesk.lake.store import Lake

ACCEPTANCES = "acceptances"


@dataclass(frozen=True)
class Acceptance:
    alert_id: str
    kind: str
    device: str | None
    day: str  # the last day that the monitors had evaluated. The new baseline starts on the next
    at: str
    note: str | None


def read_acceptances(lake: Lake) -> list[Acceptance]:
    return [Acceptance(**record) for record in lake.records(ACCEPTANCES)]
