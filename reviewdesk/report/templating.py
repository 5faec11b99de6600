"""Render a template to one self-contained HTML file. Every value is escaped."""

import base64
import hashlib
import io
from datetime import datetime
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from reviewdesk import wording
from reviewdesk.files import replacing
from reviewdesk.report import filters
from reviewdesk.report.charts import to_json
from reviewdesk.report.page_files import SCRIPT
from reviewdesk.templates import environment_for

if TYPE_CHECKING:
    from PIL.Image import Image

environment = environment_for("reviewdesk.report")
environment.filters |= {"listed": wording.listed, "counted": wording.counted, "shell_command": wording.shell_command}
environment.filters |= {name: getattr(filters, name) for name in filters.FILTERS} | {"figure_json": to_json}


def write_page(path: Path, template: str, /, **values: Any) -> Path:
    """Render `templates/<template>` to `path`, replacing the file atomically."""
    page = environment.get_template(template).render(script_hash=_script_hash, **values)
    before, tag, after = page.encode(errors="replace").partition(SCRIPT)
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([before, tag, _script() if tag else b"", after])
    return path


def now(timezone: str) -> datetime:
    """A page's time of writing."""
    return datetime.now(ZoneInfo(timezone))


def embedded(image: "Image", kind: str, **options: Any) -> str:
    """An image as a data URL. `kind` is jpeg or png."""
    image.save(content := io.BytesIO(), kind, **options)
    return data_url(content.getvalue(), kind)


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def prepare(prefix: str) -> None:
    """Compile the shared templates and those whose names start so, and hash the script, ahead of `write_page`."""
    _script_hash()
    for name in environment.list_templates(filter_func=lambda name: name.startswith((prefix, "base", "macros"))):
        environment.get_template(name)


@cache
def _script() -> bytes:
    """Plotly's JavaScript bundle, located without importing plotly. Passing it through Jinja would cost 0.1 s."""
    bundle = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return Path(str(bundle)).read_bytes() + b";" + Path(__file__).with_name("draw.js").read_bytes()


@cache
def _script_hash() -> str:
    """The hash that the page's Content-Security-Policy lists as its only allowed script."""
    return base64.b64encode(hashlib.sha256(_script()).digest()).decode()
