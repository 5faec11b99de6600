"""A build's steps. Each population is used for one thing, and the test is opened only on a frozen threshold."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reviewdesk.capacity.confidences import Confidences, read_confidences
from reviewdesk.capacity.recent_traffic import even_traffic, recent_files, recent_traffic
from reviewdesk.capacity.roster import SUPPLY_A_ROSTER, read_roster
from reviewdesk.capacity.workload import weekly
from reviewdesk.database import scratch
from reviewdesk.errors import ReviewdeskError, UsageError
from reviewdesk.inbox.parse.score_columns import ROUNDING
from reviewdesk.lake import Lake, populations
from reviewdesk.lake.releases import BUILDS, TEST_LOOKS, event
from reviewdesk.progress import progress_bar
from reviewdesk.project import Project
from reviewdesk.release import evidence
from reviewdesk.release.conflicts import explain_conflict, failed_test
from reviewdesk.release.notes import notes
from reviewdesk.release.population_scores import find_source, image_paths, logits_and_labels, predicted, read_scored
from reviewdesk.release.registry import declared
from reviewdesk.release.release_page import write_report
from reviewdesk.release.search import Demands, Search
from reviewdesk.scoring.manifest import MODEL_FILE
from reviewdesk.scoring.release import write_release
from reviewdesk.stats.calibration import fit_temperature
from reviewdesk.warehouse.release_events import publish_releases

MOST_CASES_PER_DAY = 1e9


class Build:
    """Making one checks all that can be checked before any scoring. `folder` is its own, and temporary."""

    def __init__(
        self,
        project: Project,
        folder: Path,
        model: str | None = None,
        cases_per_day: float | None = None,
        empirical: bool = False,
        revision: str | None = None,
        selection_score: bool = False,
    ) -> None:
        self.project, self.lake, self.folder, self.empirical = project, Lake(project.lake), folder, empirical
        if cases_per_day is not None and not 0 < cases_per_day <= MOST_CASES_PER_DAY:
            raise UsageError(f"--cases-per-day is {cases_per_day:g}. Give the cases of an average day, such as 2000.")
        self.source = find_source(project, model is not None, (revision or "").strip() or None)
        if selection_score and self.source.has_logits:
            raise UsageError(
                "--selection-score is for labelled cases that have only predicted_class and confidence. Leave it out."
            )
        # With no --revision, a log that names none is taken for the candidate's, which would decide it as it is.
        self.cases_per_day, self.unnamed = cases_per_day, not (revision or "").strip()
        roster, lacking = read_roster(project), []
        if roster is None:
            lacking.append(f"There is no roster, so the desk's capacity is unknown. {SUPPLY_A_ROSTER}")
        if not recent_files(project) and cases_per_day is None:
            lacking.append("There is no traffic yet, so the desk's load is unknown. Add --cases-per-day N.")
        if roster is None or lacking:
            raise UsageError("\n".join(lacking))
        self.roster = roster

        decoding = "full" if model is None else "scaled"
        self.manifest = declared(
            project,
            threshold=1.0,
            selection_score=selection_score,
            model_revision=self.source.revision,
            decoding=decoding,
        )
        # A draft release scores the populations, so the evidence is for the very model and path that are packaged.
        self.model = None if model is None else write_release(folder, self.manifest, project.root / model)
        self.evidence: dict[str, Any] = {"populations": {}, "calibration": None, "test": None}
        self.absent: dict[str, list[str]] = {}
        self.conflict: dict[str, Any] | None = None

    def calibrate(self) -> None:
        cases, classes = self._open("calibration"), self.manifest.classes
        if not pc.count(cases["fallback"], "only_null").as_py():
            raise UsageError(
                f"None of the calibration population's {len(cases):,} cases could be scored. Their images are "
                "unreadable, or their logits are missing or not finite: mend the model or the labelled file."
            )
        if self.source.has_logits:  # a supplied confidence is never rescaled
            fit = fit_temperature(*logits_and_labels(cases, classes))
            if not fit.top_classes_unchanged:
                raise ReviewdeskError(f"A temperature of {fit.temperature:g} changes a top class. Check the logits.")
            self.manifest = replace(self.manifest, temperature=fit.temperature)
            self.evidence["calibration"] = evidence.calibration(cases, classes, fit)
        self.pilot = predicted(cases, self.manifest.policy)

    def choose_threshold(self) -> None:
        cases = self.candidates = predicted(self._open("threshold"), self.manifest.policy)
        recent = self._recent()
        traffic, mix = (recent.traffic, recent.traffic.mix) if recent else (None, None)
        if self.cases_per_day is not None:
            traffic = even_traffic(self.cases_per_day, mix or evidence.cases_by_device(cases))
        assert traffic
        settings, confidences = self.project.settings, recent or Confidences.unknown(traffic)
        self.demands = Demands(
            settings, traffic, confidences, mix, self.roster, self.manifest.policy.always_review, self.empirical
        )
        self.search = search = Search(cases, self.pilot, self.demands)
        self.evidence |= {
            "limits": settings.policy.model_dump()
            | settings.desk.model_dump(include={"max_wait_hours", "max_backlog"}),
            "traffic": traffic.describe() | confidences.describe() | {"mix_from": "traffic" if mix else "labels"},
            "rostered_hours": weekly(self.roster.capacity) / settings.desk.cases_per_reviewer_hour,
            "selection": evidence.selection(search),
            "mistakes": evidence.mistakes(self.pilot, cases),
        }
        if search.finding.conflict or search.finding.cutoff is None:
            shares = self.lake.records(populations.SPLITS)[-1]["shares"]
            self.conflict = explain_conflict(search, shares["threshold"])
        else:
            self.manifest = replace(self.manifest, threshold=search.finding.cutoff, certified=not self.empirical)

    def choose_precision(self) -> None:
        """If the cases opened so far allow a lower precision, the test is scored in it, as the traffic will be."""
        if self.model is None:
            return
        from reviewdesk.scoring.precision import try_lower_precision  # a build from scores needs no torch

        cases = pa.concat_tables([self.pilot, self.candidates])
        paths = image_paths(self.project, cases)
        exact, _ = logits_and_labels(cases, self.manifest.classes)
        with progress_bar("Trying lower precision", len(paths)) as bar:
            self.manifest = try_lower_precision(self.model.model, self.manifest, paths, exact, bar.update)
        self.evidence |= {"precision": self.manifest.precision, "precision_trial": self.manifest.precision_trial}
        if self.manifest.precision != "float32":
            self.model = write_release(self.folder, self.manifest, self.model.folder / MODEL_FILE)

    def test(self) -> None:
        """The look is recorded before any figure is worked out, so one that is cut short counts too."""
        cases, policy = self._open("test"), self.manifest.policy
        with self.project.lock():
            earlier = self.lake.records(TEST_LOOKS)
            look = {"at": datetime.now(UTC), "cases": len(cases), "threshold": policy.threshold}
            self.lake.append(TEST_LOOKS, look | {"temperature": policy.temperature})
        seen = max((record["cases"] for record in earlier), default=0)
        looks = {"looks": len(earlier) + 1, "unseen_cases": max(len(cases) - seen, 0)}
        self.evidence["test"] = evidence.test(predicted(cases, policy), self.demands, policy) | looks
        self.conflict = failed_test(self.evidence["test"], self.project.settings.policy)

    def package(self) -> dict[str, Any]:
        """Write the release, or none on a conflict, and in either case the report and the ledger's record."""
        self.evidence["notes"] = list(notes(self.evidence, self.search.cases.mix, self.absent))
        with self.project.lock():
            release = None
            if self.conflict is None:
                model = self.model.folder / MODEL_FILE if self.model else None
                release = write_release(self.project.releases, replace(self.manifest, evidence=self.evidence), model)
                self.project.store_releases()
            record = event("build", release)
            if self.conflict:
                record |= {"conflict": self.conflict["kind"], "message": self.conflict["message"]}
                record |= self.manifest.limits | {"temperature": self.manifest.temperature}
            self.lake.append(BUILDS, record)
            name = f"release-{release.id}" if release else f"conflict-{len(self.lake.records(BUILDS))}"
            publish_releases(self.project)
        result = {
            "status": "ready" if release else "conflict",
            "release": record["release"],
            "certified": bool(release) and self.manifest.certified,
            "temperature": self.manifest.temperature,
            "threshold": record.get("threshold"),
            "conflict": self.conflict,
            **self.evidence,
        }
        return result | {"report": str(write_report(self.project, name, result))}

    def _recent(self) -> Confidences | None:
        """The lake's recent traffic, with what can be had of its confidences under the calibrated candidate."""
        files = self.model.manifest.files if self.model else {}
        candidate = replace(self.manifest, files=files, evidence=self.evidence)
        with scratch(self.project.work) as db:
            if (traffic := recent_traffic(db, self.project)) is None:
                return None
            return read_confidences(db, self.project, traffic, candidate, self.model, self.unnamed)

    def _open(self, name: str) -> pa.Table:
        cases = read_scored(self.project, name, self.source, self.model)
        low, high = (end.as_py() for end in pc.min_max(cases["logged_confidence"]).values())
        if low is not None and not self.manifest.selection_score and (low < 0 or high > 1 + ROUNDING):
            raise UsageError(
                f"The {name} population's confidences run from {low:g} to {high:g}, so they are no probabilities. "
                "If they have a scale of their own, add --selection-score."
            )
        self.evidence["populations"][name] = evidence.counts(cases)
        present = set(cases["label"].unique().to_pylist())
        self.absent[name] = [label for label in self.manifest.classes if label not in present]
        return cases
