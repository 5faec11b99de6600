"""The tables for analysts, and the ways in which they take the warehouse away: attached, exported and published."""

import json
import os
import shutil
import subprocess
import sys
from datetime import date

import analysts_project
import attached_client
import duckdb
import pytest
from analysts_project import AUDIT, ODD_DEVICE, SETTINGS
from sandbox import Sandbox, case, outcome, review, rounded

from reviewdesk.database import literal, one
from reviewdesk.errors import UsageError
from reviewdesk.project import Project
from reviewdesk.warehouse import exporting
from reviewdesk.warehouse.published_copy import share, share_failure

ESTIMATE = "cases, accepted, coverage, labelled, errors, sampled, basis, risk, risk_low, risk_high"
OLDER_DUCKDB = ["1.1.0", "1.2.0", "1.3.2", "1.4.5", "1.5.6"]
DBT = ["dbt-duckdb==1.12.0", "dbt-core==1.11.17"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return analysts_project.build(tmp_path_factory.mktemp("it's [a] project.v1") / "day=1", 'publish = "shared"')


@pytest.fixture(scope="module")
def exported(project, tmp_path_factory):
    file = tmp_path_factory.mktemp("export") / "it's all.duckdb"
    assert project.json("export", file)["cases"] == 280
    return file


@pytest.fixture(scope="module")
def expected(project):
    """What a client reads with the warehouse as its default database."""
    read = attached_client.read(project.root / "warehouse.duckdb", use=True)
    assert (len(read["from {0}cases"]), len(read[attached_client.MACROS[1]])) == (280, 6)
    return read


@pytest.fixture
def files(project, exported):
    return [project.root / "warehouse.duckdb", project.root / "shared/warehouse.duckdb", exported]


def without_export_note(read):
    return {query: rows for query, rows in read.items() if query != "from {0}about_export"}


def test_reviews_has_one_row_an_answer(project):
    columns = "reviewer, finished_at::varchar, seconds, label, review_number, is_vote, day, device, true_class"
    assert project.rows(f"select {columns} from reviews where case_id = '2026-02-26/14' order by 2") == [
        ("kim", "2026-02-27 08:01:30+09", 90, "blurred", 1, True, date(2026, 2, 26), "kiosk", "blurred"),
        ("sam", "2026-02-27 11:00:00+09", None, "blurred", 2, True, date(2026, 2, 26), "kiosk", "blurred"),
    ]
    assert project.value("select count(*) from reviews") == 270  # nine in ten of 280 first and 20 second answers


def test_each_reviewers_answers_and_hours_count_on_the_local_day_of_the_answer(project):
    # The first day's cases have 40 first answers of 90 seconds, and 3 second ones. Five of kim's were left out.
    first_day = project.rows("from daily_reviewers where day = '2026-02-27' order by reviewer")
    assert [row[1:] for row in first_day] == [("kim", 35, 35, 35 * 90 / 3600), ("sam", 3, 0, None)]
    assert project.row("select min(day), sum(answers) from daily_reviewers") == (date(2026, 2, 27), 270)


def test_the_risk_of_each_week_and_month_is_that_of_risk_between(project):
    periods = project.rows("select distinct grain, first_day::varchar, last_day::varchar from risk_trend order by all")
    assert periods == [
        ("month", "2026-02-01", "2026-02-28"),
        ("month", "2026-03-01", "2026-03-31"),
        ("week", "2026-02-23", "2026-03-01"),
        ("week", "2026-03-02", "2026-03-08"),
    ]
    for _, first, last in periods:
        trend = f"select value, {ESTIMATE} from risk_trend where first_day = '{first}' and slice != 'country'"
        between = f"select device, {ESTIMATE} from risk_between('{first}', '{last}') where predicted_class = '(all)'"
        rows = rounded(project.rows(f"{trend} order by 1"))
        assert rows == rounded(project.rows(f"{between} order by 1"))
        assert [row[0] for row in rows] == ["(all)", ODD_DEVICE, "kiosk"]
    february = "select value, cases from risk_trend where first_day = '2026-02-01' and slice = 'country' order by 1"
    assert project.rows(february) == [("(none)", 3 * 13), ("de", 3 * 14), ("fr", 3 * 13)]


def test_everything_works_under_any_name_in_the_warehouse_its_published_copy_and_an_export(files, expected):
    for file in files:
        assert without_export_note(attached_client.read(file, use=False)) == expected, file
    for file in files[:2]:
        with duckdb.connect() as db:
            db.execute(f"attach {literal(file)} as other (read_only)")
            assert one(db, "select count(*) from other.cases_since('2026-03-04')") == 40


def test_an_export_needs_nothing_else_and_keeps_the_descriptions(exported, project):
    with duckdb.connect(exported, read_only=True, config={"enable_external_access": False}) as db:
        assert db.execute("select count(*), count(country) from cases").fetchall() == [(280, 7 * 27)]
        assert db.execute("select count(*) from reviews").fetchall() == [(270,)]
        risks = "from risk_between('2026-01-01', '2026-12-31')"
        assert rounded(db.execute(risks).fetchall()) == rounded(project.rows(risks))
        undescribed = "select distinct table_name from duckdb_columns() where not internal and comment is null"
        assert db.execute(undescribed).fetchall() == [("about_export",)]
    assert str(project.root.parent.parent).encode() not in exported.read_bytes()
    assert [path.name for path in exported.parent.iterdir()] == [exported.name]


def test_since_cuts_every_table_with_a_day_and_replaces_an_earlier_export(project, exported, tmp_path):
    file = shutil.copyfile(exported, tmp_path / "march.duckdb")
    done = project.json("export", file, "--since", "2026-03-01")
    assert {"cases", "reviews", "hourly_queue", "risk_between"} < set(done["cut"])
    assert {"risk_trend", "reviewer_quality", "quarantine"} < set(done["whole"])
    with duckdb.connect(file, read_only=True) as db:
        for name in set(done["cut"]) - {"risk_between"}:
            kept = project.value(f"select count(*) from {name} where day >= '2026-03-01'")
            assert db.execute(f"select count(*) from {name}").fetchall() == [(kept,)], name
        for name in done["whole"]:
            assert db.execute(f"select count(*) from {name}").fetchall() == project.rows(f"select count(*) from {name}")
        totals = "select max(cases), any_value(since) from risk_between('2026-01-01', '2026-12-31'), about_export"
        assert db.execute(totals).fetchall() == [(4 * 40, date(2026, 3, 1))]
    assert project.json("export", file, "--since", "2030-01-01")["cases"] == 0


def test_an_export_overwrites_none_of_the_users_files_and_none_of_the_projects(project, exported, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    (tmp_path / "link").symlink_to(project.root / "lake")
    with duckdb.connect(tmp_path / "mine.duckdb") as db:
        db.execute("create table mine as select 1")
    with duckdb.connect(shutil.copyfile(exported, tmp_path / "worked on.duckdb")) as db:
        db.execute("create view mine as from cases")
    own = ["warehouse.duckdb", "reviewdesk.toml", "shared/warehouse.duckdb", "inbox/scores/new", ".reviewdesk/new"]
    users = ["notes.csv", "mine.duckdb", "worked on.duckdb", "link/new", "no/folder", "."]

    def contents():
        return {
            path: path.read_bytes() for root in (project.root, tmp_path) for path in root.rglob("*.*") if path.is_file()
        }

    before = contents()
    for file in [project.root / name for name in own] + [tmp_path / name for name in users]:
        assert "Give a" in project.command("export", file, exits=2).stderr.replace("or give", "Give"), file
    assert contents() == before


def test_an_export_that_fails_leaves_the_earlier_one_and_no_other_file(project, exported, tmp_path, monkeypatch):
    file = shutil.copyfile(exported, tmp_path / "kept.duckdb")
    monkeypatch.setattr(exporting, "comments", lambda contracts: ["select error('No space left on device')"])
    assert "was not written" in project.command("export", file, exits=1).stderr
    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], exported.read_bytes())


