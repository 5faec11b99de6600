"""The demo's traffic at its full size, with scores like those that its model gives."""

from datetime import date, timedelta

import pytest
from sandbox import Sandbox, case

from reviewdesk.demo import example_project, owned_files, story, traffic
from reviewdesk.demo.receipts import made_up
from reviewdesk.demo.reviewers import roster


@pytest.mark.parametrize(
    ("today", "has_stray"),
    [(date(2026, 3, 2), False), (date(2026, 3, 6), True)],
    ids=["monday", "friday, with a stray"],
)
@pytest.mark.slow
def test_the_alerts_find_the_three_parts_of_the_story_and_nothing_else(tmp_path, today, has_stray):
    project, size = owned_files.start(tmp_path), example_project.Size()
    settings = (tmp_path / "reviewdesk.toml").read_text()
    box = Sandbox(tmp_path)
    (tmp_path / "reviewdesk.toml").write_text(settings)
    shots = traffic.stock(made_up(1), 100)
    doubted = [number % 100 < (72 if shot.device == story.DARKENED else 2) for number, shot in enumerate(shots)]
    others = {"logit_blurred": 0, "logit_cut_off": 0}
    scores = {
        shot.image: {"logit_readable": 0.5 if doubt else 6} | others for shot, doubt in zip(shots, doubted, strict=True)
    }
    days = [today - timedelta(days=ago) for ago in range(size.days, 0, -1)]
    traffic.send_log(project, today, list(traffic.arrivals(days, size.cases_per_day, shots)), scores)
    owned_files.deliver(project, "roster", "changes", roster(days[-1]))
    if has_stray:
        box.write("scores/stray.csv", [case("stray", "2000-01-01", device="phone-b")])
    box.adopt(0.77)
    box.run("--as-of", today)

    degraded, shifted, behind = box.rows(
        f"select kind, device, date '{today}' - opened_on, resolved_on from alerts order by kind = 'backlog', kind"
    )
    assert degraded == ("coverage_drift", "phone-b", story.UPDATED_AGO, None)
    assert shifted == ("device_mix_drift", "old-kiosk", story.INSTALLED_AGO, None)
    assert behind in [("backlog", None, ago, None) for ago in range(1, story.UPDATED_AGO)]
