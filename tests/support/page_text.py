"""A page's words and photos, without a browser."""

import html
import io
import re

import numpy as np
from PIL import Image


def words(path):
    body = path.read_text().partition("<script>")[0].partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split()).replace(" .", ".")


def shades(page, fetch):
    """By case id, in the page's order, the grey level of each photo. `fetch` reads an address relative to the page."""
    found = re.findall(r'<a href="([^"]*)"><img src="\1" alt="The photo of case ([^"]*)"', page)
    images = {html.unescape(case_id): Image.open(io.BytesIO(fetch(address))) for address, case_id in found}
    assert {(image.format, bool(image.getexif())) for image in images.values()} <= {("JPEG", False)}
    return {case_id: round(float(np.mean(image)), -1) for case_id, image in images.items()}