def test_an_export_before_the_first_run_asks_for_one(box, tmp_path):
    assert "Run `reviewdesk run`" in box.command("export", tmp_path / "early.duckdb", exits=2).stderr


def test_a_published_folder_needs_no_project_and_can_be_moved(project, tmp_path):
    copy = Sandbox.__new__(Sandbox)
    copy.root = shutil.copytree(project.root / "shared", tmp_path / "moved")
    assert copy.json("query", "select count(*) as answers from reviews") == [{"answers": 270}]
    assert (copy.root / "reports/index.html").read_bytes() == (project.root / "reports/index.html").read_bytes()


@pytest.mark.parametrize("place", [".", "..", "lake/copy", "reports", "inbox", "../other"])
def test_publish_may_not_be_among_a_projects_own_files(tmp_path, place):
    Sandbox(tmp_path / "other")
    box = Sandbox(tmp_path / "project").configure(f'publish = "{place}"')
    assert "a folder of its own" in box.command("run", exits=2).stderr


@pytest.mark.parametrize("name", ["warehouse.duckdb", "reports/index.html"])
def test_publish_replaces_no_warehouse_or_report_of_the_users(project, tmp_path, name):
    box, mine = project.copy(tmp_path / "copy"), tmp_path / "mine" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    opened = Project(box.configure(f'publish = "{tmp_path}/mine"').root)
    with pytest.raises(UsageError, match="was not written by `publish`"):
        share(opened)
    share_failure(opened)
    assert {path: path.read_text() for path in (tmp_path / "mine").rglob("*.*")} == {mine: "mine"}


