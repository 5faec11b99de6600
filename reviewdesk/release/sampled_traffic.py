"""Recent traffic under a model that has scored only the production sample, which gives each device's rates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import POOL, recent_traffic
from reviewdesk.capacity.redeciding import CASE, Redecided
from reviewdesk.database import scratch
from reviewdesk.project import Project
from reviewdesk.release.case_scores import accepted_by
from reviewdesk.scoring.policy import Policy
from reviewdesk.stats.arrays import Floats, Mask


@dataclass(frozen=True, eq=False)
class SampledTraffic(Redecided):
    """Only rates by device are estimated, so each case is put in the first slot of its device."""

    weight: Floats = field(default_factory=lambda: np.empty(0))

    def estimate(self, flags: Mask, default_rates: Mapping[str, float] | None = None) -> Floats:
        traffic, device = self.traffic, self.traffic.device[self.cases["slot"]]
        hits, total = (np.bincount(device, self.weight * each, len(traffic.devices)) for each in (flags, True))
        rates = np.where(total > 0, hits / np.maximum(total, 1e-9), hits.sum() / max(total.sum(), 1e-9))
        return traffic.cases * rates[traffic.device]

    @cached_property
    def undecided(self) -> Floats:
        return self.traffic.cases * max(1 - len(self.cases) / self.traffic.cases.sum(), 0)


def traffic_from_sample(
    project: Project,
    cases: pa.Table,
    policy: Policy,
    baseline: tuple[Mask, pa.ChunkedArray] | None = None,
    unpooled: Collection[str] = (),
) -> SampledTraffic:
    """`cases` are from `predicted`. `baseline` has another policy's acceptances and classes for them."""
    with scratch(project.work) as db:
        traffic = recent_traffic(db, project, unpooled)
    absent = traffic.devices.index(POOL) if POOL in traffic.devices else -1
    device = pc.index_in(cases["device"], pa.array(traffic.devices)).fill_null(absent).to_numpy()
    was_accepted, old_class = baseline or (cases["was_accepted"].to_numpy(), cases["decided_class"])
    changed = pc.not_equal(cases["predicted_class"], old_class).fill_null(False).to_numpy()
    slots = np.unique(traffic.device, return_index=True)[1][device]
    flags = [np.ones(len(cases), bool), accepted_by(policy, cases), was_accepted, changed]
    decided = np.rec.fromarrays([slots, cases["rank"].to_numpy(), *flags], CASE)
    recent = device >= 0
    return SampledTraffic(traffic, 0.0, decided[recent], cases["weight"].to_numpy()[recent])
