"""A project on a real S3 server."""

import hashlib
import io
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from labelled_cases import block, build
from models import export
from PIL import Image
from sandbox import WEEKDAY_SHIFT, Sandbox, case
from servers import dask_scheduler, dask_worker, free_port

from reviewdesk.errors import CredentialsError, InaccessibleError, Refused, StorageError
from reviewdesk.flows import nightly as night_flow
from reviewdesk.inbox import pipeline
from reviewdesk.inbox.discovery import find_files
from reviewdesk.lake import Lake
from reviewdesk.lake.batches import read_batches
from reviewdesk.lake.populations import read_frozen
from reviewdesk.project import Project
from reviewdesk.scoring.images import BadImage, Preprocessing, load_image
from reviewdesk.storage import lease
from reviewdesk.storage.s3 import S3Path, at_once

SMALL = Preprocessing(8, 8, 1, [0.5], [0.5], "stretch")


@pytest.fixture
def machine(server, bucket, tmp_path):
    """Makes project folders that hold nothing but the same settings."""

    def make(name, more=""):
        inputs = "".join(f'inputs.{kind}.path = "s3://{bucket}/inbox/{kind}"\n' for kind in ("receipts", "scores"))
        return Sandbox(tmp_path / name).configure(f"""
            lake = "s3://{bucket}/lake"
            publish = "s3://{bucket}/analysts/"
            s3 = {{ endpoint = "{server.endpoint}", region = "us-east-1" }}
            {inputs}
            {more}
        """)

    return make


def jpeg(shade, comment=""):
    Image.new("L", (60, 100), shade).save(content := io.BytesIO(), "JPEG", comment=comment)
    return content.getvalue()


def receipts(images):
    return "case_id,received_at,image\n" + "".join(f"{name},2026-03-02 10:00,{path}\n" for name, path in images.items())


@pytest.mark.slow
def test_a_night_on_s3_survives_an_outage_and_another_machine_carries_on(
    server, bucket, machine, tmp_path, monkeypatch
):
    box = machine("first")
    release = box.adopt(0.9, "--model", export(tmp_path / "model.pt2"))
    server.put(f"{bucket}/inbox/receipts/march/photos/white #1 é.jpg", jpeg(255))
    server.put(f"{bucket}/elsewhere/black.jpg", jpeg(0))
    server.put(f"{bucket}/inbox/receipts/cut.jpg", jpeg(0)[:300])
    images = {
        "white": "photos/white #1 é.jpg",
        "black": f"s3://{bucket}/elsewhere/black.jpg",
        "cut": "../cut.jpg",
        "gone": "photos/gone.jpg",
    }
    server.put(f"{bucket}/inbox/receipts/march/day.csv", receipts(images))

    score_images = pipeline.score_images
    with monkeypatch.context() as patch:  # the file is read, and its images are not
        patch.setattr(pipeline, "score_images", lambda *given: server.kill() or score_images(*given))
        message = box.command("run", exits=1).stderr.splitlines()[-1]
    server.start()
    assert f".jpg could not be reached at {server.endpoint}" in message
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in message
    assert not (box.root / "warehouse.duckdb").exists()
    assert read_batches(Lake(Project(box.root).lake)) == []
    assert b"host" in server.get(f"{bucket}/lake/lease.json")  # which must not hold up the next run

    box.run()
    assert box.rows("select case_id, predicted_class, reason from cases order by 1") == [
        ("black", "cut_off", "confident"),
        ("cut", None, "unreadable_image"),
        ("gone", None, "missing_image"),
        ("white", "readable", "confident"),
    ]
    assert server.get(f"{bucket}/lake/lease.json") == b"{}"
    assert server.get(f"{bucket}/analysts/reports/index.html") == (box.root / "reports/index.html").read_bytes()
    assert not {"lake", "releases"} & {path.name for path in box.root.iterdir()}

    first = box.rows("from cases order by all")
    shutil.rmtree(box.root)
    other = machine("second")
    images = {"white": f"march/{images['white']}", "new": images["black"]}
    server.put(f"{bucket}/inbox/receipts/again.csv", receipts(images))
    assert [(batch["stored"], batch["duplicates"]) for batch in other.run()["batches"]] == [(1, 1)]
    assert other.rows("from cases where case_id != 'new' order by all") == first
    assert other.rows("select distinct release from cases") == [(release,)]

    server.files.delete_file(f"{bucket}/analysts/warehouse.duckdb")
    assert other.run()["status"] == "unchanged"
    assert len(server.keys(f"{bucket}/analysts/cases")) == 1
    for key in server.keys(f"{bucket}/analysts"):
        (path := tmp_path / "analyst" / key).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(server.get(f"{bucket}/analysts/{key}"))
    tables = other.tables()
    shutil.rmtree(other.root)
    other.root = tmp_path / "analyst"
    assert other.tables() == tables
    assert other.json("query", "select count(*) as cases from cases") == [{"cases": 5}]
    with duckdb.connect(other.root / "warehouse.duckdb", read_only=True) as db:
        assert db.execute("select case_files()[1]").fetchall()[0][0].startswith(f"s3://{bucket}/analysts/cases/")


