"""`reviewdesk schedule`, and the deployments in prefect.yaml on its server, which is slow to start and so is shared."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from itertools import chain, pairwise
from pathlib import Path

import httpx
import psutil
import pytest
import stripes
from labelled_cases import labelled, sound
from models import export
from no_connections import NoConnections
from sandbox import Sandbox, case
from servers import dask_scheduler, dask_worker, eventually, free_port, running
from shaded_photos import assert_scored, write_night

import reviewdesk.flows  # noqa: F401  (turns Prefect's telemetry off, here and in the processes started here)

STEPS = [
    "find new files",
    "score, decide and store",
    "plan",
    "build tables",
    "check tables",
    "publish",
    "choose steps",
    "report",
]


class Server:
    def __init__(self, folder):
        self.folder, self.port, self.box = folder, free_port(), Sandbox(folder / "scheduled")
        self.api = f"http://127.0.0.1:{self.port}/api"
        nowhere = {"HTTPS_PROXY": f"http://127.0.0.1:{free_port()}", "NO_PROXY": "127.0.0.1"}
        self.env = os.environ | nowhere | {"PREFECT_HOME": str(folder / "prefect"), "PREFECT_API_URL": self.api}

    def post(self, path, **body):
        login = tuple(self.env["PREFECT_API_AUTH_STRING"].split(":"))
        with httpx.Client(base_url=self.api, auth=login, trust_env=False, timeout=60) as client:
            token = client.get("/csrf-token", params={"client": "tests"}).json()["token"]
            headers = {"Prefect-Csrf-Client": "tests", "Prefect-Csrf-Token": token}
            for _ in range(5):  # the server answers 503 while its SQLite file is locked, as its own client expects
                if (answer := client.post(path, json=body, headers=headers)).status_code != 503:
                    break
        return answer.raise_for_status().json() if answer.content else None

    def python(self, *words, exits=0, **env):
        command = [sys.executable, *map(str, words)]
        done = subprocess.run(command, env=self.env | env, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    def runs(self, box):
        return [run for run in self.post("/flow_runs/filter") if run["parameters"].get("project") == str(box.root)]

    def of(self, run, kind):
        if kind == "logs":
            return self.post("/logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})
        return self.post(f"/{kind}/filter", flow_runs={"id": {"any_": [run["id"]]}})

    def steps(self, run):
        return {task["name"] for task in self.of(run, "task_runs")}

    def edges(self, run):
        tasks = {task["id"]: task for task in self.of(run, "task_runs")}
        inputs = ((task, source) for task in tasks.values() for source in chain(*task["task_inputs"].values()))
        return {(tasks[source["id"]]["name"], task["name"]) for task, source in inputs}

    def summary(self, run):
        (artifact,) = self.of(run, "artifacts")
        return {row["figure"]: json.loads(row["value"]) for row in json.loads(artifact["data"])}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A schedule that ticks every 15 seconds, and is paused after its first run. It must stop cleanly,
    having called no other server."""
    server = Server(tmp_path_factory.mktemp("server"))
    server.box.configure('schedule = "*/15 * * * * *"\ntimezone = "Asia/Tokyo"').adopt()
    server.box.write("scores/a.csv", [case(1), case(2, confidence=0.5)])
    words = ("reviewdesk", "schedule", "--project", server.box.root, "--port", server.port)
    guard = NoConnections(server.folder, "*", server.env)  # a run also calls its runner, on a port of its choice
    env = guard.env | {"PREFECT_RUNNER_POLL_FREQUENCY": "2"}
    with running(*words, env=env, stdout=subprocess.PIPE, text=True) as process:
        assert f"http://127.0.0.1:{server.port}" in process.stdout.readline()
        server.env["PREFECT_API_AUTH_STRING"] = (server.box.root / ".reviewdesk/prefect/login").read_text()
        eventually(lambda: any(run["state_type"] != "SCHEDULED" for run in server.runs(server.box)))
        (server.deployment,) = server.post("/deployments/filter")
        server.post(f"/deployments/{server.deployment['id']}/pause_deployment")
        server.process = psutil.Process(process.pid)
        yield server

        family = server.process.children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0
        eventually(lambda: not any(child.is_running() and child.status() != "zombie" for child in family), 30)
    assert guard.attempts == set()


@pytest.mark.slow
def test_a_tick_of_the_schedule_fires_a_run_that_shows_its_steps_logs_and_summary(server):
    run, *_ = eventually(lambda: [run for run in server.runs(server.box) if run["state_type"] == "COMPLETED"])
    assert run["auto_scheduled"]
    assert server.deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    assert server.box.row("select cases, accepted from daily_coverage") == (2, 1)
    eventually(lambda: "notify" in server.steps(run))
    assert server.edges(run) >= set(pairwise([*STEPS, "notify"]))
    eventually(lambda: "Reading inbox/scores/a.csv" in [log["message"] for log in server.of(run, "logs")])
    assert server.summary(run)["status"] == "published"


@pytest.mark.slow
def test_the_server_listens_on_loopback_alone_and_refuses_other_users_and_other_sites_pages(server):
    listening = [found.laddr.ip for found in server.process.net_connections() if found.status == "LISTEN"]
    assert set(listening) == {"127.0.0.1"}
    assert httpx.get(f"{server.api}/csrf-token?client=other", trust_env=False).status_code == 401
    assert (server.box.root / ".reviewdesk/prefect").stat().st_mode & 0o777 == 0o700
    login = tuple(server.env["PREFECT_API_AUTH_STRING"].split(":"))
    with httpx.Client(trust_env=False, auth=login, headers={"Origin": "http://127.0.0.1:1"}) as page:
        assert page.post(f"{server.api}/flows/", json={"name": "other"}).status_code == 403
        assert "access-control-allow-origin" not in page.get(f"{server.api}/csrf-token?client=page").headers


