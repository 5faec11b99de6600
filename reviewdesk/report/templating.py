"""A template to one HTML file, which loads nothing from outside. Every value is escaped."""

import base64
import hashlib
import io
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from reviewdesk import wording
from reviewdesk.files import replacing
from reviewdesk.report.charts import to_json

if TYPE_CHECKING:
    from PIL.Image import Image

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
    page = environment.get_template(template).render(script_hash=_script_hash, **values)
    before, tag, after = page.encode(errors="replace").partition(b"<script>")
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([before, tag, _script() if tag else b"", after])
    return path


def embedded(image: "Image", kind: str, **options: Any) -> str:
    """A picture as an address that holds it. `kind` is jpeg or png."""
    image.save(content := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def prepare(template: str) -> None:
    """Do beforehand the part of `write_page` that needs no values."""
    _script_hash()
    for name in (template, "base.html", "macros.html"):
        environment.get_template(name)


@cache
def _script() -> bytes:
    """Plotly's own bundle, found without importing it. It stays out of the template: as text it costs 0.1 s."""
    bundle = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(bundle)).read_bytes() + f";{DRAW}".encode()


@cache
def _script_hash() -> str:
    """By which a page allows that one script to run."""
    return base64.b64encode(hashlib.sha256(_script()).digest()).decode()