@pytest.mark.slow
def test_an_unknown_bucket_refuses_only_the_file_or_input_that_names_it(server, bucket, machine, tmp_path):
    box = machine("project", 'inputs.roster.path = "s3://absent/roster"')
    box.adopt(0.9, "--model", export(tmp_path / "model.pt2"))
    server.put(f"{bucket}/inbox/receipts/a.csv", receipts({"a": "s3://absent/a.jpg"}))
    server.put(f"{bucket}/inbox/receipts/b.csv", receipts({"b": "white.jpg"}))
    server.put(f"{bucket}/inbox/receipts/white.jpg", jpeg(255))
    refused = box.run(exits=3)["refused"]
    assert [each["file"] for each in refused] == [f"s3://{bucket}/inbox/receipts/a.csv", "s3://absent/roster"]
    assert all("no such bucket" in each["message"] for each in refused)
    assert box.rows("select case_id, reason from cases") == [("b", "confident")]


@pytest.mark.slow
def test_a_listing_goes_on_past_a_thousand_objects_and_a_known_file_is_not_fetched_again(
    server, bucket, machine, monkeypatch
):
    names = [f"{number:04d}.csv" for number in range(1_010)]
    skipped = ["_temporary/0/a.csv", ".a.csv", "_SUCCESS"]
    at_once(lambda name: server.put(f"{bucket}/inbox/scores/{name}", name), names + skipped)
    project, now = Project(machine("project").root), time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + 10**10)
    files = find_files(project).files
    assert [str(file.path) for file in files] == [f"s3://{bucket}/inbox/scores/{name}" for name in names]
    assert len({file.digest for file in files}) == len(names)

    server.put(f"{bucket}/inbox/scores/1005.csv", "written over")
    fetched, download = [], S3Path.download
    monkeypatch.setattr(S3Path, "download", lambda path, copy: [fetched.append(path), download(path, copy)])
    assert [old for old, new in zip(files, find_files(project).files, strict=True) if old != new] == [files[1005]]
    assert fetched == [files[1005].path]
    assert files[1005].has_changed()
    assert not files[1004].has_changed()


def test_only_a_bucket_that_answers_can_lack_an_image(server, bucket, monkeypatch):
    server.put(f"{bucket}/a/white.jpg", jpeg(255))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.endpoint)
    assert load_image(f"s3://{bucket}/a/white.jpg", SMALL).min() == 255
    for address in (f"{bucket}/b.jpg", f"{bucket}/a//white.jpg", bucket, "no bucket/a.jpg", ""):
        with pytest.raises(BadImage, match="missing_image"):
            load_image(S3Path(f"s3://{address}", server.endpoint), SMALL)
    with pytest.raises(InaccessibleError, match="no such bucket"):
        load_image(S3Path("s3://absent/a.jpg", server.endpoint), SMALL)

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(CredentialsError, match="rejected the AWS credentials"):  # another region makes another client
        load_image(S3Path(f"s3://{bucket}/a/white.jpg", server.endpoint, "eu-west-1"), SMALL)


