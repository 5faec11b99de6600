"""The ledger of changes that were accepted as the new normal."""

from dataclasses import dataclass

from reviewdesk.lake.store import Lake

ACCEPTANCES = "acceptances"


@dataclass(frozen=True)
class Acceptance:
    alert_id: str
    kind: str
    device: str | None
    day: str  # the last that had been judged. The new baseline starts on the next
    at: str
    note: str | None


def read_acceptances(lake: Lake) -> list[Acceptance]:
    return [Acceptance(**record) for record in lake.records(ACCEPTANCES)]
