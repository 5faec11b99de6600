"""Render a template to one self-contained HTML file. Every value is escaped."""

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
    """Render `templates/<template>` to `path`, replacing the file atomically."""
    page = environment.get_template(template).render(script_hash=_script_hash, **values)
    before, tag, after = page.encode(errors="replace").partition(b"<script>")
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([before, tag, _script() if tag else b"", after])
    return path


def embedded(image: "Image", kind: str, **options: Any) -> str:
    """An image as a data URL. `kind` is jpeg or png."""
    image.save(content := io.BytesIO(), kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def prepare(template: str) -> None:
    """Compile the templates and hash the script ahead of `write_page`."""
    _script_hash()
    for name in (template, "base.html", "macros.html"):
        environment.get_template(name)


@cache
def _script() -> bytes:
    """Plotly's JavaScript bundle, located without importing plotly. Passing it through Jinja would cost 0.1 s."""
    bundle = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(bundle)).read_bytes() + f";{DRAW}".encode()


@cache
def _script_hash() -> str:
    """The hash that the page's Content-Security-Policy lists as its only allowed script."""
    return base64.b64encode(hashlib.sha256(_script()).digest()).decode()
