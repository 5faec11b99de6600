import io

import pytest
from page_text import shades
from PIL import Image
from sandbox import case

from reviewdesk.storage import s3


@pytest.mark.slow
def test_a_photo_on_s3_is_shown_on_disk_and_in_the_published_copy_only_if_the_project_uses_s3(
    server, bucket, box, monkeypatch
):
    Image.new("L", (60, 100), 80).save(content := io.BytesIO(), "TIFF")
    server.put(f"{bucket}/photos/a #1.tiff", content.getvalue())
    images = {"here": f"s3://{bucket}/photos/a #1.tiff", "gone": f"s3://{bucket}/photos/gone.jpg"}
    box.adopt()
    box.write("scores/a.csv", [case(name, label="blurred", image=image) for name, image in images.items()])
    reports = box.root / "reports"

    def on_disk():
        return shades((reports / "index.html").read_text(), lambda address: (reports / address).read_bytes())

    with monkeypatch.context() as patch:
        patch.setattr(s3, "send", lambda *_: pytest.fail("input data alone caused a request"))
        box.run("--as-of", "2026-03-03")
    assert on_disk() == {}

    settings = f's3 = {{ endpoint = "{server.endpoint}", region = "us-east-1" }}\npublish = "s3://{bucket}/analysts"'
    box.configure(settings).run("--as-of", "2026-03-04")
    published = f"{bucket}/analysts/reports"
    page = server.get(f"{published}/index.html").decode()
    assert on_disk() == shades(page, lambda address: server.get(f"{published}/{address}")) == {"here": 80}