def test_a_row_that_names_an_unknown_bucket_stops_only_its_file(server, bucket, machine, tmp_path):
    box = machine("project")
    box.adopt(0.9, "--model", export(tmp_path / "model.pt2"))
    server.put(f"{bucket}/inbox/receipts/white.jpg", jpeg(255))
    server.put(f"{bucket}/inbox/receipts/a.csv", receipts({"mistyped": "s3://absent/white.jpg"}))
    server.put(f"{bucket}/inbox/receipts/b.csv", receipts({"white": "white.jpg"}))
    (refused,) = box.run(exits=3)["refused"]
    assert refused["file"] == f"s3://{bucket}/inbox/receipts/a.csv"
    assert "s3://absent/white.jpg cannot be used: the server has no such bucket" in refused["message"]
    assert box.rows("select case_id, reason from cases") == [("white", "confident")]


def test_labelled_images_on_s3_are_frozen_by_their_content(server, bucket, machine):
    box, images = machine("project"), {f"s3://{bucket}/{shade}.jpg": jpeg(shade) for shade in range(0, 200, 10)}
    rows = [{"case_id": url, "receipt_id": url, "device": "phone", "label": "readable", "image": url} for url in images]
    path = box.write("../labelled.csv", rows)
    assert "is missing" in box.command("split", path, exits=3).stderr
    for url, content in images.items():
        server.put(url.removeprefix("s3://"), content)
    box.command("split", path)
    frozen = read_frozen(Lake(Project(machine("other").root).lake)).to_pylist()
    assert {row["image"]: row["image_sha256"] for row in frozen} == {
        url: hashlib.sha256(content).hexdigest() for url, content in images.items()
    }


@pytest.mark.slow
def test_a_release_goes_from_labelled_images_to_dask_and_back_with_everything_on_s3(server, bucket, machine, tmp_path):
    """Each command is run from a new project folder, so it has only what the ones before have stored."""
    port, folders = free_port(), count()
    settings = f'policy.max_risk = 0.2\nscoring.scheduler = "tcp://127.0.0.1:{port}"\n[model]\nheight = 16\nwidth = 16'

    def anywhere():
        return machine(f"machine-{next(folders)}", f"{settings}\n{WEEKDAY_SHIFT}")

    rows = block(30, None) + block(6, None, wrong=6) + block(4, None, wrong=2, populations=["train"])
    for row in rows:
        row["image"] = f"s3://{bucket}/{row['case_id']}.jpg"
        server.put(row["image"][5:], jpeg(255 if row["label"] == "readable" else 140, row["case_id"]))
    (box := anywhere()).command("split", box.write("../labelled.csv", rows))
    assert anywhere().json("train", "--steps", 1)["cases"] == 4
    adopted = anywhere().adopt()
    built = build(anywhere(), "--model", export(tmp_path / "model.pt2", shape=(1, 16, 16)))
    assert built["test"]["coverage"] == pytest.approx(30 / 36)
    assert anywhere().json("release", "promote", built["release"])["replaced"] == adopted
    assert anywhere().json("explain", "--right", 2, "--patch", 8, "--draws", 2)["sample"]["right"] == 2

    images = {"white": rows[0]["image"], "pale": rows[-4]["image"], "gone": "gone.jpg"}
    server.put(f"{bucket}/inbox/receipts/day.csv", receipts(images))
    with dask_scheduler(port), dask_worker(f"tcp://127.0.0.1:{port}", tmp_path):
        (box := anywhere()).run()
    assert box.rows("select case_id, reason from cases order by 1") == [
        ("gone", "missing_image"),
        ("pale", "low_confidence"),
        ("white", "confident"),
    ]
    assert box.rows("select distinct release from cases") == [(built["release"],)]
    assert anywhere().json("release", "rollback")["release"] == adopted