@pytest.mark.slow
def test_a_published_folder_follows_the_project_and_keeps_the_users_files_and_no_erased_case(project, tmp_path):
    box = project.copy(tmp_path / "copy")
    shared, erased = box.root / "shared", "2026-02-26/14"
    left = ["cases/.2026-02-26-0123456789abcdef.parquet.tmp", "warehouse.duckdb.wal", f"reports/photos/{0:024}.jpg"]
    mine = ["cases/mine.parquet", "notes.txt", "reports/release-notes.html", "reports/photos/team.jpg"]
    for name in left + mine:
        (shared / name).parent.mkdir(exist_ok=True)
        (shared / name).write_text(erased if name in left else "mine")
    box.command("erase", "--where", f"case_id = '{erased}'", "--yes")
    assert [name for name in left + mine if (shared / name).exists()] == mine
    with duckdb.connect() as db:
        stored = db.read_parquet([str(path) for path in shared.glob("cases/2*")]).select("case_id").fetchall()
    assert (len(stored), (erased,) in stored) == (280, False)


@pytest.mark.slow
def test_late_labels_rosters_strays_and_settings_give_the_tables_of_a_rebuild(project, tmp_path):
    def shift(day, reviewers):
        return [{"starts_at": f"{day} 09:00", "ends_at": f"{day} 10:00", "reviewers": reviewers}]

    def referrals(day, count):
        return [case(f"{day}/late{n}", f"{day} 20:00", 0.5, urgent=n % 3 == 0) for n in range(count)]

    slow_desk = SETTINGS.replace("[desk]", "[desk]\ncases_per_reviewer_hour = 0.7\nmax_backlog = 90")
    box = project.copy(tmp_path / "copy")
    nights = [
        lambda: box.configure(slow_desk, audit=AUDIT).write("scores/b.csv", referrals("2026-03-18", 60)),
        lambda: box.write("scores/c.csv", referrals("2026-03-19", 9) + referrals("2026-04-20", 3)),
        lambda: box.write("roster/a.csv", shift("2026-03-17", 0)),
        lambda: box.write("reviews/b.csv", [review("2026-03-18/late0", finished_at="2026-03-25 10:00")]),
        lambda: box.write("outcomes/b.csv", [outcome("2026-03-04/12", source="adjudication")]),
        lambda: box.write("scores/d.csv", referrals("2026-04-21", 20)),  # the stray cases are strays no longer
        lambda: box.retract("scores/d.csv") or box.retract("reviews/b.csv"),
        lambda: box.configure(slow_desk.split("[[")[0], audit=AUDIT).write("roster/b.csv", shift("2026-03-01", 9)),
    ]
    for number, night in enumerate(nights):
        night()
        box.run("--as-of", "2026-04-23")
        if number in (0, 1, 3):  # each of the next nights keeps this one's rows, and is compared
            continue
        rebuilt = box.copy(tmp_path / str(number))
        rebuilt.run("--as-of", "2026-04-23", "--rebuild")
        assert box.tables() == rebuilt.tables(), number
        assert box.value("select arg_max(open_cases, day) from daily_desk") == len(box.json("worklist"))


