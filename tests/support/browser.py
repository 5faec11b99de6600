"""Pages as a browser shows them. Tests use the `browser` fixture: `seen = browser.open(path)`."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

PHONE, DESKTOP = 375, 1100
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--disable-quic"]


@dataclass
class Seen:
    page: object  # Playwright's
    outside: list[str] = field(default_factory=list)  # requests for anything but the file and its photos; blocked
    errors: list[str] = field(default_factory=list)  # from the console and from scripts

    @property
    def text(self):
        return self.page.inner_text("body")

    @property
    def charts(self):
        """The labels of each chart that was drawn."""
        drawn = self.page.locator(".chart:has(.cartesianlayer)").all()
        return [chart.locator("svg text").all_text_contents() for chart in drawn]

    @property
    def scrolls_sideways(self):
        """Whether the page does, or one of its tables."""
        wide = "[document.documentElement, ...document.querySelectorAll('.scroll')]"
        return self.page.evaluate(f"{wide}.some(each => each.scrollWidth > each.clientWidth)")

    def unfold(self):
        self.page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        self.page.wait_for_function("[...document.querySelectorAll('.chart')].every(chart => chart.dataset.width)")
        return self


class Browser:
    def __init__(self, chromium):
        self.chromium = chromium

    def open(self, path, width=PHONE, theme="light"):
        seen = Seen(self.chromium.new_page(viewport={"width": width, "height": 800}, color_scheme=theme))

        def guard(route):
            if route.request.url == path.as_uri() or route.request.url.startswith(f"{path.parent.as_uri()}/photos/"):
                return route.continue_()
            seen.outside.append(route.request.url)
            return route.abort()

        seen.page.route("**/*", guard)
        seen.page.on("console", lambda message: message.type == "error" and seen.errors.append(message.text))
        seen.page.on("pageerror", lambda error: seen.errors.append(str(error)))
        seen.page.goto(path.as_uri(), timeout=120_000)
        return seen


@contextmanager
def launched():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as chromium:
        yield Browser(chromium)
