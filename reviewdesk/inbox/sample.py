"""Sample newly decided cases for audits, second reviews and the anchoring experiment.

Each sample is drawn by a hash of the case id, keyed with the lake's secret. It is therefore reproducible, independent
of the case's outcome, and beyond the sender's control.
"""

import logging
from collections import defaultdict
from datetime import datetime, timedelta
from itertools import groupby

import pyarrow as pa

from reviewdesk.database import Database, Relation, create, literal, one, query_file
from reviewdesk.inbox.stored_batches import StoredBatches
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import Draw, read_retracted
from reviewdesk.settings import Audit, Settings
from reviewdesk.stats.audit_rates import audit_probabilities

DRAWS = pa.schema({"day": pa.string(), "device": pa.string(), "probability": pa.float64()})
DEVICES_RECORDED = 100  # per day and batch; the rest are pooled, so that the ledger does not grow with the devices

log = logging.getLogger(__name__)


def sample(
    db: Database, decided: Relation, stored: StoredBatches, settings: Settings, as_of: datetime
) -> tuple[Relation, list[Draw]]:
    """The cases with their sample columns filled in, and the audit draws that the day's later batches must know."""
    desk, draws = settings.desk, []
    oldest = literal(_oldest_eligible(stored.lake, as_of, timedelta(days=desk.expire_days)))
    day = f"if(received_at >= {oldest}, timezone({literal(settings.timezone)}, received_at)::date, null)"
    cases = Relation(f"(select *, {day} as day from {decided})")
    if settings.audit.rate:
        accepted = f"from {cases} where decision = 'accept'"
        counts = (
            f"select day::varchar, device, count(*) {accepted} group by day, device having day is not null order by all"
        )
        draws = _allocate(db.execute(counts).fetchall(), stored, settings.audit)
        is_live = draws or any(batch.draws for batch in stored.batches)  # nobody expects audits of an old log
        if is_live and (expired := one(db, f"select count(*) {accepted} and label is null and received_at < {oldest}")):
            log.warning(
                f"Accepted cases too old to be drawn for audit (desk.expire_days = {desk.expire_days}): {expired:,}. "
                "To know their risk, put a random audit of your own in the outcomes, with source = audit."
            )
    sampled = query_file(
        "inbox/sampled",
        cases=cases,
        draws=create(db, "draws", pa.Table.from_pylist([draw._asdict() for draw in draws], DRAWS)),
        key=literal(stored.lake.key()),
        second_rate=desk.second_review_rate if settings.audit.confirm else 0,
        show_rate=desk.show_prediction_rate,
    )
    return sampled, _pool_small_devices(draws)


def _oldest_eligible(lake: Lake, as_of: datetime, expiry: timedelta) -> datetime:
    """The time before which cases are too old to sample.

    A gap of over `expiry` since the last run may be a wrong clock. The sample cannot be drawn later, so age is then
    counted from that run, or for a first run from the release's activation.
    """
    run, activation = lake.latest("runs"), lake.latest("activations")
    last_seen = run["started_at"] if run else activation and activation["at"]
    if last_seen and as_of - datetime.fromisoformat(last_seen) > expiry:
        return datetime.fromisoformat(last_seen) - expiry
    return as_of - expiry


def _allocate(accepted: list[tuple[str, str, int]], stored: StoredBatches, audit: Audit) -> list[Draw]:
    """The audit probability for each (day, device, count), given what earlier batches drew on those days."""
    expected: dict[tuple[str, str], float] = defaultdict(float)
    unspent: dict[str, float] = defaultdict(float)
    retracted, days = read_retracted(stored.lake, stored.batches), {day for day, _, _ in accepted}
    active = (batch for batch in stored.batches if batch.batch not in retracted)
    for draw in (draw for batch in active for draw in batch.draws if draw.day in days):
        expected[draw.day, draw.device] += draw.probability * draw.accepted
        unspent[draw.day] += (2 * audit.rate - draw.probability) * draw.accepted

    draws = []
    for day, group in groupby(accepted, lambda row: row[0]):
        _, devices, counts = zip(*group, strict=True)
        before = [expected[day, device] for device in devices]
        probabilities = audit_probabilities(counts, audit.rate, audit.min_per_device_day, before, unspent[day])
        draws += [Draw(day, *row) for row in zip(devices, counts, probabilities.tolist(), strict=True)]
    return draws


def _pool_small_devices(draws: list[Draw]) -> list[Draw]:
    """Each day's largest devices, and one total for the others, which keeps the day's audit budget exact."""
    pooled = []
    for day, group in groupby(draws, lambda draw: draw.day):
        ranked = sorted(group, key=lambda draw: -draw.accepted)
        pooled += ranked[:DEVICES_RECORDED]
        if others := ranked[DEVICES_RECORDED:]:
            accepted = sum(draw.accepted for draw in others)
            pooled.append(Draw(day, "", accepted, sum(draw.accepted * draw.probability for draw in others) / accepted))
    return pooled
