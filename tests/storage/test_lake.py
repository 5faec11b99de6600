"""The lake's files, ledgers and index, with no warehouse."""

import random
import shutil
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from reviewdesk.database import create, scratch
from reviewdesk.errors import ReviewdeskError
from reviewdesk.files import temporary_folder
from reviewdesk.lake import Lake, index, store
from reviewdesk.lake.batches import Batch
from reviewdesk.lake.index import CaseIndex

IDS = pa.schema({"case_id": pa.string(), "sequence": pa.int32()})


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path / "lake")


def add_batch(lake, batches, ids, kind="scores"):
    sequence, now = len(batches) + 1, datetime.now(UTC).isoformat()
    batch = Batch(f"{sequence:016x}", sequence, kind, "file", now, len(ids), 0, 0, 0, [], [], 0, [])
    rows = pa.table([ids, [sequence] * len(ids)], schema=IDS)
    lake.write({"scores": "decisions"}.get(kind, kind), batch.batch, IDS, [rows])
    batches.append(batch)
    return batch


def holding(db, cases, ids):
    create(db, "wanted", pa.table({"case_id": pa.array(ids, pa.string())}))
    return cases.holding("wanted")


def test_every_changed_byte_and_every_cut_of_a_file_is_found_and_named(lake):
    lake.write("rows", "a", IDS, [pa.table([["1", "2"], [1, 1]], schema=IDS)])
    lake.append("notes", {"rows": 2})
    for path, read in [
        (lake.root / "rows/a.parquet", lambda: Lake(lake.root).files("rows", ["a"])),
        (lake.root / "ledgers/notes/00000001.json", lambda: Lake(lake.root).records("notes")),
    ]:
        whole = path.read_bytes()
        for place in range(len(whole)):
            for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
                path.write_bytes(content)
                with pytest.raises(ReviewdeskError, match=f"{path} is damaged. Restore"):
                    read()
        path.write_bytes(whole)
        assert read()


def test_a_good_file_under_another_name_is_not_taken_for_it(lake):
    lake.write("rows", "a", IDS, [])
    shutil.copy(lake.root / "rows/a.parquet", lake.root / "rows/b.parquet")
    with pytest.raises(ReviewdeskError, match=r"b\.parquet is damaged"):
        lake.files("rows", ["a", "b"])


def test_a_long_ledger_is_read_from_its_packs_and_is_the_same_without_them(lake):
    records = [{"number": number} for number in range(205)]
    for record in records:
        lake.append("notes", record)
    assert sorted(path.name for path in lake.root.glob("packs/notes/*")) == ["00000100.json", "00000200.json"]
    packed = lake.root / "ledgers/notes/00000150.json"
    whole = packed.read_bytes()
    packed.write_bytes(b"reading this would fail")
    assert Lake(lake.root).records("notes") == records
    packed.write_bytes(whole)

    (pack := lake.root / "packs/notes/00000100.json").write_bytes(b"{}")
    with pytest.raises(ReviewdeskError, match=f"{pack} is damaged. Delete it"):
        Lake(lake.root).records("notes")
    pack.unlink()
    assert Lake(lake.root).records("notes") == records
    lake.append("notes", {"number": 205})
    assert pack.exists()
    assert lake.latest("notes") == {"number": 205}


@pytest.mark.parametrize(("lost", "named"), [([2], 2), ([4, 5], 4)])
def test_a_lost_record_is_named(lake, monkeypatch, lost, named):
    monkeypatch.setattr(store, "PACK", 4)
    for number in range(5):
        lake.append("notes", {"number": number})
    for number in lost:
        (lake.root / f"ledgers/notes/0000000{number}.json").unlink()
    with pytest.raises(ReviewdeskError, match=f"notes/0000000{named}.json is missing"):
        lake.records("notes")


def test_a_lake_that_lost_its_key_does_not_draw_with_a_new_one(lake):
    lake.append("batches", {})
    (lake.root / "lake.json").unlink()
    with pytest.raises(ReviewdeskError, match=r"lake\.json is missing"):
        Lake(lake.root).key()


def test_the_index_agrees_with_plain_sets_through_merges_restarts_and_damage(lake, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "MAX_SEGMENT", 150)
    rng, folder, batches, truth = random.Random(0), tmp_path / "index", [], []
    with scratch(tmp_path) as db:
        cases = CaseIndex(db, lake, folder, batches)
        for _ in range(60):
            ids = [str(rng.randrange(600)) for _ in range(rng.choice([0, 1, 5, 30]))]
            assert holding(db, cases, ids) == [place for place, held in enumerate(truth, 1) if held & set(ids)]
            kind = rng.choice(["scores", "scores", "reviews", "outcomes", "roster"])
            truth.append(set() if kind == "roster" else set(ids))
            earlier = {path: path.read_bytes() for path in folder.glob("*")}
            cases.add(add_batch(lake, batches, ids, kind))
            match rng.randrange(8):
                case 0:  # as if killed between a merge and the removal of its parts
                    for path, content in earlier.items():
                        path.write_bytes(content)
                case 1:
                    path = rng.choice(sorted(folder.glob("*")))
                    path.write_bytes(path.read_bytes()[: rng.choice([0, 50, -8])])
                case 2:  # as if the lake was restored from an older backup
                    del batches[-2:], truth[-2:]
                    add_batch(lake, batches, ["other"])
                    truth.append({"other"})
                case _:
                    continue
            cases = CaseIndex(db, lake, folder, batches)
    assert len(batches) > 40
    assert len(list(folder.glob("*"))) < 10


def test_a_night_opens_no_old_file_but_names_one_that_was_changed_or_lost(lake, tmp_path, monkeypatch):
    batches = []
    first = add_batch(lake, batches, ["1"])
    add_batch(lake, batches, ["2"])
    path, opened, is_intact = lake.root / f"decisions/{first.batch}.parquet", [], store.is_intact
    monkeypatch.setattr(store, "is_intact", lambda path: opened.append(path) or is_intact(path))
    with scratch(tmp_path) as db:
        CaseIndex(db, lake, tmp_path / "index", batches)
        opened.clear()
        assert holding(db, CaseIndex(db, Lake(lake.root), tmp_path / "index", batches), ["1"]) == [1]
        assert path not in opened

        path.write_bytes(path.read_bytes()[:-1])
        with pytest.raises(ReviewdeskError, match=f"{path} is damaged"):
            CaseIndex(db, Lake(lake.root), tmp_path / "index", batches)
        path.unlink()
        with pytest.raises(ReviewdeskError, match=f"{path} is missing"):
            CaseIndex(db, Lake(lake.root), tmp_path / "index", batches)


def test_a_dead_process_s_temporary_folder_is_removed_and_a_live_one_s_is_not(tmp_path):
    (dead := tmp_path / "tmp-dead").mkdir()
    with temporary_folder(tmp_path) as live, temporary_folder(tmp_path), temporary_folder(live):
        assert live.exists()
        assert not dead.exists()
    assert list(tmp_path.glob("tmp-*")) == []
