"""The manual's examples. `python -m manual FOLDER` follows them in one process, each page on a copy of one project."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

from click.testing import CliRunner
from sandbox import CLASSES, WEEKDAY_SHIFT, Sandbox, case

from reviewdesk.cli import main
from reviewdesk.demo import example_project

REPOSITORY = Path(__file__).parents[2]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
FOLLOWED = ("desk", "releases", "explain", "alerts", "report", "operations", "erasure")
NEEDS_MORE = re.compile("^export ", re.MULTILINE)  # a server of its own
OTHER_COMMANDS = ("init", "check inbox/scores/a.csv", "status", "staff", "release list", "release show ID")
OTHER_COMMANDS += ("hold add --device phone", "hold lift 1", "export all.duckdb", "train")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def project(root):
    """Labelled pages, a model that reads them, a night of images and of scores, and an alert to accept."""
    import stripes

    box = Sandbox(root)
    rows = [stripes.page(root, f"p{n}", n % 2, population="") for n in range(120)]
    stripes.freeze(box, rows)
    box.configure(f"{stripes.SETTINGS}\n[policy]\nmax_risk = 0.3\n{WEEKDAY_SHIFT}", stripes.CLASSES)
    box.adopt()  # to roll back to
    stripes.adopt(box, stripes.ReadsSmear())
    box.write("receipts/a.csv", "case_id,received_at,device,image\na,2026-03-03 09:00,phone,../../p0.png\n")
    log = [case(n, "never" if n < 5 else "2026-03-03 10:00", predicted="clean", device="phone") for n in range(20)]
    box.write("scores/a.csv", log)
    box.run("--as-of", "2026-03-04")
    return box


def follow(box, script):
    """Run a block's lines in the project's folder, and print the reviewdesk commands among them."""
    for line in script.splitlines():
        if not line.startswith("reviewdesk "):
            subprocess.run(line, shell=True, check=True)
            continue
        line, _, output = line.partition(" > ")
        words = [_filled(box, line, word) for word in shlex.split(line, comments=True)[1:]]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        if output:
            Path(output).write_bytes(result.stdout_bytes)
        print(*words)


def _filled(box, line, word):
    if word == "BATCH":
        return box.value("select min(batch) from batches")
    if word == "ID" and "alerts" in line:
        return box.value("select alert_id from alerts where kind = 'quarantine'")
    if word == "ID":
        return box.value("select arg_max(release, happened_at) from releases")
    return word


def follow_scoring(box):
    import models
    import pillow_heif
    from PIL import Image

    page, deciding = REPOSITORY / "docs/models.md", blocks(REPOSITORY / "docs/scoring.md", "python")[-1]
    exec(blocks(page, "python")[0], {"model": models.Brightness(), "processor": None})
    Path("reviewdesk.toml").write_text(f"classes = {CLASSES}\n{blocks(page, 'toml')[0]}")
    Image.new("RGB", (64, 64)).save("black.png")  # whose mean input is -1.986
    Path("own-scores.csv").write_text(f"{blocks(page, 'text')[0].split()[0]}\nblack.png,-19.860,0,19.860\n")
    follow(box, blocks(page, "sh")[0])
    (photo := Image.new("RGB", (64, 64))).save("a.jpg")
    pillow_heif.from_pillow(photo).save("b.heic")
    exec(re.sub(r"releases/[\w-]+", str(next(Path("releases").iterdir())), deciding), names := {})
    assert names["decisions"]["confidence"].null_count == 0


def follow_all(folder):
    first = project(folder / "first")
    (folder / "old-exports").mkdir()
    (folder / "old-exports/a.csv").write_text("case_id,received_at,prob_clean\nold,2026-03-01,0.99\n")
    for name in FOLLOWED:
        box = first.copy(folder / name)
        with contextlib.chdir(box.root):
            for script in blocks(REPOSITORY / f"docs/{name}.md", "sh"):
                if not NEEDS_MORE.search(script):
                    follow(box, script)
    with contextlib.chdir(first.root):
        follow(first, "\n".join(f"reviewdesk {command}" for command in OTHER_COMMANDS))
    with contextlib.chdir((box := Sandbox(folder / "scoring")).root):
        follow_scoring(box)
    os.environ.pop("REVIEWDESK_ALERTS__NOTIFY")  # which the demo refuses
    example_project.build = partial(
        example_project.build,
        size=example_project.Size(20, 30, 5, captures=10, days=10, cases_per_day=5, nights=(0,), build_night=0),
    )
    with contextlib.chdir(folder):
        follow(None, "reviewdesk demo")


if __name__ == "__main__":
    follow_all(Path(sys.argv[1]))