@pytest.mark.slow
def test_analysts_see_a_new_release_and_a_failed_run_but_never_older_tables(server, bucket, machine, monkeypatch):
    def published(query):
        (path := box.root / "published.duckdb").write_bytes(server.get(f"{bucket}/analysts/warehouse.duckdb"))
        with duckdb.connect(path, read_only=True) as db:
            return db.execute(query).fetchall()

    box, other = machine("project"), machine("other")
    box.adopt(0.9)
    box.run()
    box.adopt(0.8)
    assert published("select threshold from releases order by 1") == [(0.8,), (0.9,)]

    other.write("roster/a.csv", "starts_at,ends_at,reviewers\n2026-03-02 09:00,2026-03-02 17:00,2\n")
    server.put(f"{bucket}/inbox/scores/a.csv", other.write("../a.csv", [case(0)]).read_bytes())
    other.run()
    assert "last sent" in box.command("release", "adopt", "--threshold", 0.7).stderr
    assert published("select sum(cases) from daily_coverage") == [(1,)]

    other.write("roster/b.csv", "starts_at,ends_at,reviewers\n2026-03-02 09:00,2026-03-02 17:00,3\n")
    other.run()  # which adds to a folder of the lake before it reads the earlier files there
    assert published("select max(capacity) from hourly_queue") == [(90,)]

    monkeypatch.setattr(night_flow, "new_files", lambda *_: (box.root / "absent").read_bytes())
    other.command("run", exits=1)
    assert b"The last run failed." in server.get(f"{bucket}/analysts/reports/index.html")


def test_an_input_file_alone_cannot_send_a_project_to_s3(box):
    with pytest.raises(Refused, match=r"under \[s3\]"):
        Project(box.root).image("s3://bucket/a.jpg")


@pytest.mark.parametrize(
    "setting",
    ['lake = "gs://a/b"', 'lake = "s3://"', 'publish = "gs://a/b"', 's3.endpoint = "http://key:hunter2@127.0.0.1"'],
)
def test_a_wrong_address_is_refused_with_its_line(box, setting):
    message = box.configure(setting).command("status", exits=2).stderr
    assert "line 2" in message
    assert "hunter2" not in message


def test_writers_on_several_machines_take_turns(machine, monkeypatch):
    monkeypatch.setattr(lease, "MAX_POLL_SECONDS", 0.2)

    def count_up(root):
        for _ in range(4):
            with (project := Project(root)).lock():
                lake = Lake(project.lake)
                lake.append("counter", {"count": len(lake.records("counter")) + 1})

    roots = [machine(name).root for name in "abc"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count_up, roots))
    assert Lake(Project(roots[0]).lake).records("counter") == [{"count": number} for number in range(1, 13)]


@pytest.mark.slow
def test_a_dead_machine_s_lease_expires_and_a_live_one_s_does_not(server, bucket, machine, monkeypatch, caplog):
    monkeypatch.setattr(lease, "EXPIRY_SECONDS", 4)
    monkeypatch.setattr(lease, "MAX_POLL_SECONDS", 0.5)
    monkeypatch.setattr(lease.log, "handlers", [caplog.handler])
    one, other = (Project(machine(name).root) for name in ("one", "other"))
    server.put(f"{bucket}/lake/lease.json", '{"host": "dead-machine", "folder": "its own"}')

    def write(project):
        with project.lock():
            Lake(project.lake).append("notes", {"by": project.root.name})

    with ThreadPoolExecutor(1) as pool, one.lock():
        assert "command on dead-machine is writing" in caplog.text
        waiting = pool.submit(write, other)
        time.sleep(6)
        Lake(one.lake).append("notes", {"by": "one"})
    waiting.result()
    assert Lake(one.lake).records("notes") == [{"by": "one"}, {"by": "other"}]


