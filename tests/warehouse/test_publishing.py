import importlib
import shutil
import subprocess
import sys

import duckdb
import pytest
from sandbox import Sandbox, case, outcome

import reviewdesk
from reviewdesk import sql
from reviewdesk.contracts.registry import contract_of


@pytest.fixture
def loaded(box):
    """A project with one case published, and another waiting in the inbox."""
    box.adopt()
    box.write("scores/a.csv", [case(1)])
    box.run()
    box.write("scores/b.csv", [case(2, "2026-03-04", 0.5)])
    return box


@pytest.mark.parametrize(
    ("table", "good", "broken", "tool"),
    [
        ("daily_coverage", "accepted / nullif(cases, 0) as", "100 * accepted / nullif(cases, 0) as", "pandera"),
        pytest.param(
            "daily_devices", "count(*) as cases", "count(*)::double as cases", "pandera", marks=pytest.mark.slow
        ),
        pytest.param("daily_devices", "    device,", "    device as renamed,", "pandera", marks=pytest.mark.slow),
        pytest.param("cases", "    device,", "    null::varchar as device,", "pandera", marks=pytest.mark.slow),
        ("daily_coverage", "left join daily_devices", "join daily_devices", "great_expectations"),
        pytest.param(
            "selective_risk",
            "from estimates",
            "from estimates where false",
            "great_expectations",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            "hourly_queue",
            "where desk_day >=",
            "where false and desk_day >=",
            "great_expectations",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_broken_query_is_stopped_and_the_last_good_warehouse_stays(loaded, monkeypatch, table, good, broken, tool):
    before, text = loaded.tables(), sql.text
    assert good in text(table)
    with monkeypatch.context() as patch:
        patch.setattr(sql, "text", lambda name: text(name).replace(good, broken) if name == table else text(name))
        message = loaded.command("run", "--rebuild", exits=1).stderr
    assert f"{table} ({tool})" in message
    assert "(inbox/scores/b.csv)" in message  # `batches` cannot show its id yet
    assert loaded.tables() == before
    assert loaded.json("status")["last_run"]["status"] == "failed"

    loaded.run()
    assert loaded.value("select count(*) from cases") == 2
    assert (table, tool) in loaded.rows("select table_name, tool from checks where not passed")


def test_every_table_has_a_contract_a_suite_and_comments(loaded):
    commented = dict(loaded.rows("select (table_name, column_name), comment from duckdb_columns() where not internal"))
    for table in sql.names():
        assert importlib.import_module(f"reviewdesk.expectations.{table}").suite(lambda _: 0)
        contract = contract_of(table)
        for name, column in () if contract.parameters else contract.columns.items():
            assert commented[table, name] == column.description
    assert loaded.value("select count(*) from duckdb_tables() where comment is null") == 0


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.slow
def test_an_analyst_with_the_warehouse_open_blocks_nothing(loaded, read_only):
    script = f"""if True:
        import duckdb
        db = duckdb.connect("warehouse.duckdb", read_only={read_only})
        {read_only} or db.execute("delete from daily_devices")
        print(flush=True); input()
        print(db.execute("select count(*) from cases").fetchall())
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=loaded.root, **pipes) as analyst:
        analyst.stdout.readline()
        assert loaded.json("status")["cases"] == 1
        loaded.run()
        assert loaded.value("select sum(cases) from daily_devices") == 2
        assert analyst.communicate("\n")[0].strip() == "[(1,)]"


def test_a_connection_in_the_same_process_blocks_nothing_either(loaded):
    with reviewdesk.connect(loaded.root) as old, duckdb.connect(loaded.root / "warehouse.duckdb", read_only=True):
        loaded.run()
        assert loaded.value("select count(*) from cases") == 2
        assert old.execute("select count(*) from cases").fetchall() == [(1,)]


def test_any_client_can_read_cases_from_any_folder_and_a_copy_holds_the_other_tables(loaded, tmp_path):
    with duckdb.connect(loaded.root / "warehouse.duckdb", read_only=True) as db:
        assert db.execute("select case_id from cases").fetchall() == [("1",)]
    shutil.copyfile(loaded.root / "warehouse.duckdb", tmp_path / "copy.duckdb")
    shutil.rmtree(loaded.root)
    with duckdb.connect(tmp_path / "copy.duckdb") as db:
        assert db.execute("select max(cases) from risk_between('2026-03-02', '2026-03-02')").fetchall() == [(1,)]


@pytest.mark.slow
def test_the_settings_the_lake_and_the_releases_are_a_whole_backup(loaded, tmp_path):
    loaded.run()
    restored = Sandbox(tmp_path / "it's [restored] day=1")
    for name in ("lake", "releases"):
        shutil.copytree(loaded.root / name, restored.root / name)
    restored.run()
    assert restored.tables() == loaded.tables()


def test_a_project_can_be_moved(loaded, tmp_path):
    loaded.root = loaded.root.rename(tmp_path / "moved")
    assert loaded.value("select count(*) from cases") == 1
    assert loaded.run()["days_rebuilt"] == 1
    assert loaded.value("select count(*) from cases") == 2


def test_a_replaced_lake_is_not_mixed_with_the_old_warehouse(loaded):
    shutil.rmtree(loaded.root / "lake")
    loaded.adopt(0.99)
    loaded.run()
    assert loaded.value("select sum(accepted) from daily_coverage") == 0


def test_a_lake_restored_with_fewer_runs_and_the_same_batches_is_rebuilt(loaded, tmp_path):
    """The warehouse keeps the figures that the lost runs recorded."""
    loaded.run("--as-of", "2026-03-05")
    backup = shutil.copytree(loaded.root / "lake", tmp_path / "backup")
    assert [loaded.run("--as-of", day)["days_rebuilt"] for day in ("2026-03-06", "2026-03-07")] == [0, 0]
    shutil.rmtree(loaded.root / "lake")
    backup.rename(loaded.root / "lake")
    assert loaded.run("--as-of", "2026-03-08")["days_rebuilt"] == 2


@pytest.mark.slow
def test_a_night_reads_only_the_days_that_it_touches(loaded):
    loaded.write("scores/c.csv", [case(3, "2026-03-01")])
    loaded.run()
    (untouched,) = loaded.root.glob(".reviewdesk/cases/*/day=2026-03-02/*")
    untouched.write_bytes(b"reading this would fail")
    loaded.write("outcomes/a.csv", [outcome(2)])
    assert loaded.run()["days_rebuilt"] == 1
    assert loaded.rows("select cases from daily_coverage order by day") == [(1,), (1,), (0,), (1,)]
    assert loaded.value("select sum(model_right) from rejected_outcomes") == 1
    assert loaded.rows("select case_id from cases_since('2026-03-03')") == [("2",)]
    assert loaded.rows("select case_id from cases_since('2026-03-05')") == []


@pytest.mark.slow
def test_old_versions_are_removed(loaded):
    for _ in range(4):
        loaded.run("--rebuild")
    assert (
        len(list(loaded.root.glob(".reviewdesk/versions/*"))) == len(list(loaded.root.glob(".reviewdesk/cases/*"))) == 3
    )


def test_a_lake_of_a_newer_format_or_with_a_file_missing_is_named(loaded):
    (path,) = loaded.root.glob("lake/decisions/*.parquet")
    path.unlink()
    assert f"{path} is missing" in loaded.command("run", exits=1).stderr
    (loaded.root / "lake/lake.json").write_text('{"format_version": 99}')
    assert "Upgrade reviewdesk" in loaded.command("run", exits=1).stderr


def test_slices_become_columns_of_cases_whatever_their_names(box):
    box.configure("""slices = ["country", "it's \\"odd\\" too"]""").adopt()
    box.write("scores/a.csv", [case(1, country="007", **{'it\'s "odd" too': "x"}), case(2)])
    box.run()
    assert box.rows("select country, columns('odd') from cases order by case_id") == [("007", "x"), (None, None)]
    box.configure('slices = ["day"]')
    assert "already a column" in box.command("run", exits=2).stderr
