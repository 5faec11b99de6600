"""A template to one HTML file, which loads nothing from outside. Every value is escaped."""

import base64
import hashlib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from reviewdesk import wording
from reviewdesk.files import replacing
from reviewdesk.report.charts import to_json

DRAW = """
for (const element of document.querySelectorAll("[data-shown-from]")) {
  element.hidden = Date.now() < Date.parse(element.dataset.shownFrom);
}
for (const element of document.querySelectorAll("[data-figure]")) {
  const { data, layout } = JSON.parse(element.dataset.figure);
  Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true });
  matchMedia("print").addEventListener("change", () => Plotly.relayout(element, { autosize: true }));
}
"""

environment = Environment(
    loader=PackageLoader("reviewdesk.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
environment.filters |= {each.__name__: each for each in (wording.percent, wording.number, wording.points)}
environment.filters["figure_json"] = to_json


def write_page(path: Path, template: str, /, **values: Any) -> Path:
    """Render `templates/<template>` to `path`, which is whole or as it was."""
    page = environment.get_template(template).render(chart_script=_chart_script, **values)
    with replacing(path) as draft:
        draft.write_text(page, "utf-8", errors="replace")
    return path


def prepare(template: str) -> None:
    """Do beforehand the part of `write_page` that needs no values."""
    _chart_script()
    for name in (template, "base.html", "macros.html"):
        environment.get_template(name)


@cache
def _chart_script() -> tuple[Markup, str]:
    """Plotly's own bundle, found without importing it, and the hash by which a page allows that one script to run."""
    bundle = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    script = f"{Path(str(bundle)).read_text('utf-8')};{DRAW}"
    return Markup(script), base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
