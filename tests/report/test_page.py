import json
import subprocess
import sys
from datetime import date

import numpy as np
import pytest
from jinja2 import ChoiceLoader, DictLoader, UndefinedError

from reviewdesk.report import charts, filters
from reviewdesk.report.templating import environment, write_page

ODD = '<b>a</b> & <a href="x">%{y}</a></script>'
PAGES = {
    "example.html": """{% extends "base.html" %}{% import "macros.html" as ui %}
        {% block title %}About {{ name }}{% endblock %}
        {% block content %}
        {% call ui.notice("bad") %}{{ name }}{% endcall %}
        <dl class="tiles">{% call ui.tile("Risk", name, none | percent) %}{{ name }}{% endcall %}</dl>
        {% call(cells) ui.table([name] * 9) %}{{ cells(name, 1234.5 | number(1), ui.badge(name)) }}{% endcall %}
        {% for figure in figures %}{{ ui.chart(figure, name) }}{% endfor %}
        {% endblock %}""",
    "leaky.html": """{% extends "base.html" %}{% block title %}Leaky{% endblock %}
        {% block content %}<img src="beside.png"><script>document.title = "ran"</script>{% endblock %}""",
}


@pytest.fixture(autouse=True)
def _example_templates(monkeypatch):
    monkeypatch.setattr(environment, "loader", ChoiceLoader([environment.loader, DictLoader(PAGES)]))


@pytest.mark.slow
def test_users_text_stays_text_in_the_page_and_its_charts_and_fits_a_phone(browser, tmp_path):
    traces = [charts.bars(ODD, ["007", ODD], [1, 2]), charts.line("other", ["007", ODD], [2, 1], style=1)]
    figure = charts.figure(traces, charts.axis(type="category"), charts.share_axis(ODD), [charts.rule(ODD, y=1)])
    seen = browser.open(write_page(tmp_path / "page.html", "example.html", name=ODD, figures=[figure]))
    assert (seen.outside, seen.errors) == ([], [])
    assert seen.page.evaluate("document.documentElement.scrollWidth <= innerWidth")  # only its wide table scrolls
    assert seen.page.title() == f"About {ODD}"
    assert seen.page.locator("td").all_text_contents() == [ODD, "1,234.5", ODD]
    (labels,) = seen.charts
    assert (labels.count(ODD), labels.count("007")) == (4, 1)  # the legend, a tick, the axis and the rule
    assert seen.page.locator("a").count() == 0

    seen = browser.open(write_page(tmp_path / "leaky.html", "leaky.html"))
    assert seen.page.title() == "Leaky"
    assert len([error for error in seen.errors if "Content Security Policy" in error]) == 2

    (tmp_path / "bare.html").write_text('<img src="beside.png">')
    assert browser.open(tmp_path / "bare.html").outside == [(tmp_path / "beside.png").as_uri()]


def test_a_page_without_charts_carries_no_script_and_a_failed_one_leaves_the_last(tmp_path):
    path = write_page(tmp_path / "reports/page.html", "example.html", name='data-figure="', figures=[])
    before = path.read_text()
    assert "<script" not in before
    with pytest.raises(UndefinedError):
        write_page(path, "example.html", figures=[])
    assert (path.read_text(), list(path.parent.iterdir())) == (before, [path])


def test_a_figure_takes_arrays_and_dates_and_leaves_a_gap_for_what_is_undefined():
    trace = json.loads(charts.to_json(charts.line("a", [date(2026, 3, 2)], np.array([1, np.nan, np.inf]))))
    assert (trace["x"], trace["y"]) == (["2026-03-02"], [1, None, None])


def test_neighbouring_series_differ_in_more_than_colour():
    lines = [charts.line("a", [], [], style) for style in range(30)]
    assert len({(line["line"]["dash"], line["marker"]["symbol"]) for line in lines}) == 30


def test_dates_in_a_sentence_are_shortened_and_those_in_a_name_are_not():
    sentence = "From 2026-03-02 to 2026-03-09, 3 rows of 2026-03-02.csv and of day-2026-03-02 were bad on 2026-13-39."
    assert filters.short_dates(sentence).replace("\N{NO-BREAK SPACE}", " ") == (
        "From 2 Mar to 9 Mar, 3 rows of 2026-03-02.csv and of day-2026-03-02 were bad on 2026-13-39."
    )


def test_the_plotly_package_is_never_imported():
    script = "import sys, reviewdesk.report.templating as page; page._script_hash(); sys.exit('plotly' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
