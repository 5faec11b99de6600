"""Scoring on a real Dask scheduler with two worker processes, on loopback."""

import logging
import os
import re
import signal
from contextlib import ExitStack
from pathlib import Path

import dask
import pytest
from distributed import Client
from distributed.system import MEMORY_LIMIT
from distributed.worker_memory import parse_memory_limit
from models import export
from sandbox import Sandbox, case
from servers import dask_scheduler, dask_worker, eventually, free_port
from shaded_photos import assert_scored, write_night

from reviewdesk.flows.runtime import dask_cluster


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return export(tmp_path_factory.mktemp("model") / "model.pt2")


@pytest.fixture(scope="module")
def servers():
    with ExitStack() as stack:
        stack.enter_context(dask_scheduler(port := free_port()))
        yield stack, stack.enter_context(Client(f"tcp://127.0.0.1:{port}", set_as_default=False, timeout=120))


@pytest.fixture
def client(servers, tmp_path_factory):
    """One worker says that it has a GPU. Tests share the workers, so only one that was killed is started."""
    stack, client = servers
    alive = {worker["name"] for worker in client.scheduler_info()["workers"].values()}
    for name, options in {"gpu": ("--resources", "GPU=1"), "plain": ()}.items():
        if name not in alive:
            folder = tmp_path_factory.mktemp("dask")
            stack.enter_context(dask_worker(client.scheduler.address, folder, "--name", name, *options))
    client.wait_for_workers(2, timeout=120)
    return client


def on_cluster(box, model, address, more=""):
    box.configure(f'[scoring]\nscheduler = "{address}"\n{more}').adopt(0.9, "--model", model)
    return box


def watch(client, blind=None, dying=None, fault="missing_image"):
    """Have each worker note the files that it reads. `blind` gets no photo, and `dying` is killed at its 20th."""

    def install(dask_worker):
        from reviewdesk.flows.runtime import dask_worker as worker
        from reviewdesk.scoring import decoders, images

        def open_image(path):
            if dask_worker.name == blind and path.suffix == ".png":
                raise images.BadImage(fault)
            return images.read_image(path)

        def read(path):
            dask_worker.read.append(Path(path).name)
            if dask_worker.name == dying and len(dask_worker.read) > 20:
                os.kill(os.getpid(), signal.SIGKILL)
            return open_image(path)

        dask_worker.read, decoders.content_of, worker.read_image = [], read, open_image

    client.run(install)
    return lambda: dict(client.run(lambda dask_worker: (dask_worker.name, dask_worker.read)).values())


@pytest.mark.slow
def test_two_workers_make_the_decisions_of_one_machine(box, model, client, tmp_path):
    read, local = watch(client), Sandbox(tmp_path / "local")
    local.adopt(0.9, "--model", model)
    for project in (on_cluster(box, model, client.scheduler.address), local):
        photos = write_night(project, 200)
        photos[7].unlink()
        photos[150].write_bytes(b"no image")
        project.run()

    decisions = "select case_id, logits, predicted_class, confidence, decision, reason from cases order by 1"
    assert box.rows(decisions) == local.rows(decisions)
    assert len(box.rows("select distinct reason from cases")) == 4
    for names in read().values():
        assert names.count("0.jpg") == 1  # of the fixed batch
        assert len(names) > 16
    assert sum(len(names) - 4 for names in read().values()) == 200
    assert not any(client.run(lambda dask_worker: list(Path(dask_worker.local_directory).glob("release-*"))).values())


@pytest.mark.slow
def test_a_worker_without_the_images_fails_the_run_and_gpu_work_goes_only_to_gpu_workers(box, model, client):
    write_night(on_cluster(box, model, client.scheduler.address), 100)
    for fault in ("missing_image", "unreadable_image"):  # no mount, and no permission
        watch(client, blind="plain", fault=fault)
        assert "Mount the images" in box.run(exits=1)["message"]

    read = watch(client, blind="plain")
    box.configure(f'[scoring]\nscheduler = "{client.scheduler.address}"\ngpu = true')
    assert "there is no GPU to score on" in box.run(exits=1)["message"]  # the resource is only the worker's word
    client.run(exec, "from reviewdesk.scoring import hardware; hardware.require_gpu = lambda: None", {})
    assert len(box.run()["scored_on"]) == 1
    assert_scored(box, 100)
    assert read()["gpu"]


def test_the_manuals_worker_gets_most_of_the_memory_of_a_host_with_16_cores():
    page = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
    threads, limit = re.search(r"^dask worker .*?--nthreads (\d+) --memory-limit (\S+)", page, re.M | re.S).groups()
    assert parse_memory_limit(limit, int(threads), 16, logger=logging.getLogger()) > 0.8 * MEMORY_LIMIT


def test_workers_that_are_paused_for_memory_count_as_absent(box, model, client, monkeypatch):
    def limit_memory(size, status):
        client.run(lambda dask_worker: setattr(dask_worker.memory_manager, "memory_limit", size))
        eventually(lambda: {worker["status"] for worker in client.scheduler_info()["workers"].values()} == {status})

    monkeypatch.setattr(dask_cluster, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(dask_cluster, "SECONDS_WITHOUT_WORKERS", 0.2)
    write_night(on_cluster(box, model, client.scheduler.address), 1)
    limit_memory(1, "paused")
    try:
        assert "only paused ones" in box.run(exits=1)["message"]
    finally:
        limit_memory(MEMORY_LIMIT, "running")


def test_a_killed_workers_share_is_done_again_and_a_cluster_without_workers_is_named(box, model, client, monkeypatch):
    read = watch(client, dying="gpu")
    write_night(on_cluster(box, model, client.scheduler.address), 200)
    box.run()
    assert list(read()) == ["plain"]
    assert_scored(box, 200)

    monkeypatch.setattr(dask_cluster, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(dask_cluster, "SECONDS_WITHOUT_WORKERS", 0.2)
    write_night(box.configure(f'[scoring]\nscheduler = "{client.scheduler.address}"\ngpu = true'), 201)
    assert "--resources GPU=1" in box.run(exits=1)["message"]


def test_a_scheduler_that_does_not_answer_is_named_only_when_there_are_images(box, model):
    on_cluster(box, model, address := f"tcp://127.0.0.1:{free_port()}").write("scores/a.csv", [case(1)])
    box.run()
    write_night(box, 1)
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        assert f"{address} cannot be reached" in box.run(exits=1)["message"]
