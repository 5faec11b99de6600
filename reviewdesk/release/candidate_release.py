"""The state of a build after its threshold search, and the cases that it sends to adjudication."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.lake.store import Record
from reviewdesk.release.adjudication import LABEL_CONFLICTS, contradictions, is_rechecked, unsettled_contradictions
from reviewdesk.release.production_source import ProductionSource
from reviewdesk.release.results import Conflict, HeldOut, ProductionCheck
from reviewdesk.release.search import Search
from reviewdesk.release.split_source import SplitSource
from reviewdesk.scoring.manifest import Manifest
from reviewdesk.scoring.release import Release


@dataclass(frozen=True, eq=False)
class CandidateRelease:
    manifest: Manifest
    model: Release | None
    source: SplitSource | ProductionSource
    populations: dict[str, pa.Table]  # those read so far
    calibration: dict[str, Any] | None
    search: Search
    look: Record | None = None  # at the production sample
    conflict: Conflict | None = None
    check: ProductionCheck | None = None
    test: HeldOut | None = None

    @property
    def source_name(self) -> Literal["labelled", "production"]:
        return "production" if isinstance(self.source, ProductionSource) else "labelled"

    @cached_property
    def request(self) -> pa.Table | None:
        """The cases that replace the labelled ones in the adjudication queue; None to leave the queue as it is."""
        if isinstance(self.source, ProductionSource):
            return self._production_request()
        found = contradictions(self.populations)
        if is_rechecked(self.search.population) or (self.conflict and self.conflict["kind"] in LABEL_CONFLICTS):
            return found
        return found.slice(0, 0) if self.manifest.certified and not self.conflict else None

    def _production_request(self) -> pa.Table | None:
        """The production sample's unsettled errors, if verdicts could end a conflict or lower the threshold."""
        search, cutoff = self.search, self.search.finding.cutoff
        if search.empirical or cutoff is None:
            return None
        lowest = min(search.certificate.grid.laxest_on_target(search.limits.max_risk), cutoff)
        if search.finding.conflict is None and lowest == cutoff:
            return None
        cases, reviewed = search.population, pa.array(search.limits.always_review, pa.string())
        accepted = cases.filter(search.score(cases) >= lowest)
        found = unsettled_contradictions(accepted.filter(~pc.field("device").isin(reviewed)))
        return found if len(found) else None
