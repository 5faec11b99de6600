import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from manual import PAGES, REPOSITORY, blocks


def test_the_references_are_what_the_code_generates():
    for path, text in runpy.run_path(REPOSITORY / "docs/generate.py")["pages"]().items():
        assert path.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_takes_a_csv_to_a_query_and_hands_the_decisions_on(tmp_path):
    readme = REPOSITORY / "README.md"
    (tmp_path / "scores.csv").write_text(blocks(readme, "csv")[0])
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def output(*command):
        return subprocess.run(command, cwd=tmp_path, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    _, first_query, handing_on, *_ = blocks(readme, "sh")
    assert len(first_query.splitlines()) <= 5
    assert output("sh", "-ec", first_query).splitlines()[-2].split() == ["2026-03-02", "2", "1", "1", "0", "0.5", "50"]
    assert "002,review,readable," in output("sh", "-ec", handing_on)
    assert "('003', 'accept')" in output("python", "-c", blocks(readme, "python")[0] + "print(new)")
