"""Render a PDF's pages with PDFium, which runs no scripts and opens no other file."""

import math
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

import pypdfium2 as pdfium
from PIL import Image

DPI = 200  # the least, for a page that is more than a bare scan
MAX_DRAWN_PIXELS = 16_000_000  # a larger page of that kind gets a lower resolution
END = re.compile(rb"%%EOF.{0,1024}\Z", re.DOTALL)

_lock = threading.Lock()  # PDFium is not thread-safe


def count_pages(content: bytes) -> int:
    with _opened(content) as document:
        return len(document)


def render_page(content: bytes, number: int, check_size: Callable[[int, int], None]) -> Image.Image:
    """`check_size` is given the width and height of every image before it is decoded."""
    with _opened(content) as document:
        document.init_forms()
        page = document[number]
        width, height = page.get_size()
        scans = []  # the scale of each image that covers most of the page: a scan keeps its own resolution
        for image in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]):
            check_size(*image.get_px_size())
            left, bottom, right, top = image.get_bounds()
            if image.level == 0 and (area := (right - left) * (top - bottom)) > width * height / 2:
                scans.append(math.sqrt(math.prod(image.get_px_size()) / area))
        drawn = min(DPI / 72, math.sqrt(MAX_DRAWN_PIXELS / (width * height)))
        is_bare_scan = len(scans) == pdfium.raw.FPDFPage_CountObjects(page) == 1
        scale = scans[0] if is_bare_scan else max([drawn, *scans])  # text may lie on a coarse background
        scale *= 1 - 1e-6  # or a rounding error could add a row of pixels
        check_size(math.ceil(width * scale), math.ceil(height * scale))
        with closing(page.render(scale, rev_byteorder=True)) as bitmap:
            rendered = bitmap.to_pil().copy()
    if all(low == 255 for low, _ in rendered.getextrema()):
        raise ValueError("the page is blank, as it is when PDFium cannot decode its image")
    return rendered


@contextmanager
def _opened(content: bytes) -> Iterator[pdfium.PdfDocument]:
    if not END.search(content.rstrip(b"\0")[-2048:]):
        raise ValueError("the file is cut short, and PDFium would draw what there is")
    with _lock, closing(pdfium.PdfDocument(content)) as document:
        yield document
