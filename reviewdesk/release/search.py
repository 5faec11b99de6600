"""Find the lowest cutoff that meets the risk target, desk capacity and the device check, or which of them fails."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.recent_traffic import POOL, Traffic
from reviewdesk.capacity.redeciding import Redecided
from reviewdesk.capacity.workload import Workload, desk_arrivals
from reviewdesk.release.adjudication import CONTRADICTED, OPEN, OVERTURNED, is_rechecked
from reviewdesk.release.case_scores import has_logits
from reviewdesk.release.sample_errors import receipt_codes, weigh_sample
from reviewdesk.scoring.policy import SATURATED
from reviewdesk.settings.schema import PolicySettings, Settings
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.bounds import CLEAN, LabelNoise, within
from reviewdesk.stats.certification import Certificate, certify_cases
from reviewdesk.stats.device_check import failing_devices
from reviewdesk.stats.device_scales import ONE_THRESHOLD, DeviceScale, fit_device_scale
from reviewdesk.stats.estimation import estimate_risk
from reviewdesk.stats.labelled_cases import LabelledCases, labelled_cases
from reviewdesk.stats.remedies import OperatingPoint, lowest_risk_point
from reviewdesk.stats.sampled_cases import DeskRates


@dataclass(frozen=True)
class Finding:
    conflict: Literal["model_quality", "labels", "capacity", "device"] | None
    cutoff: float | None  # a `Search.score`; on a conflict, the nearest miss, or None if no cutoff has `min_coverage`
    failing: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Search:
    population: pa.Table
    pilot: pa.Table
    settings: Settings
    capacity: Floats  # of the roster, in each hour of a week
    decided: Redecided  # the recent traffic, which gives the device mix and the coverage; else the stated one
    traffic: Traffic  # what the desk must serve: the same, unless --cases-per-day overrides the recent volume
    empirical: bool
    rates: DeskRates | None = None  # set if the cases are a production sample, with weights and people's labels
    alpha: float | None = None  # this look's part of the error budget, in place of 1 - `assurance`
    scale: DeviceScale = ONE_THRESHOLD

    @property
    def limits(self) -> PolicySettings:
        return self.settings.policy

    @property
    def assurance(self) -> float:
        """The level of the certificate's tests."""
        return self.limits.assurance if self.alpha is None else 1 - self.alpha

    def with_device_scale(self) -> "Search":
        """With a threshold for each device, if the pilot shows that this gains coverage or mends a device."""
        pilot, limits = self.weigh(self.pilot), self.limits
        devices = np.array(list(pilot.devices), object)[pilot.device]
        cases = (pilot.confidence, pilot.errors, devices)
        scale = fit_device_scale(*cases, limits.max_risk, limits.assurance, pilot.receipt, pilot.weight, [POOL])
        return replace(self, scale=scale)

    def score(self, cases: pa.Table) -> Floats:
        """What cutoffs apply to: `Policy.rank`, made comparable between devices."""
        return self.scale.score(cases["rank"].to_numpy(), cases["device"] if self.scale.by_device else ())

    def rank(self, cutoff: float) -> float:
        """A cutoff as a `Policy.rank`, for a device that has no threshold of its own."""
        return self.scale.cutoffs(cutoff)[0]

    def threshold(self, cutoff: float) -> float:
        """A cutoff as a confidence. The ranks of saturated logits are log-odds."""
        return min(self.rank(cutoff), SATURATED) if has_logits(self.population) else self.rank(cutoff)

    @cached_property
    def cases(self) -> LabelledCases:
        return self.weigh(self.population, CLEAN if self.rates else self._hidden_errors(self.population))

    def weigh_test(self, cases: pa.Table, cutoff: float) -> LabelledCases:
        """The test's contradictions cannot be adjudicated before it is opened, so at first many are wrong labels.

        Those are taken to be as common as the verdicts showed them to be in the threshold population.
        """
        noise, accepted = self._hidden_errors(self.population, cases), cases.filter(self.score(cases) >= cutoff)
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
        score, reviewed = self.score(cases), self.limits.always_review
        if self.rates:
            return weigh_sample(cases, score, self.rates, reviewed)
        errors, devices = (cases[name].to_numpy() for name in ("error", "device"))
        mix = None if self.decided.traffic.is_stated else self.decided.traffic.mix
        return labelled_cases(
            score, errors, receipt_codes(cases), devices, mix=mix, always_review=reviewed, noise=noise
        )

    @cached_property
    def _traffic_scores(self) -> Floats:
        cases, traffic = self.decided.cases, self.decided.traffic
        return self.scale.score(cases["rank"], np.array(traffic.devices, object)[traffic.device[cases["slot"]]])

    def traffic_at(self, cases: LabelledCases, cutoff: float) -> Traffic:
        """The traffic decided by its own confidences. A device with none has the coverage of the labelled `cases`."""
        coverage = dict.fromkeys(self.traffic.devices, cases.coverage(cutoff))
        coverage |= {name: own.coverage(cutoff) for name, own in cases.by_device.items()}
        traffic = self.decided.accepting(self._traffic_scores >= cutoff, coverage)
        if self.traffic.is_stated:
            traffic = self.traffic.with_coverage(traffic.coverage)
        return traffic.reviewing(self.limits.always_review)

    def workload(self, cases: LabelledCases, cutoff: float) -> Workload:
        arrivals = desk_arrivals(self.traffic_at(cases, cutoff), self.settings)
        return Workload(arrivals, self.capacity, self.settings.desk)

    @cached_property
    def best(self) -> OperatingPoint | None:
        return lowest_risk_point(self.cases, self.limits.min_coverage)

    @cached_property
    def certificate(self) -> Certificate:
        """A production sample's pilot is too small to guide the test, which starts near the present coverage."""
        limits, traffic = self.limits, self.decided.traffic
        pilot = None if self.rates else self.weigh(self.pilot)
        present = float(traffic.accepted.sum() / traffic.cases.sum()) if self.rates else None
        return certify_cases(
            self.cases, limits.max_risk, self.assurance, pilot, limits.min_coverage, self.empirical, present
        )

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
