"""Say what was wrong on the day an incident opened, and how to see the cases."""

from collections.abc import Callable, Iterator
from datetime import date

import numpy as np

from reviewdesk.alerts.daily_counts import POOL, spells
from reviewdesk.alerts.incidents import Incident
from reviewdesk.alerts.judging import Judgement
from reviewdesk.alerts.mix_and_volume import CROWD
from reviewdesk.alerts.rates import COMPLAINTS, COVERAGE, ERRORS, FALLBACKS
from reviewdesk.alerts.risk import WINDOW_DAYS
from reviewdesk.database import literal
from reviewdesk.stats.arrays import Floats
from reviewdesk.stats.cusum import TINY
from reviewdesk.wording import points

NAMED = 3  # devices in one message


def incidents(judgement: Judgement, max_risk: float, sampled_since: dict[date, date]) -> Iterator[Incident]:
    history = judgement.history
    for kind, found in judgement.open.items():
        for column in np.flatnonzero(found.any(0)):
            for start, end in spells(found[:, column]):
                opening = _Opening(judgement, start, int(column), max_risk, sampled_since)
                resolved_on = None if end is None else history.days[end]
                yield Incident(kind, opening.device, opening.day, resolved_on, *getattr(opening, kind)())


class _Opening:
    """Each method is named after a kind, and gives its cause and its query."""

    def __init__(self, judgement: Judgement, index: int, column: int, max_risk: float, since: dict[date, date]) -> None:
        self.judgement, self.index, self.column, self.max_risk = judgement, index, column, max_risk
        history, rates = judgement.history, judgement.rates
        self.day, self.devices, self.cases = history.days[index], history.devices, history.cases[index]
        self.since = since.get(self.day, self.day)
        self.device = self.devices[column - 1] if column else None
        self.of = f" of {self.device}" if column else ""
        self.hits, self.trials, self.usual = rates.hits[index], rates.trials[index], rates.usual[index]
        self.values = self.hits / (self.trials + TINY)
        self.shares, self.usual_shares = self.cases / (self.cases.sum() + TINY), judgement.mix.usual[index]

    def coverage_drift(self) -> tuple[str, str]:
        values, usual, column = self.values[COVERAGE], self.usual[COVERAGE], self.column
        within = self.judgement.effects[1][self.index]
        if column:
            value, expected, named = values[column], usual[column], ""
        else:
            value = self.hits[COVERAGE, 0] / self.cases.sum()
            expected = value - within.sum()
            named = self._naming(
                within * np.sign(within.sum()),
                lambda at: f"{values[at + 1]:.1%} against {usual[at + 1]:.1%}, {points(within[at])} overall",
            )
        cause = (
            f"Coverage{self.of} {'rose' if value > expected else 'fell'} to {value:.1%} on {self.day}, against "
            f"{expected:.1%} expected. {self._split()}{named}{self._own_threshold()}"
        )
        return cause, self._cases(f"decision = '{'accept' if value > expected else 'review'}'")

    def device_mix_drift(self) -> tuple[str, str]:
        at = self.column - 1
        against = (self.usual_shares - self.shares) * np.sign(self.shares[at] - self.usual_shares[at])
        others = self._naming(
            against, lambda at: f"{self.shares[at]:.1%} against {self.usual_shares[at]:.1%}", "Most of the other side"
        )
        cause = (
            f"{self.device} sent {self.shares[at]:.1%} of the cases on {self.day}, against "
            f"{self.usual_shares[at]:.1%} expected. {self._split()}{others}"
        )
        return cause, self._cases()

    def new_device(self) -> tuple[str, str]:
        at, coverage = self.column - 1, self.hits[COVERAGE, self.column] / self.cases[self.column - 1]
        cause = (
            f"{self.device} is a new device. It sent {self.cases[at]:,.0f} of the cases on {self.day} "
            f"({self.shares[at]:.1%}), with coverage {coverage:.1%}. The release may have no evidence on its risk."
        )
        return cause, self._cases()

    def silent_device(self) -> tuple[str, str]:
        history, at = self.judgement.history, self.column - 1
        last = history.days[np.flatnonzero(history.cases[: self.index, at])[-1]]
        cause = f"{self.device} has sent no case since {last}. It usually sends {self.usual_shares[at]:.1%} of them."
        return cause, self._cases(days=f"day = '{last}'")

    def volume(self) -> tuple[str, str]:
        expected = self.judgement.volume.counts.expected[self.index, 0] * CROWD
        cause = (
            f"{self.cases.sum():,.0f} cases came on {self.day}, against about {expected:,.0f} on a {self.day:%A}. "
            "If it was a holiday, add it to `holidays` under [alerts]."
        )
        return cause, f"select * from daily_devices where day between date '{self.day}' - 7 and '{self.day}'"

    def stale_input(self) -> tuple[str, str]:
        history = self.judgement.history
        last = history.days[np.flatnonzero(history.cases[: self.index].any(1))[-1]]
        cause = (
            f"No case has come since {last}. Check the export that fills the inbox, or declare a holiday. "
            "To judge an old log as it stood, run with --as-of."
        )
        return cause, "select * from batches order by stored_at desc"

    def fallbacks(self) -> tuple[str, str]:
        hits, usual, column = self.hits[FALLBACKS], self.usual[FALLBACKS], self.column
        named = "" if column else self._naming(self._excess(FALLBACKS), lambda at: f"{hits[at + 1]:,.0f}")
        against = "" if np.isnan(usual[column]) else f", against {usual[column]:.1%} expected"
        cause = (
            f"{hits[column]:,.0f} cases{self.of} could not be scored on {self.day}, and were referred: "
            f"{self.values[FALLBACKS, column]:.1%}{against}.{named}"
        )
        return cause, self._cases("predicted_class is null")

    def confident_errors(self) -> tuple[str, str]:
        row = ERRORS if self.judgement.rates.drifted[self.index, ERRORS, self.column] else COMPLAINTS
        hits, trials, column = self.hits[row], self.trials[row], self.column
        found = f"{trials[column]:,.0f} new labels" if row == ERRORS else "Complaints"
        named = "" if column else self._naming(self._excess(row), lambda at: f"{hits[at + 1]:,.0f}")
        cause = (
            f"{found} on {self.day} reported {hits[column]:,.0f} mistakes among the accepted cases{self.of}, against "
            f"{self.usual[row, column] * trials[column]:,.1f} expected.{named}{self._own_threshold()}"
        )
        return cause, self._cases("decision = 'accept' and is_error", f"day <= '{self.day}'") + " order by day desc"

    def risk_above_target(self) -> tuple[str, str]:
        sampled, value, low, *_ = (each[self.index] for each in self.judgement.risk)
        column = self.column
        over = (value[1:] - self.max_risk) * self.judgement.history.accepted[: self.index + 1][-WINDOW_DAYS:].sum(0)
        named = "" if column else self._naming(over, lambda at: f"{value[at + 1]:.1%}")
        if self.index and self.judgement.open["confident_errors"][self.index - 1, column]:
            named += " This takes over from the confident_errors alert."
        cause = (
            f"Risk{self.of} is over its target of {100 * self.max_risk:g}%: {value[column]:.1%}, and at least "
            f"{low[column]:.2%}, on {sampled[column]:,.0f} sampled cases from {self.since} to {self.day}.{named}"
        )
        return cause, self._cases("decision = 'accept' and is_error", f"day between '{self.since}' and '{self.day}'")

    def _own_threshold(self) -> str:
        """A log does not say when its threshold changed, as a promotion does."""
        logged = "(logged)" in self.judgement.history.releases[self.index]
        return " If you changed the threshold behind your logged decisions, use `reviewdesk alerts accept`." * logged

    def _split(self) -> str:
        mix, within = (effect[self.index].sum() for effect in self.judgement.effects)
        return f"Overall coverage moved {points(within)} within devices and {points(mix)} through the device mix."

    def _excess(self, row: int) -> Floats:
        return (self.hits[row] - self.trials[row] * np.nan_to_num(self.usual[row]))[1:]

    def _naming(self, parts: Floats, figures: Callable[[int], str], opening: str = "Most of it") -> str:
        """The few devices that account for most of something, largest first."""
        parts = np.maximum(parts, 0)
        order = np.argsort(-parts, kind="stable")
        needed = int(np.searchsorted(parts[order].cumsum(), 0.75 * parts.sum())) + 1
        if np.count_nonzero(self.cases) < 2 or not parts.any():
            return ""
        named = [f"{self.devices[at]} ({figures(at)})" for at in order[: min(needed, NAMED)]]
        return f" {opening}: {', '.join(named)}{f' and {needed - NAMED} more' if needed > NAMED else ''}."

    def _cases(self, condition: str = "", days: str = "") -> str:
        device = self.device and f"device = {literal(self.device)}"
        if self.device == POOL:
            named = f"select device from monitors where day <= '{self.day}' and device != '{POOL}'"
            device = f"device not in ({named})"
        conditions = [days or f"day = '{self.day}'", device, condition]
        return f"select * from cases where {' and '.join(filter(None, conditions))}"
