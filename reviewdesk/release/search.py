"""The lowest cutoff that meets the risk target, the desk and the device check together, or the first that fails."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pyarrow as pa

from reviewdesk.capacity.confidences import Confidences
from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.roster import Roster
from reviewdesk.capacity.workload import Workload, desk_arrivals
from reviewdesk.settings import Settings
from reviewdesk.stats.bounds import within
from reviewdesk.stats.certification import Certificate, certify_cases
from reviewdesk.stats.devices import failing_devices
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases
from reviewdesk.stats.remedies import Reach, best_within_reach


@dataclass(frozen=True)
class Demands:
    """What a threshold must meet."""

    settings: Settings
    traffic: Traffic  # that the desk must serve
    confidences: Confidences  # of the lake's traffic, if there is any
    mix: dict[str, float] | None  # of the lake's traffic; None leaves the labelled cases' own
    roster: Roster
    always_review: tuple[str, ...]
    empirical: bool

    def weigh(self, cases: pa.Table) -> LabelledCases:
        receipts = cases["receipt_id"].combine_chunks().dictionary_encode().indices.to_numpy()
        confidence, errors, devices = (cases[name].to_numpy() for name in ("confidence", "error", "device"))
        return labelled_cases(confidence, errors, receipts, devices, mix=self.mix, always_review=self.always_review)


class Load:
    """The traffic at any cutoff: by its own confidences, and where it has none, as often accepted as the labels."""

    def __init__(self, cases: LabelledCases, demands: Demands) -> None:
        self._cases, self._devices, self._demands = cases, cases.by_device(), demands

    def traffic(self, cutoff: float) -> Traffic:
        weight, demands = self._cases.weight, self._demands
        overall = weight[: self._cases.accepted(cutoff)].sum() / (weight.sum() or 1)
        coverage = dict.fromkeys(demands.traffic.devices, overall)
        coverage |= {name: own.accepted(cutoff) / len(own.confidence) for name, own in self._devices.items()}
        traffic = demands.confidences.at(cutoff, coverage)
        if demands.traffic.first_day is None:  # a stated volume of the same devices
            traffic = demands.traffic.with_coverage(traffic.coverage)
        return traffic.reviewing(demands.always_review)

    def at(self, cutoff: float) -> Workload:
        settings = self._demands.settings
        return Workload(desk_arrivals(self.traffic(cutoff), settings), self._demands.roster.capacity, settings.desk)


@dataclass(frozen=True)
class Finding:
    conflict: Literal["model_quality", "labels", "capacity", "device"] | None
    cutoff: float | None  # the threshold; on a conflict, the cutoff that came nearest, if any has `min_coverage`
    failing: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Search:
    population: pa.Table
    pilot: pa.Table
    demands: Demands

    @cached_property
    def cases(self) -> LabelledCases:
        return self.demands.weigh(self.population)

    @cached_property
    def load(self) -> Load:
        return Load(self.cases, self.demands)

    @cached_property
    def best(self) -> Reach | None:
        return best_within_reach(self.cases, self.demands.settings.policy.min_coverage)

    @cached_property
    def certificate(self) -> Certificate:
        limits, pilot = self.demands.settings.policy, self.demands.weigh(self.pilot)
        return certify_cases(
            self.cases,
            limits.max_risk,
            limits.assurance,
            pilot,
            min_coverage=limits.min_coverage,
            empirical=self.demands.empirical,
        )

    @cached_property
    def finding(self) -> Finding:
        limits, grid = self.demands.settings.policy, self.certificate.grid
        if self.best is None or not self.best.meets(limits.max_risk):
            return Finding("model_quality", self.best.cutoff if self.best else None)
        if not (eligible := grid.cutoff[grid.eligible].tolist()):
            hopeful = within(grid.risk, limits.max_risk) & (grid.coverage >= limits.min_coverage)
            nearest = grid.cutoff[hopeful][grid.bound[hopeful].argmin()] if hopeful.any() else self.best.cutoff
            return Finding("labels", float(nearest))
        # A stricter cutoff only adds work, so those that the desk can bear come first.
        borne = eligible[: bisect_left(eligible, True, key=lambda cutoff: not self.load.at(cutoff).copes)]
        if not borne:
            return Finding("capacity", eligible[0])
        failing = failing_devices(self.cases, borne, limits.max_risk, limits.assurance)
        for cutoff, devices in zip(borne, failing, strict=True):
            if not devices and self.load.at(cutoff).copes:
                return Finding(None, cutoff)
        return Finding("device", borne[0], tuple(failing[0])) if failing[0] else Finding("capacity", borne[0])

    def reviewing(self, devices: tuple[str, ...]) -> "Search":
        """The search with these devices under `always_review` too, and any that would fail next."""
        demands = replace(self.demands, always_review=tuple(sorted({*self.demands.always_review, *devices})))
        search = replace(self, demands=demands)
        return search.reviewing(search.finding.failing) if search.finding.failing else search
