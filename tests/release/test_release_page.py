from labelled_cases import block, build, labelled, sound
from page_text import words
from sandbox import case


def test_the_page_names_the_promise_and_the_weakest_device_and_class_with_the_figures_of_the_json(box):
    rows = block(900, 0.99) + block(100, 0.99, wrong=3, device="kiosk") + block(250, 0.6, wrong=125)
    rows += block(7, 0.99, wrong=7, device="kiosk", predicted_class="blurred")  # which are right
    result = build(labelled(box, rows))
    page, chosen = words(box.root / result["report"]), result["selection"]
    for phrase in (
        "The promise: at most 2% of the accepted cases are wrong",
        "The weakest device is kiosk. Of its 107 accepted labelled cases, the model got 3 wrong",
        f"is 2.80%, and may be as high as {chosen['devices']['kiosk']['at_most']:.2%}: not yet proven under 2%",
        "The weakest class is blurred. Of the accepted test cases that are really blurred, the model recognised 70.0%",
        f"accepted without review {1007 / 1257:.1%}",
        f"{chosen['coverage']:.1%} 3 of 1,007 {chosen['risk']:.2%} is at most {chosen['at_most']:.2%}: proven under 2%",
        f"average week {chosen['desk']['reviewer_hours']:.1f}",
    ):
        assert phrase in page
    assert "unproven" not in page

    box.command("release", "promote", result["release"])
    box.write("scores/a.csv", [case(1)])
    box.run("--as-of", "2026-03-03")
    assert f'href="release-{result["release"]}.html"' in (box.root / "reports/index.html").read_text()
    assert 'href="index.html"' in (box.root / result["report"]).read_text()


def test_the_page_of_an_uncertified_release_proves_nothing(box):
    page = words(box.root / build(labelled(box, sound()), "--empirical")["report"])
    assert ("promises nothing" in page, "proven" in page) == (True, False)
