import os
import subprocess
import sys
from pathlib import Path

import pytest
from sandbox import case

REPOSITORY = Path(__file__).parents[1]
LINKED = ("contracts", "expectations", "flows", "scoring", "sql")


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="this is not a git checkout")
def test_the_package_installed_from_git_is_whole_and_runs_outside_the_checkout(box, tmp_path):
    def output(*words, **options):
        return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    site = tmp_path / "site"
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--target", site]
    output(sys.executable, "-m", "pip", "install", *options, f"git+{REPOSITORY.as_uri()}")  # by way of a wheel

    committed = output("git", "ls-tree", "-r", "--name-only", "HEAD", "reviewdesk", *LINKED, cwd=REPOSITORY).split()
    installed = {str(path.relative_to(site / "reviewdesk")) for path in site.glob("reviewdesk/**/*") if path.is_file()}
    assert installed == {name.removeprefix("reviewdesk/") for name in committed} - set(LINKED)

    box.write("scores/a.csv", [case(1, decision="accept")])
    script = "import reviewdesk.sql; print(reviewdesk.run('.')['status'], reviewdesk.sql.FOLDER)"
    found = output(sys.executable, "-c", script, cwd=box.root, env=os.environ | {"PYTHONPATH": str(site)})
    assert found.split() == ["published", str(site / "reviewdesk/sql")]
