"""The observations in which alerts look for incidents, and the figures and phrases that their messages share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reviewdesk.alerts.daily_counts import POOL, true_runs, with_total
from reviewdesk.alerts.episodes import Episode
from reviewdesk.alerts.operations import DeskLoad, IntakeRow
from reviewdesk.database import literal
from reviewdesk.lake.acceptances import Acceptance
from reviewdesk.lake.runs import Run
from reviewdesk.stats.arrays import Floats, Mask
from reviewdesk.stats.cusum import TINY
from reviewdesk.wording import points

if TYPE_CHECKING:
    from reviewdesk.alerts.judging import Judgement

MAX_NAMED = 3  # devices in one message
MOST = 0.75  # "most of it": the devices named are the fewest that account for this part of a change


class Observations(NamedTuple):
    runs: Sequence[Run] = ()
    intake: Sequence[IntakeRow] = ()
    acceptances: Sequence[Acceptance] = ()
    judgement: "Judgement | None" = None  # None until a day with cases has ended
    desk: DeskLoad | None = None


@dataclass(frozen=True)
class Daily:
    """Finds episodes in a mask of the days on which a kind is open: overall in column 0, and then by device."""

    is_open: Callable[["Judgement"], Mask]

    def __call__(self, observations: Observations) -> Iterator[Episode["Opening"]]:
        if judged := observations.judgement:
            is_open, days = self.is_open(judged), judged.history.days
            for column in np.flatnonzero(is_open.any(0)).tolist():
                for start, end in true_runs(is_open[:, column]):
                    opening = Opening(judged, start, column)
                    yield Episode(days[start], None if end is None else days[end], opening, opening.device)


class Opening:
    """The figures of the day on which an incident opened.

    `hits`, `trials`, `usual` and `values` are by rate and column. `cases` and the shares are by device, so the
    incident's device is at `column - 1`.
    """

    def __init__(self, judged: "Judgement", index: int, column: int) -> None:
        self.judged, self.index, self.column = judged, index, column
        history, rates = judged.history, judged.rates
        self.day, self.cases = history.days[index], history.cases[index]
        self.device = history.devices[column - 1] if column else None
        self.of = f" of {self.device}" if column else ""
        self.hits, self.trials, self.usual = rates.hits[index], rates.trials[index], rates.usual[index]
        self.values = self.hits / (self.trials + TINY)
        self.shares, self.usual_shares = self.cases / (self.cases.sum() + TINY), judged.mix.usual[index]

    def last_case_day(self) -> date:
        """The latest earlier day with a case: of the incident's device, if it has one."""
        history = self.judged.history
        return history.days[np.flatnonzero(with_total(history.cases)[: self.index, self.column])[-1]]

    def threshold_hint(self) -> str:
        """A promotion is recorded, but a change of the threshold behind logged decisions is not."""
        logged = "(logged)" in self.judged.history.releases[self.index]
        return " If you changed the threshold behind your logged decisions, use `reviewdesk alerts accept`." * logged

    def coverage_split(self) -> str:
        mix, within = (effect[self.index].sum() for effect in self.judged.coverage_effects)
        return f"Overall coverage moved {points(within)} within devices and {points(mix)} through the device mix."

    def devices_in_excess(self, row: int) -> str:
        """For an overall incident, the devices with the most hits above their baseline of this rate."""
        excess = (self.hits[row] - self.trials[row] * np.nan_to_num(self.usual[row]))[1:]
        return "" if self.device else self.main_devices(excess, lambda at: f"{self.hits[row, at + 1]:,.0f}")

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
        """SQL for the cases of the incident's device that meet `condition`, on its opening day or on `days`."""
        device = self.device and f"device = {literal(self.device)}"
        if self.device == POOL:
            device = f"device not in (select device from monitors where day <= '{self.day}' and device != '{POOL}')"
        conditions = [days or f"day = '{self.day}'", device, condition]
        return f"select * from cases where {' and '.join(filter(None, conditions))}"
