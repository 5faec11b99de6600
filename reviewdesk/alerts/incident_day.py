"""The figures of one day of an incident, and the phrases that messages make of them."""

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING

import numpy as np

from reviewdesk.alerts.daily_counts import POOL, with_total
from reviewdesk.alerts.rates import COVERAGE
from reviewdesk.database import literal
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY

if TYPE_CHECKING:
    from reviewdesk.alerts.judging import Judgement

MAX_NAMED = 3  # devices in one message
MOST = 0.75  # "most of it": the devices named are the fewest that account for this part of a change


class IncidentDay:
    """Day `index` of the incident in `column` of `is_open`, which lasts until the day before `end`.

    `hits`, `trials`, `usual` and `values` are by rate and column. `cases` and the shares are by device, so the
    incident's device is at `column - 1`.
    """

    def __init__(self, judged: "Judgement", is_open: Mask, column: int, index: int, end: int) -> None:
        self.judged, self.is_open, self.column, self.index, self.end = judged, is_open, column, index, end
        history, rates = judged.history, judged.rates
        self.day, self.cases = history.days[index], history.cases[index]
        self.device = history.devices[column - 1] if column else None
        self.whose = "the" if not column else "the small devices'" if self.device == POOL else f"{self.device}'s"
        self.lasts = end == len(history)
        self.hits, self.trials, self.usual = rates.hits[index], rates.trials[index], rates.usual[index]
        self.values = self.hits / (self.trials + TINY)
        self.shares, self.usual_shares = self.cases / (self.cases.sum() + TINY), judged.mix.usual[index]

    def now(self, has_figures: Mask) -> "IncidentDay":
        """The latest day on which any of `has_figures` holds. An incident that has ended keeps its first day."""
        later = np.nonzero(has_figures[self.index :])[0]
        index = self.index + int(later[-1]) if self.lasts and len(later) else self.index
        return IncidentDay(self.judged, self.is_open, self.column, index, self.end)

    def tense(self, present: str, past: str) -> str:
        return present if self.lasts else past

    def since(self, now: "IncidentDay", figure: Callable[["IncidentDay"], str]) -> str:
        """A sentence with the figure of this first day, and that of `now`."""
        later = f" On {now.day} it was {figure(now)}." if now.index > self.index else ""
        return f"It began on {self.day}, at {figure(self)}.{later}"

    def coverage(self) -> tuple[float, float]:
        """The day's coverage and the expected one, as `monitors` has them unless a hold has referred cases."""
        if not self.device:
            value = self.hits[COVERAGE, 0] / self.cases.sum()
            return value, value - self.judged.coverage_effects[1][self.index].sum()
        scored = self.trials[COVERAGE, self.column] / self.cases[self.column - 1]
        return self.values[COVERAGE, self.column] * scored, self.usual[COVERAGE, self.column] * scored

    @property
    def is_held(self) -> bool:
        history = self.judged.history
        return bool(with_total(np.broadcast_to(history.withheld, history.cases.shape)[self.index])[self.column])

    @property
    def coverage_rose(self) -> bool:
        return bool(self.judged.rates.comparisons.gap[self.index, COVERAGE, self.column] > 0)

    @property
    def risk_window(self) -> int:
        """The window whose audits best show that risk is over its target."""
        return int(self.judged.risk.estimate.proof[:, self.index, self.column].argmax())

    def sampled_since(self, window: int) -> date:
        return starts[window] if (starts := self.judged.history.sampled_since.get(self.day)) else self.day

    def last_case_day(self) -> date:
        """The latest earlier day with a case: of the incident's device, if it has one."""
        history = self.judged.history
        return history.days[np.flatnonzero(with_total(history.cases[: self.index])[:, self.column])[-1]]

    def threshold_hint(self) -> str:
        """A promotion is recorded, but a change of the threshold behind logged decisions is not."""
        logged = "(logged)" in self.judged.history.releases[self.index]
        return " If you changed the threshold behind your logged decisions, use `reviewdesk alerts accept`." * logged

    def main_devices(self, parts: Floats, figures: Callable[[int], str], heading: str = "Most of it") -> str:
        """A sentence that names the few devices with the largest `parts` of a change, each with its `figures`."""
        parts = np.maximum(parts, 0)
        order = np.argsort(-parts, kind="stable")
        needed = int(np.searchsorted(parts[order].cumsum(), MOST * parts.sum())) + 1
        if np.count_nonzero(self.cases) < 2 or not parts.any():
            return ""
        named = [f"{self.judged.history.devices[at]} ({figures(at)})" for at in order[: min(needed, MAX_NAMED)]]
        return f" {heading}: {', '.join(named)}{f' and {needed - MAX_NAMED} more' if needed > MAX_NAMED else ''}."

    def cases_query(self, condition: str = "", days: str = "") -> str:
        """SQL for the cases of the incident's device that meet `condition`, on this day or on `days`."""
        device = self.device and f"device = {literal(self.device)}"
        if self.device == POOL:
            device = f"device not in (select device from monitors where day <= '{self.day}' and device != '{POOL}')"
        conditions = [days or f"day = '{self.day}'", device, condition]
        return f"select * from cases where {' and '.join(filter(None, conditions))}"