def test_a_writer_that_has_lost_its_turn_writes_nothing(server, bucket, machine):
    project = Project(machine("project").root)
    with project.lock():
        lake = Lake(project.lake)
        lake.append("notes", {})
        server.put(f"{bucket}/lake/ledgers/notes/00000002.json", "a stranger's")
        with pytest.raises(StorageError, match="written by another command"):
            lake.append("notes", {})
        server.put(f"{bucket}/lake/lease.json", "another holder")
        with pytest.raises(StorageError, match="lost its turn"):
            lake.append("others", {})
    assert server.keys(f"{bucket}/lake/ledgers") == ["notes/00000001.json", "notes/00000002.json"]
    assert server.get(f"{bucket}/lake/ledgers/notes/00000002.json") == b"a stranger's"
    assert server.get(f"{bucket}/lake/lease.json") == b"another holder"


@pytest.mark.parametrize("has_orphan", [False, True])
def test_a_writer_paused_past_its_lease_cannot_overwrite_a_committed_file(machine, monkeypatch, has_orphan):
    def write_rows(project, writer):
        table = pa.table({"writer": [writer]})
        Lake(project.lake).write("rows", "a", table.schema, [table])

    def upload_after_a_pause(*given, upload=S3Path.upload):
        monkeypatch.setattr(S3Path, "upload", upload)
        with monkeypatch.context() as patch:
            patch.setattr(lease, "EXPIRY_SECONDS", -10)
            patch.setattr(lease.Lease, "_renew_until", lambda *_: None)
            with other.lock():
                write_rows(other, "other")
                Lake(other.lake).append("notes", {"file": "a"})
        upload(*given)

    stale, other = (Project(machine(name).root) for name in ("stale", "other"))
    with stale.lock():
        Lake(stale.lake).key()
        if has_orphan:
            write_rows(stale, "a command that died")
        monkeypatch.setattr(S3Path, "upload", upload_after_a_pause)
        with pytest.raises(StorageError, match="written by another command"):
            write_rows(stale, "stale")
    (path,) = Lake(Project(machine("reader").root).lake).files("rows", ["a"])
    assert pq.read_table(path).to_pylist() == [{"writer": "other"}]


def test_a_record_whose_answer_was_lost_is_seen_by_the_next_try(machine, monkeypatch):
    def unanswered(*given, upload=S3Path.upload):
        upload(*given)
        raise StorageError("no answer")

    with (project := Project(machine("project").root)).lock():
        (lake := Lake(project.lake)).append("notes", {"try": 1})
        with monkeypatch.context() as patch:
            patch.setattr(S3Path, "upload", unanswered)
            with pytest.raises(StorageError):
                lake.append("notes", {"try": 2})
        assert lake.records("notes") == [{"try": 1}, {"try": 2}]


def test_a_local_lake_can_be_copied_to_s3_and_s3_alone_says_what_it_holds(server, bucket, night, tmp_path):
    box = night.copy(tmp_path / "project")
    for name, prefix in {"lake": "lake", "releases": "lake/releases"}.items():
        for path in (box.root / name).rglob("*.*"):
            server.put(f"{bucket}/{prefix}/{path.relative_to(box.root / name)}", path.read_bytes())
        shutil.rmtree(box.root / name)
    header = json.loads(server.get(f"{bucket}/lake/lake.json"))
    server.put(f"{bucket}/lake/lake.json", json.dumps(header | {"format_version": 1}))
    box.configure(f'lake = "s3://{bucket}/lake"\ns3.endpoint = "{server.endpoint}"', audit="rate = 0.3")
    box.run(*night.AS_OF)
    assert box.lasting() == night.after
    assert json.loads(server.get(f"{bucket}/lake/lake.json")) == header

    key = f"{bucket}/lake/outcomes/{server.keys(f'{bucket}/lake/outcomes')[0]}"
    server.put(key, server.get(key)[:-1])
    assert f"s3://{key} is damaged" in box.command("run", "--rebuild", exits=1).stderr
    server.files.delete_file(key)
    assert f"s3://{key} is missing" in box.command("run", "--rebuild", exits=1).stderr
