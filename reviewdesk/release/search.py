"""Find the lowest cutoff that meets the risk target, desk capacity and the device check, or which of them fails."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import Traffic
from reviewdesk.capacity.redeciding import Redecided
from reviewdesk.capacity.roster import Roster
from reviewdesk.capacity.workload import Workload, desk_arrivals
from reviewdesk.release.adjudication import CONTRADICTED, OPEN, OVERTURNED, is_rechecked
from reviewdesk.scoring.policy import SATURATED
from reviewdesk.settings.schema import PolicySettings, Settings
from reviewdesk.stats.bounds import CLEAN, LabelNoise, within
from reviewdesk.stats.certification import Certificate, certify_cases
from reviewdesk.stats.devices import failing_devices
from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases
from reviewdesk.stats.remedies import Reach, best_within_reach


@dataclass(frozen=True)
class Finding:
    conflict: Literal["model_quality", "labels", "capacity", "device"] | None
    cutoff: float | None  # a `Policy.rank`; on a conflict, the nearest miss, or None if no cutoff has `min_coverage`
    failing: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Search:
    population: pa.Table
    pilot: pa.Table
    settings: Settings
    roster: Roster
    decided: Redecided  # the recent traffic, which gives the device mix and the coverage; else the stated one
    traffic: Traffic  # what the desk must serve: the same, unless --cases-per-day overrides the recent volume
    empirical: bool

    @property
    def limits(self) -> PolicySettings:
        return self.settings.policy

    def threshold(self, cutoff: float) -> float:
        """A cutoff as a confidence. Cutoffs are ranks, which for saturated logits are log-odds."""
        return cutoff if self.pilot["logits"].null_count == len(self.pilot) else min(cutoff, SATURATED)

    @cached_property
    def cases(self) -> LabelledCases:
        return self.weigh(self.population, self._hidden_errors(self.population))

    def weigh_test(self, cases: pa.Table, cutoff: float) -> LabelledCases:
        """The test's contradictions cannot be adjudicated before it is opened, so at first many are wrong labels.

        Those are taken to be as common as the verdicts showed them to be in the threshold population.
        """
        noise, accepted = self._hidden_errors(self.population, cases), cases.filter(pc.field("rank") >= cutoff)
        if is_rechecked(self.population) and (waiting := len(accepted.filter(OPEN))):
            overturned = pc.is_in(self.population["case_id"], self.population.filter(OVERTURNED)["case_id"])
            as_errors = self.population.drop_columns("error").append_column("error", overturned)
            rate = estimate_risk(self.weigh(as_errors), cutoff, self.limits.assurance)
            share = waiting / len(accepted.filter(CONTRADICTED))
            noise = LabelNoise(noise.miss_rate, share * (rate["risk"] or 0), share * (rate["risk_high"] or 0))
        return self.weigh(cases, noise)

    def _hidden_errors(self, *populations: pa.Table) -> LabelNoise:
        """Rechecking only contradictions removes the false errors and leaves the hidden ones, so allow for those."""
        return LabelNoise(self.settings.audit.miss_rate) if any(map(is_rechecked, populations)) else CLEAN

    def weigh(self, cases: pa.Table, noise: LabelNoise = CLEAN) -> LabelledCases:
        receipts = cases["receipt_id"].combine_chunks().dictionary_encode().indices.to_numpy()
        rank, errors, devices = (cases[name].to_numpy() for name in ("rank", "error", "device"))
        mix = None if self.decided.traffic.is_stated else self.decided.traffic.mix
        return labelled_cases(
            rank, errors, receipts, devices, mix=mix, always_review=self.limits.always_review, noise=noise
        )

    def traffic_at(self, cases: LabelledCases, cutoff: float) -> Traffic:
        """The traffic decided by its own confidences. A device with none has the coverage of the labelled `cases`."""
        overall = cases.weight[: cases.accepted(cutoff)].sum() / (cases.weight.sum() or 1)
        coverage = dict.fromkeys(self.traffic.devices, overall)
        coverage |= {name: own.accepted(cutoff) / len(own.confidence) for name, own in cases.by_device.items()}
        traffic = self.decided.accepting(self.decided.cases["rank"] >= cutoff, coverage)
        if self.traffic.is_stated:
            traffic = self.traffic.with_coverage(traffic.coverage)
        return traffic.reviewing(self.limits.always_review)

    def workload(self, cases: LabelledCases, cutoff: float) -> Workload:
        arrivals = desk_arrivals(self.traffic_at(cases, cutoff), self.settings)
        return Workload(arrivals, self.roster.capacity, self.settings.desk)

    @cached_property
    def best(self) -> Reach | None:
        return best_within_reach(self.cases, self.limits.min_coverage)

    @cached_property
    def certificate(self) -> Certificate:
        limits, pilot = self.limits, self.weigh(self.pilot)
        return certify_cases(self.cases, limits.max_risk, limits.assurance, pilot, limits.min_coverage, self.empirical)

    @cached_property
    def finding(self) -> Finding:
        cases, limits, grid = self.cases, self.limits, self.certificate.grid
        if self.best is None or not within(self.best.risk, limits.max_risk):
            return Finding("model_quality", self.best.cutoff if self.best else None)
        if not (eligible := grid.cutoff[grid.eligible].tolist()):
            on_target = within(grid.risk, limits.max_risk) & (grid.coverage >= limits.min_coverage)
            nearest = grid.cutoff[on_target][grid.bound[on_target].argmin()] if on_target.any() else self.best.cutoff
            return Finding("labels", float(nearest))
        # A stricter cutoff only adds work, so the feasible ones are a prefix, found by bisection.
        feasible = eligible[: bisect_left(eligible, True, key=lambda cutoff: not self.workload(cases, cutoff).copes)]
        if not feasible:
            return Finding("capacity", eligible[0])
        failing = failing_devices(cases, feasible, limits.max_risk, limits.assurance)
        for cutoff, devices in zip(feasible, failing, strict=True):
            if not devices and self.workload(cases, cutoff).copes:
                return Finding(None, cutoff)
        return Finding("device", feasible[0], tuple(failing[0])) if failing[0] else Finding("capacity", feasible[0])

    def reviewing(self, devices: tuple[str, ...]) -> "Search":
        """Repeat the search with these devices added to `always_review`, and any that then fail."""
        limits = self.limits.model_copy(update={"always_review": sorted({*self.limits.always_review, *devices})})
        search = replace(self, settings=self.settings.model_copy(update={"policy": limits}))
        return search.reviewing(search.finding.failing) if search.finding.failing else search
