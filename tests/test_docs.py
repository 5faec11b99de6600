import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from manual import PAGES, REPOSITORY, blocks

import reviewdesk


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


@pytest.mark.slow
def test_the_tutorial_goes_from_a_log_to_a_measured_risk_and_a_certified_threshold(tmp_path):
    env, printed = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}, ""
    page = (REPOSITORY / "docs/tutorial.md").read_text()
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        release = ["", *re.findall(r"\b\d{8}-[0-9a-f]{8}\b", printed)][-1]
        command = {
            "python": ["python", "-c", block],
            "sh": ["sh", "-ec", block.replace(" ID", f" {release}")],
            "toml": ["sh", "-c", 'printf "%s" "$0" >> reviewdesk.toml', block],
        }[language]
        printed += subprocess.run(command, cwd=tmp_path, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert reviewdesk.load_release(tmp_path / "releases" / release).manifest.certified
    assert f"Active release: {release}" in printed
    with reviewdesk.connect(tmp_path) as warehouse:
        assert warehouse.sql("select distinct basis from risk_between('2000-01-01', today())").fetchall() == [
            ("sample",)
        ]
