import io
import json
import subprocess
import sys
from datetime import date

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from sandbox import Sandbox, case

import reviewdesk
from reviewdesk.cli import main


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("loaded")).configure('timezone = "Europe/Paris"')
    box.adopt()
    box.write("scores/a.csv", [case("007", device="a\x1b[2J"), case(8, confidence=0.5), case(9, "2026-03-03 01:00")])
    reviewdesk.run(box.root, as_of=date(2026, 3, 3))
    return box


def test_init_never_overwrites(tmp_path, monkeypatch):
    monkeypatch.setenv("REVIEWDESK_PROJECT", str(tmp_path / "new"))
    assert CliRunner().invoke(main, ["init", "--classes", "good, bad"]).exit_code == 0
    assert CliRunner().invoke(main, ["init", "--classes", "x,y"]).exit_code == 0
    assert 'classes = ["good", "bad"]' in (tmp_path / "new/reviewdesk.toml").read_text()
    assert len(list((tmp_path / "new/inbox").iterdir())) == 5


def test_help_loads_no_heavy_library():
    script = "import sys, reviewdesk.cli; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"duckdb", "numpy", "pyarrow", "pydantic", "torch", "prefect"} & set(modules)


def test_an_empty_inbox_is_a_quiet_night(box):
    assert box.json("status")["last_run"] is None
    assert "reviewdesk run" in box.command("query", "select 1", exits=2).stderr
    assert box.run()["last_night"] is None
    assert box.json("query", "from cases") == []


def test_a_folder_that_is_no_project_says_how_to_make_one(tmp_path):
    result = CliRunner().invoke(main, ["run", "--project", str(tmp_path), "--json"])
    assert result.exit_code == 2
    assert "reviewdesk init" in json.loads(result.stdout)["message"]
    assert list(tmp_path.iterdir()) == []


def test_as_of_says_which_day_is_last_night_and_not_which_rows_are_stored(loaded):
    status = loaded.json("status")
    assert (status["cases"], status["last_run"]["as_of"]) == (3, "2026-03-03T00:00:00+01:00")
    assert [status["last_night"][name] for name in ("day", "cases", "coverage")] == ["2026-03-02", 2, 0.5]
    assert "Coverage: 50.0%" in loaded.command("status").stdout
    assert "is not a time" in loaded.command("run", "--as-of", "yesterday", exits=2).stderr
    for slip in ("0026-03-03", "2206-03-03"):
        assert "out of range" in loaded.command("run", "--as-of", slip, exits=2).stderr


def test_query_writes_each_format(loaded):
    query = "select case_id, received_at, confidence, true_class from cases where case_id = '007'"
    assert loaded.json("query", query) == [
        {"case_id": "007", "received_at": "2026-03-02T10:00:00+01:00", "confidence": 0.95, "true_class": None}
    ]
    assert (
        loaded.command("query", query, "--format", "csv").stdout.splitlines()[1] == "007,2026-03-02 10:00:00+01,0.95,"
    )
    table = pq.read_table(io.BytesIO(loaded.command("query", query, "--format", "parquet").stdout_bytes))
    assert table["case_id"].to_pylist() == ["007"]
    assert loaded.command("query", query).stdout.splitlines()[2].split()[0] == "007"
    assert loaded.json("query", "select 0 / 0 as a, 1.5 as b") == [{"a": None, "b": 1.5}]


def test_query_reads_the_warehouse_and_nothing_else(loaded):
    assert loaded.json("query", "pivot (select 'copy' as word from cases) on word;") == [{"copy": 3}]
    refusal = loaded.command("query", f"from read_text('{loaded.root}/reviewdesk.toml')", exits=2)
    assert "reads only the warehouse" in refusal.stderr


def test_a_query_of_an_unknown_table_says_how_to_list_them(loaded):
    assert 'reviewdesk query "show tables"' in loaded.command("query", "from coverage", exits=2).stderr
    assert {"name": "daily_coverage"} in loaded.json("query", "show tables")


def test_query_and_copy_are_ordinary_column_names(loaded):
    assert isinstance(loaded.json("query", "select kind, query from alerts"), list)
    assert loaded.json("query", 'select count(copy) as "query" from (select 1 as copy)') == [{"query": 1}]


def test_text_in_csv_is_no_formula_and_signed_numbers_are_unchanged(loaded):
    cells = """select unnest(['=1+1', '@a', '-2+3', '-12', '+4420', '-1.5e-3', 'a=b']) as "=id", -1 as n"""
    lines = loaded.command("query", cells, "--format", "csv").stdout.splitlines()
    assert lines == ["'=id,n", *(f"{text},-1" for text in ["'=1+1", "'@a", "'-2+3", "-12", "+4420", "-1.5e-3", "a=b"])]
    pivot = "pivot (select '=a' as word) on word"
    assert loaded.command("query", pivot, "--format", "csv").stdout.split() == ["'=a", "1"]


def test_users_text_cannot_drive_the_terminal(loaded):
    assert r"a\x1b[2j" in loaded.command("query", "select device from cases").stdout
    assert r"a\x1b[2j" in loaded.command("query", "pivot (select device from cases) on device").stdout


@pytest.mark.parametrize(
    "query",
    [
        "delete from runs",
        "copy runs to '{}'",
        "select 1; copy runs to '{}'",
        "copy (pivot runs on timezone) to '{}'",
        "with written as (copy runs to '{}') select 1",
        "with written as materialized (/* a */ COPY runs to '{}') select 1",
        "with written as (with a as (select 1) copy a to '{}') select 1",
        "from main.\"query\" /* a */ ('with written as (copy runs to ''{}'') select 1')",
        "with gone as (delete from runs returning *) from gone",
        "from query('with written as (copy runs to ''{}'') select 1')",
        "from enable_logging(storage = 'file', storage_path = '{}')",
        "selec",
        "",
    ],
)
def test_query_changes_nothing(loaded, tmp_path, query):
    loaded.command("query", query.format(tmp_path / "out.csv"), exits=2)
    assert not (tmp_path / "out.csv").exists()
    assert loaded.value("select count(*) from runs") == 1