def installed(folder, *requirements):
    """The Python of a new virtual environment. It takes only wheels, so no package's build can fetch anything."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install = [
        "install",
        "--quiet",
        "--no-compile",
        "--disable-pip-version-check",
        "--retries=0",
        "--only-binary=:all:",
    ]
    if subprocess.run(
        [sys.executable, "-m", "pip", "--python", folder / "bin/python", *install, *requirements], check=False
    ).returncode:
        pytest.skip(f"{' '.join(requirements)} cannot be installed here")
    return folder / "bin/python"


@pytest.mark.slow
@pytest.mark.parametrize("version", OLDER_DUCKDB)
def test_each_release_of_duckdb_that_the_manual_names_reads_the_same(version, files, expected, tmp_path):
    python = installed(tmp_path / "venv", f"duckdb=={version}")
    for file in files:
        for way in ["use"] if version < "1.2" else ["use", "qualified"]:
            command = [python, "-I", attached_client.__file__, file, way]
            found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            assert (found["version"], without_export_note(found["read"])) == (version, expected), (file, way)


@pytest.mark.slow
def test_dbt_builds_models_on_the_attached_warehouse(project, files, tmp_path):
    python = installed(tmp_path / "venv", *DBT)
    aliases = {f"source_{number}": str(file) for number, file in enumerate(files)}
    attach = [{"path": file, "alias": alias, "read_only": True} for alias, file in aliases.items()]
    target = {"type": "duckdb", "path": "models.duckdb", "attach": attach}
    target["config_options"] = {"autoinstall_known_extensions": False}
    written = {
        "dbt_project.yml": json.dumps({"name": "desk", "profile": "desk"}),
        "profiles.yml": json.dumps({"desk": {"target": "dev", "outputs": {"dev": target}}}),
        "models/sources.yml": json.dumps(
            {
                "sources": [
                    {"name": alias, "database": alias, "schema": "main", "tables": [{"name": "reviews"}]}
                    for alias in aliases
                ]
            }
        ),
    }
    for alias in aliases:  # a view of the macro, and a table that is built from that view
        written[f"models/{alias}_risk.sql"] = f"select * from {alias}.risk_between('2026-01-01', '2026-12-31')"
        written[f"models/{alias}_summary.sql"] = f"""{{{{ config(materialized='table') }}}}
            select risk, (select count(*) from {{{{ source('{alias}', 'reviews') }}}}),
                (select count(*) from {alias}.cases)
            from {{{{ ref('{alias}_risk') }}}} where device = '(all)' and predicted_class = '(all)'"""
    (tmp_path / "models").mkdir()
    for name, text in written.items():
        (tmp_path / name).write_text(text)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
    subprocess.run(
        [python.with_name("dbt"), "run", "--no-send-anonymous-usage-stats"], cwd=tmp_path, env=env, check=True
    )
    with duckdb.connect(tmp_path / "models.duckdb", read_only=True) as db:
        for alias in aliases:
            assert rounded(db.execute(f"from {alias}_summary").fetchall()) == rounded(
                [(*project.risk("risk"), 270, 280)]
            )
