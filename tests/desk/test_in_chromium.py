"""The review page in a browser, against `reviewdesk desk serve`."""

from contextlib import contextmanager

import pytest
from PIL import Image
from review_desk import NO_SECOND_REVIEWS, accepted, hours_ago, loaded, referral, served
from sandbox import review
from servers import free_port

MARKUP = "<img src=x onerror=alert(1)>"
PHONE = {"viewport": {"width": 375, "height": 667}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}


@pytest.fixture
def port():
    return free_port()


def settings(port):
    return f'{NO_SECOND_REVIEWS}url = "http://127.0.0.1:{port}"'


@contextmanager
def opened(browser, link, **device):
    """A page that must ask for nothing from outside, and raise no error."""
    page, faults = browser.chromium.new_page(**device), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: link.partition("/join")[0] in request.url or faults.append(request.url))
    page.goto(link)
    page.wait_for_selector("#classes button:enabled")
    yield page
    page.close()
    assert faults == []


def shows(page, text):
    page.get_by_text(text, exact=True).first.wait_for()


def labels(box):
    box.run()
    return dict(box.rows("select case_id, true_class from cases where reviewers > 0"))


@pytest.mark.slow
def test_a_shift_by_keyboard_alone_survives_a_killed_server(box, browser, port):
    for name in "ab":
        Image.new("L", (300, 600), 200).save(box.root / f"{name}.png")
    photos = [referral(name, 9, image=str(box.root / f"{name}.png")) for name in "ab"]
    loaded(box, [*photos, *map(referral, "cde")], settings(port))
    link = box.json("desk", "invite", "kim")["url"]
    with served(box, port) as server, opened(browser, link, viewport={"width": 1200, "height": 800}) as page:
        assert page.url == f"http://127.0.0.1:{port}/"

        def size():
            return [round(page.locator("#frame img").bounding_box()[side]) for side in ("width", "height")]

        stage = page.locator("#stage").bounding_box()
        assert size()[1] == pytest.approx(stage["height"], abs=1)
        assert stage["height"] > 750
        page.keyboard.press("+")
        assert size()[1] == pytest.approx(1.5 * stage["height"], abs=2)
        page.keyboard.press("r")
        assert size() == pytest.approx([stage["width"], stage["width"] / 2], abs=1)

        page.wait_for_load_state("networkidle")
        page.route("**/photos/*", lambda route: route.abort())  # the next photo must be here already
        page.keyboard.press("2")
        shows(page, "Saved: blurred")
        assert size()[1] == pytest.approx(stage["height"], abs=1)
        page.unroute("**/photos/*")
        for key, then in [("3", "c"), ("s", "d"), ("c", "e"), ("u", "d")]:
            page.keyboard.press(key)
            shows(page, then)

        server.kill()
        page.keyboard.press("1")
        shows(page, "Not saved yet. Trying again…")
        with served(box, port):
            shows(page, "e")
            page.keyboard.press("c")
            shows(page, "Nothing to review")
    assert labels(box) == {"a": "blurred", "b": "cut_off", "d": "readable", "e": None}


@pytest.mark.slow
def test_many_classes_are_typed_or_tapped_and_users_text_stays_text(box, browser, port):
    classes = ["readable", "Café au lait", "café", MARKUP, *(f"class {n}" for n in range(200))]
    box.write("reviews/a.csv", [review(MARKUP, MARKUP, f"{MARKUP}{n}", hours_ago(0)) for n in range(2)])
    loaded(
        box, [accepted(MARKUP), accepted("d"), *(referral(name, 9) for name in "abc")], settings(port), classes=classes
    )
    link = box.json("desk", "invite", MARKUP, "--lead")["url"]
    with served(box, port):
        with opened(browser, link) as page:
            for typed, then in [("cafe\n", "b"), ("class 17", None), ("\n", "c")]:
                page.keyboard.type(typed)
                shows(page, then) if then else page.keyboard.press("ArrowDown")
            page.keyboard.press("Alt+u")
            shows(page, "b")
            page.keyboard.type("class 171\n")
            shows(page, "c")

        with opened(browser, link, **PHONE) as page:
            assert page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]") == [
                375,
                667,
            ]
            assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 25, 29)"
            page.get_by_role("button", name="Café au lait").tap()
            shows(page, "d")
            page.get_by_role("link", name="Adjudicate").tap()
            shows(page, "The model says")
            assert page.inner_text("#details").count(MARKUP) == 5
            assert page.locator("img").count() == 0
            page.get_by_role("link", name="Live view").tap()
            shows(page, "Answers today")
            assert MARKUP in page.inner_text("table")
            assert page.locator("img").count() == 0
    assert labels(box) == {"a": "café", "b": "class 171", "c": "Café au lait", MARKUP: MARKUP}
