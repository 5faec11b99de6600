import io

import pytest
from PIL import Image
from review_desk import NO_SECOND_REVIEWS, Desk, loaded, referral


@pytest.mark.slow
def test_the_review_page_shows_a_photo_from_s3_and_its_answers_reach_a_lake_there(box, server, bucket):
    Image.new("L", (30, 20)).save(photo := io.BytesIO(), "TIFF")
    server.put(f"{bucket}/photos/a.tif", photo.getvalue())
    settings = f"""
        lake = "s3://{bucket}/lake"
        s3 = {{ endpoint = "{server.endpoint}", region = "us-east-1" }}
        inputs.reviews.path = "s3://{bucket}/reviews"
        {NO_SECOND_REVIEWS}
    """
    loaded(box, [referral(name, image=f"s3://{bucket}/photos/{name}.tif") for name in "ab"], settings)
    with Desk(box) as desk:
        kim = desk.reviewer("kim")
        kim.post("resume")
        assert Image.open(io.BytesIO(kim.photo().content), formats=["JPEG"]).size == (30, 20)
        assert kim.answer("blurred") == "b"
    box.run()
    assert box.rows("select case_id, true_class from cases where reviewers > 0") == [("a", "blurred")]
