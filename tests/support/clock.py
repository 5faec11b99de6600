"""A clock for reviewdesk that a test sets. Tests use the `run_at` fixture."""

import sys
from datetime import UTC, datetime, timedelta


class Clock(datetime):
    """Each reading is a second later than the last."""

    moment: datetime

    @classmethod
    def now(cls, zone=None):
        cls.moment += timedelta(seconds=1)
        return cls.moment.astimezone(zone)


def use_clock(patch):
    """Give `Clock` to the nightly flow, and to every other module of reviewdesk that has been imported."""
    import reviewdesk.flows.nightly
    import reviewdesk.inbox.pipeline  # noqa: F401

    Clock.moment = datetime(2026, 3, 1, tzinfo=UTC)
    for name, module in list(sys.modules.items()):
        if name.startswith("reviewdesk.") and getattr(module, "datetime", None) is datetime:
            patch.setattr(module, "datetime", Clock)


def run_on(box, day, *options, years=0, hour=2, exits=0):
    """Run a project at an hour (UTC) of a day of March 2026, or some years from that."""
    Clock.moment = datetime(2026 + years, 3, day, hour, tzinfo=UTC)
    return box.run(*options, exits=exits)
