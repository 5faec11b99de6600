from reviewdesk.project import Project
from reviewdesk.report.redaction import remove_cases

# How format 1 showed a case on the morning, release and occlusion pages.
MENTIONS = """
<tr><td class="text"><a href="../{0}.jpg" title="{0}.jpg" rel="noreferrer">{0}</a></td><td>3 Mar</td>\
<td class="text">kiosk</td><td>readable</td></tr>
<tr><td class="text">{0}</td><td class="text">kiosk</td><td class="text">blurred</td></tr>
<figure>
<img src="data:image/jpeg;base64,{0}" alt="Case {0}"><figcaption><b>{0}</b><br>kiosk</figcaption>
</figure>
<section class="case" style="--picture: url(data:image/jpeg;base64,{0}); --shape: 1/2">
<h3>{0} <span class="badge good">right</span></h3>
</section>
<li>No region test for 3 cases, such as &#34;{0}&#34;: no defect box.</li>
"""


def test_an_erased_case_leaves_pages_written_for_format_1_and_its_neighbours_stay(box):
    (page := box.root / "reports/old.html").parent.mkdir()
    page.write_text("".join(map(MENTIONS.format, ("first", "gone", "last"))))
    remove_cases(Project(box.root), {"gone"})
    assert "gone" not in page.read_text()
    assert [MENTIONS.format(name) in page.read_text() for name in ("first", "last")] == [True, True]
