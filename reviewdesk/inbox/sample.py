"""Draw lots for a batch's newly decided cases: audits, second reviews and the anchoring experiment.

Each lot is a hash of the case's id, keyed from the lake. So it is repeatable, blind to what becomes of the case, and
not for the sender to choose. It is stored with the decision.
"""

import logging
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import groupby

import pyarrow as pa

from reviewdesk.database import create, literal, one
from reviewdesk.inbox.stored_batches import StoredBatches
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Draw, read_retracted
from reviewdesk.settings import Audit, Desk, Settings
from reviewdesk.stats.audit_rates import audit_probabilities

DEVICES_RECORDED = 100  # a day and batch; the rest are pooled, so that the ledger does not grow with the devices

log = logging.getLogger(__name__)


def oldest_sampled(lake: Lake, as_of: datetime, desk: Desk) -> datetime:
    """The time before which cases are too old to audit.

    A gap of over `expire_days` since the last run may be a wrong clock. The draw cannot be made later, so age is then
    counted from that run, or for a first run from the release's activation.
    """
    expiry, run, activation = timedelta(days=desk.expire_days), lake.latest("runs"), lake.latest("activations")
    last_seen = run["started_at"] if run else activation and activation["at"]
    if last_seen and as_of - datetime.fromisoformat(last_seen) > expiry:
        return datetime.fromisoformat(last_seen) - expiry
    return as_of - expiry


def draw_lots(history: StoredBatches, settings: Settings, oldest: datetime) -> list[Draw]:
    """Fill in the lots of `decided`, and return what the day's later batches need to know of the audits."""
    db, desk = history.db, settings.desk
    new = "line not in (from inherited)"
    drawable = f"received_at >= {literal(oldest)} and {new}"
    db.execute(f"set timezone = {literal(settings.timezone)}")

    def lot(purpose: str, chance: object) -> str:
        return f"md5_number_lower({literal(history.lake.key() + purpose)} || case_id) / 2 ^ 64 < {chance}"

    draws = []
    if settings.audit.rate:
        accepted = db.execute(f"""
            select received_at::date::varchar, device, count(*)
            from decided where decision = 'accept' and {drawable}
            group by all order by all
        """).fetchall()
        retracted = read_retracted(history.lake, history.batches)
        earlier = [draw for batch in history.batches if batch.batch not in retracted for draw in batch.draws]
        draws = _chances(accepted, earlier, settings.audit)
        unlabelled = f"from decided where decision = 'accept' and label is null and {new}"
        if expired := one(db, f"select count(*) {unlabelled} and received_at < {literal(oldest)}"):
            log.warning(
                f"Accepted cases too old to be drawn for audit (desk.expire_days = {desk.expire_days}): {expired:,}. "
                "To know their risk, put a random audit of your own in the outcomes, with source = audit."
            )
    if draws:
        create(db, "draws", pa.Table.from_pylist([draw._asdict() for draw in draws]))
        db.execute(f"""
            update decided set audit_probability = chance, audited = {lot("audit", "chance")}
            from draws
            where draws.day::date = received_at::date and draws.device = decided.device
                and decision = 'accept' and {drawable}
        """)
    if settings.audit.confirm and desk.second_review_rate:
        second = lot("second review", desk.second_review_rate)
        db.execute(f"update decided set second_review = {second} where (decision = 'review' or audited) and {drawable}")
    if desk.show_prediction_rate:
        db.execute(f"""
            update decided set show_prediction = {lot("show", desk.show_prediction_rate)}
            where decision = 'review' and predicted_class is not null and {drawable}
        """)
    return _pooled(draws)


def _pooled(draws: list[Draw]) -> list[Draw]:
    """Each day's largest devices, and one total for the others, which keeps the day's audit budget exact."""
    pooled = []
    for day, group in groupby(draws, lambda draw: draw.day):
        ranked = sorted(group, key=lambda draw: -draw.accepted)
        pooled += ranked[:DEVICES_RECORDED]
        if others := ranked[DEVICES_RECORDED:]:
            accepted = sum(draw.accepted for draw in others)
            pooled.append(Draw(day, "", accepted, sum(draw.accepted * draw.chance for draw in others) / accepted))
    return pooled


def _chances(accepted: list[tuple[str, str, int]], earlier: list[Draw], audit: Audit) -> list[Draw]:
    by_day: dict[str, dict[str, int]] = defaultdict(dict)
    for day, device, count in accepted:
        by_day[day][device] = count
    had: dict[tuple[str, str], float] = defaultdict(float)
    spare: dict[str, float] = defaultdict(float)
    for draw in earlier:
        had[draw.day, draw.device] += draw.chance * draw.accepted
        spare[draw.day] += (2 * audit.rate - draw.chance) * draw.accepted

    draws = []
    for day, counts in by_day.items():
        before = [had[day, device] for device in counts]
        chances = audit_probabilities(list(counts.values()), audit.rate, audit.min_per_device_day, before, spare[day])
        draws += [
            Draw(day, device, counts[device], float(chance)) for device, chance in zip(counts, chances, strict=True)
        ]
    return draws