@pytest.mark.slow
def test_a_second_schedule_and_a_port_in_use_are_explained(server, box):
    assert "is running for" in server.box.command("schedule", "--port", 0, exits=2).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in box.command("schedule", "--port", taken.getsockname()[1], exits=2).stderr


@pytest.mark.slow
def test_workers_run_the_three_deployments(box, server, tmp_path):
    from prefect.workers.process import ProcessWorker

    box.adopt()
    box.write("scores/a.csv", [case(1), case(2, confidence=0.5)])
    built, explained = labelled(Sandbox(tmp_path / "built"), sound()), Sandbox(tmp_path / "explained")
    stripes.freeze(explained, [stripes.page(explained.root, f"p{n}", 1) for n in range(6)])
    stripes.adopt(explained, stripes.ReadsSmear())
    protocol = {"patch": 8, "draws": 2, "baselines": ["paper", "white"]}
    parameters = {
        "nightly": {},
        "build": {"project": str(built.root), "empirical": True, "cases_per_day": 100},
        "explain": {"project": str(explained.root), "protocol": protocol},
    }

    # `prefect work-pool create` would have the server fetch a list of worker types from the internet.
    template = ProcessWorker.get_default_base_job_template()
    for pool in (pools := ("reviewdesk", "reviewdesk-gpu")):
        server.post("/work_pools/", name=pool, type="process", base_job_template=template)
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", server.folder)
    server.python("-m", "prefect", "--no-prompt", "deploy", "--all", REVIEWDESK_PROJECT=str(box.root))
    deployed = {found["name"]: found for found in server.post("/deployments/filter")}
    assert [deployed[name]["work_pool_name"] for name in parameters] == [pools[0], pools[1], pools[1]]
    assert [[tick["schedule"]["cron"] for tick in deployed[name]["schedules"]] for name in parameters] == [
        ["0 2 * * *"],
        [],
        [],
    ]
    for name, given in parameters.items():
        assert deployed[name]["global_concurrency_limit"] is None  # whose lease could lapse, and cancel the run
        server.post(
            f"/deployments/{deployed[name]['id']}/create_flow_run", parameters=given, state={"type": "SCHEDULED"}
        )
    for pool in pools:
        server.python("-m", "prefect", "worker", "start", "--pool", pool, "--run-once")

    assert box.row("select cases, accepted from daily_coverage") == (2, 1)
    (build,), (explain,) = server.runs(built), server.runs(explained)
    assert [(row["threshold"], row["certified"]) for row in built.json("release", "list")] == [(0.99, False)]
    assert server.summary(build)["status"] == "ready"
    eventually(lambda: server.steps(build) >= {"calibrate", "choose threshold", "test", "package and report"})
    assert server.summary(explain)["verdict"] == "supported"
    assert server.summary(explain)["protocol"]["baselines"] == ["paper", "white"]


@pytest.mark.slow
def test_the_command_line_is_tracked_with_a_task_for_each_part_that_dask_scores(box, server, tmp_path):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with dask_scheduler(port), dask_worker(address, tmp_path, env=server.env):
        box.configure(f'[scoring]\nscheduler = "{address}"').adopt(0.9, "--model", export(tmp_path / "model.pt2"))
        write_night(box, 40)
        assert json.loads(server.python("-m", "reviewdesk", "run", "--project", box.root, "--json").stdout)["run"] == 1
        assert_scored(box, 40)
        (run,) = server.runs(box)
        eventually(lambda: sum(name.startswith("score images") for name in server.steps(run)) == 3)


@pytest.mark.slow
def test_a_failed_run_shows_its_message_without_a_traceback_and_is_not_run_again(box, server):
    folder = box.root / "releases" / box.adopt()
    box.write("scores/a.csv", [case(1)])
    shutil.rmtree(folder)
    said = server.python("-m", "reviewdesk", "run", "--project", box.root, exits=1).stderr
    assert "the active release, is missing" in said
    assert "Traceback" not in said
    assert "not tracked" not in said
    assert [run["state_type"] for run in server.runs(box)] == ["FAILED"]
    assert box.json("status")["last_run"]["run"] == 1


# Runs the night, and does something just before its tables are planned.
INTERRUPTED = """
import os, signal, sys, httpx
from reviewdesk.cli import main
from reviewdesk.flows import nightly

def refuse(*_, **__):
    raise httpx.ConnectError("Connection refused")

def interrupted(*arguments, plan=nightly.plan_build):
    {}
    return plan(*arguments)

nightly.plan_build = interrupted
main(["run", "--json", "--project", sys.argv[1]])
"""


@pytest.mark.slow
def test_an_api_that_fails_during_the_night_costs_only_the_tracking(box, server):
    code = INTERRUPTED.format("httpx.Client.send = refuse")
    done = server.python("-c", code, box.root, PREFECT_CLIENT_MAX_RETRIES="0")
    assert [json.loads(done.stdout)[name] for name in ("run", "status")] == [1, "published"]
    assert "this run is not tracked" in done.stderr


@pytest.mark.slow
def test_a_run_that_prefect_cancels_is_recorded_reported_and_notified_as_cancelled(box, server, hook):
    code = INTERRUPTED.format("os.kill(os.getpid(), signal.SIGTERM)")  # which is how Prefect cancels
    server.python("-c", code, box.root, exits=-signal.SIGTERM, REVIEWDESK_ALERTS__NOTIFY=hook.url)
    assert hook.subjects() == ["run_failed opened"]
    page, record = (box.root / "reports/index.html").read_text(), box.json("status")["last_run"]
    assert all("The run was cancelled." in text for text in (hook.messages[0]["message"], record["message"], page))
