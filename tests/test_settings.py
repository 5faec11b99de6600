import dataclasses
import re

import pytest

from reviewdesk.errors import UsageError
from reviewdesk.project import Project, init
from reviewdesk.scoring.preprocessing import Preprocessing
from reviewdesk.settings import Settings
from reviewdesk.settings.schema import ModelSettings

CLASSES = 'classes = ["a", "b"]\n'


def load(tmp_path, text):
    (tmp_path / "reviewdesk.toml").write_text(text)
    return Project(tmp_path).settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLASSES + 'timzone = "UTC"', "line 2: timzone is not a setting. Did you mean timezone?"),
        ('clases = ["a", "b"]', "line 1: clases is not a setting. Did you mean classes?"),
        (
            CLASSES + "[desk]\n\nmax_backlg = 3",
            "line 4: desk.max_backlg is not a setting. Did you mean desk.max_backlog?",
        ),
        (CLASSES + '[model]\ntimezone = "UTC"', "Did you mean timezone?"),
        (CLASSES + '[inputs.reviews]\ndateorder = "dmy"', "Did you mean inputs.reviews.date_order?"),
        (CLASSES + 'timezone = "Mars/Base"', 'line 2: timezone: "Mars/Base" is not a time zone'),
        (CLASSES + 'schedule = "nightly"', "line 2: schedule"),
        (CLASSES + "[policy]\nmax_risk = 2", "line 3: policy.max_risk: input should be less than 1"),
        (CLASSES + '[aliases]\na = ["B"]', '"B" would mean both b and a'),
        (CLASSES + '[aliases]\nc = ["x"]', 'line 2: aliases: "c" is not a class'),
        (CLASSES + "[model]\nmean = [0.1, 0.2]", "one for each channel"),
        (
            CLASSES + '[[desk.shifts]]\ndays = ["mon"]\nstart = "09:00"\nend = "17:00"',
            "desk.shifts.reviewers is required",
        ),
        *(
            (CLASSES + f'[desk]\nurl = "http://{host}"', "line 3: desk.url: this is not a server's address")
            for host in ("localhost:port", "localhost:87000", "[::1", "desk?team=a")
        ),
        (CLASSES + "timezone = UTC", "line 2"),
        ('classes = ["cut off", "Cut-Off"]', "differ only in letter case"),
        ('classes = ["a"]', "at least 2"),
        ("", "classes is required"),
    ],
)
def test_a_wrong_setting_is_named_with_its_line_and_the_way_out(tmp_path, text, message):
    with pytest.raises(UsageError, match=r"reviewdesk\.toml.*" + re.escape(message)):
        load(tmp_path, text)


def test_the_environment_overrides_one_key_and_leaves_its_neighbours(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_DESK__MAX_BACKLOG", "7")
    desk = load(tmp_path, CLASSES + "[desk]\nmax_backlog = 1\ncases_per_reviewer_hour = 12").desk
    assert (desk.max_backlog, desk.cases_per_reviewer_hour) == (7, 12)


def test_a_wrong_variable_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_DESK__MAX_BACKLOG", "many")
    with pytest.raises(UsageError, match=r"^REVIEWDESK_DESK__MAX_BACKLOG"):
        load(tmp_path, CLASSES)


def test_secrets_are_not_printed(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_ALERTS__NOTIFY", "json://user:hunter2@localhost")
    settings = load(tmp_path, CLASSES)
    assert settings.alerts.notify[0].get_secret_value() == "json://user:hunter2@localhost"
    assert "hunter2" not in repr(settings) + settings.model_dump_json()


def test_every_commented_line_of_the_template_is_a_valid_setting(tmp_path):
    init(tmp_path)
    lines = (tmp_path / "reviewdesk.toml").read_text().splitlines()[2:]
    settings = load(tmp_path, "\n".join(line.removeprefix("# ") for line in lines))
    defaults = Settings(classes=settings.classes)
    assert (settings.model, settings.policy, settings.audit) == (defaults.model, defaults.policy, defaults.audit)
    assert settings.desk.shifts[0].reviewers == 2


def test_the_default_of_each_later_model_setting_is_what_an_older_release_does():
    later = {field.name: field.default for field in dataclasses.fields(Preprocessing) if field.kw_only}
    assert ModelSettings().model_dump(include=set(later)) == later
