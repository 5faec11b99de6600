import asyncio
from datetime import UTC, datetime

import pytest

from reviewdesk.errors import UsageError
from reviewdesk.flows.runtime.server import prefect_schedule
from reviewdesk.settings import Settings


def scheduled(cron):
    return prefect_schedule(Settings(classes=["a", "b"], schedule=cron))


@pytest.mark.parametrize(
    ("cron", "days"),
    [("0 2 * * *", [1, 2, 3]), ("0 2 * * 1", [2, 9, 16]), ("0 2 5 * 1", [2, 5, 9]), ("0 2 */2 * 1", [9, 23, 13])],
)
def test_prefect_runs_on_the_days_that_cron_would(cron, days):
    from prefect.server.schemas.schedules import CronSchedule

    schedule = scheduled(cron)
    server = CronSchedule(cron=schedule.cron, timezone=schedule.timezone, day_or=schedule.day_or)
    times = asyncio.run(server.get_dates(n=3, start=datetime(2026, 3, 1, tzinfo=UTC)))  # a Sunday
    assert [time.day for time in times] == days


def test_a_schedule_that_prefect_cannot_keep_is_a_wrong_setting():
    with pytest.raises(UsageError, match='cannot keep the schedule "0 2 LW'):
        scheduled("0 2 LW * *")
