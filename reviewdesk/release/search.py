"""Find the lowest cutoff that meets the risk target, desk capacity and the device check, or which of them fails."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, cast

import pyarrow as pa

from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.redeciding import Redecided
from reviewdesk.capacity.roster import Roster
from reviewdesk.capacity.workload import Workload, desk_arrivals
from reviewdesk.settings import Settings
from reviewdesk.stats.bounds import within
from reviewdesk.stats.certification import Certificate, certify_cases
from reviewdesk.stats.devices import failing_devices
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases
from reviewdesk.stats.remedies import Reach, best_within_reach


@dataclass(frozen=True)
class Constraints:
    """What a threshold must satisfy. There is `recent` or `stated` traffic, or both."""

    settings: Settings
    recent: Redecided | None  # gives the device mix and the coverage; without it, the labelled cases do
    stated: Traffic | None  # from --cases-per-day, which overrides the recent volume
    roster: Roster
    always_review: tuple[str, ...]
    empirical: bool

    @cached_property
    def traffic(self) -> Traffic:
        """The traffic that the desk must serve."""
        return self.stated or self.redecided.traffic

    @cached_property
    def redecided(self) -> Redecided:
        return self.recent or Redecided(cast(Traffic, self.stated))

    def weigh(self, cases: pa.Table) -> LabelledCases:
        receipts = cases["receipt_id"].combine_chunks().dictionary_encode().indices.to_numpy()
        confidence, errors, devices = (cases[name].to_numpy() for name in ("confidence", "error", "device"))
        mix = self.recent.traffic.mix if self.recent else None
        return labelled_cases(confidence, errors, receipts, devices, mix=mix, always_review=self.always_review)

    def traffic_at(self, cases: LabelledCases, cutoff: float) -> Traffic:
        """The traffic decided by its own confidences. A device with none has the coverage of the labelled `cases`."""
        overall = cases.weight[: cases.accepted(cutoff)].sum() / (cases.weight.sum() or 1)
        coverage = dict.fromkeys(self.traffic.devices, overall)
        coverage |= {name: own.accepted(cutoff) / len(own.confidence) for name, own in cases.by_device.items()}
        traffic = self.redecided.accepting(self.redecided.cases["confidence"] >= cutoff, coverage)
        if self.stated:
            traffic = self.stated.with_coverage(traffic.coverage)
        return traffic.reviewing(self.always_review)

    def workload_at(self, cases: LabelledCases, cutoff: float) -> Workload:
        arrivals = desk_arrivals(self.traffic_at(cases, cutoff), self.settings)
        return Workload(arrivals, self.roster.capacity, self.settings.desk)


@dataclass(frozen=True)
class Finding:
    conflict: Literal["model_quality", "labels", "capacity", "device"] | None
    cutoff: float | None  # the threshold; on a conflict, the nearest miss, or None if no cutoff has `min_coverage`
    failing: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Search:
    population: pa.Table
    pilot: pa.Table
    constraints: Constraints

    @cached_property
    def cases(self) -> LabelledCases:
        return self.constraints.weigh(self.population)

    def workload(self, cutoff: float) -> Workload:
        return self.constraints.workload_at(self.cases, cutoff)

    @cached_property
    def best(self) -> Reach | None:
        return best_within_reach(self.cases, self.constraints.settings.policy.min_coverage)

    @cached_property
    def certificate(self) -> Certificate:
        limits, pilot = self.constraints.settings.policy, self.constraints.weigh(self.pilot)
        return certify_cases(
            self.cases,
            limits.max_risk,
            limits.assurance,
            pilot,
            min_coverage=limits.min_coverage,
            empirical=self.constraints.empirical,
        )

    @cached_property
    def finding(self) -> Finding:
        limits, grid = self.constraints.settings.policy, self.certificate.grid
        if self.best is None or not self.best.meets(limits.max_risk):
            return Finding("model_quality", self.best.cutoff if self.best else None)
        if not (eligible := grid.cutoff[grid.eligible].tolist()):
            on_target = within(grid.risk, limits.max_risk) & (grid.coverage >= limits.min_coverage)
            nearest = grid.cutoff[on_target][grid.bound[on_target].argmin()] if on_target.any() else self.best.cutoff
            return Finding("labels", float(nearest))
        # A stricter cutoff only adds work, so the feasible ones are a prefix, found by bisection.
        feasible = eligible[: bisect_left(eligible, True, key=lambda cutoff: not self.workload(cutoff).copes)]
        if not feasible:
            return Finding("capacity", eligible[0])
        failing = failing_devices(self.cases, feasible, limits.max_risk, limits.assurance)
        for cutoff, devices in zip(feasible, failing, strict=True):
            if not devices and self.workload(cutoff).copes:
                return Finding(None, cutoff)
        return Finding("device", feasible[0], tuple(failing[0])) if failing[0] else Finding("capacity", feasible[0])

    def reviewing(self, devices: tuple[str, ...]) -> "Search":
        """Repeat the search with these devices added to `always_review`, and any that then fail."""
        constraints = replace(
            self.constraints, always_review=tuple(sorted({*self.constraints.always_review, *devices}))
        )
        search = replace(self, constraints=constraints)
        return search.reviewing(search.finding.failing) if search.finding.failing else search
