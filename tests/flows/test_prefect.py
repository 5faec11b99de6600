"""The deployments in prefect.yaml, against a real server and process worker on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import stripes
from labels import labelled, sound
from sandbox import Sandbox, case

import reviewdesk.flows  # noqa: F401  (turns Prefect's telemetry off, here and in the processes started here)

STEPS = {"find new files", "score, decide and store", "plan", "build tables", "check tables", "publish"}
BUILD_STEPS = {"check inputs", "calibrate", "choose threshold", "test", "package and report"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(ask, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if answer := ask():
                return answer
        except httpx.TransportError:
            pass
        time.sleep(0.3)
    raise TimeoutError


@pytest.fixture
def server(tmp_path):
    """The environment in which commands reach a new server."""
    port = free_port()
    env = os.environ | {
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}",  # leads nowhere
        "NO_PROXY": "127.0.0.1",
    }
    command = [
        sys.executable,
        "-m",
        "prefect",
        "server",
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--no-ui",
    ]
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            eventually(lambda: httpx.get(env["PREFECT_API_URL"] + "/health", trust_env=False).is_success)
            yield env
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_a_worker_runs_the_deployed_flows_and_the_command_line_is_tracked_too(box, server, tmp_path):
    from prefect.workers.process import ProcessWorker

    def python(*words):
        env = server | {"REVIEWDESK_PROJECT": str(box.root)}
        done = subprocess.run(
            [sys.executable, "-m", *words], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=240
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def post(path, **body):
        return httpx.post(server["PREFECT_API_URL"] + path, json=body, trust_env=False, timeout=30).json()

    box.adopt()
    box.write("scores/a.csv", [case(1), case(2, confidence=0.5)])
    shutil.copy(Path(__file__).parents[2] / "prefect.yaml", tmp_path)
    # `prefect work-pool create` would have the server fetch a list of worker types from the internet.
    template = ProcessWorker.get_default_base_job_template()
    post("/work_pools/", name="reviewdesk", type="process", base_job_template=template)
    python("prefect", "--no-prompt", "deploy", "--all")
    (deployment,) = [found for found in post("/deployments/filter") if found["name"] == "nightly"]
    assert deployment["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
    assert deployment["global_concurrency_limit"]["limit"] == 1

    post(f"/deployments/{deployment['id']}/create_flow_run", state={"type": "SCHEDULED"})
    python("prefect", "worker", "start", "--pool", "reviewdesk", "--run-once")
    assert box.row("select cases, accepted from daily_coverage") == (2, 1)
    eventually(lambda: {task["name"].rpartition("-")[0] for task in post("/task_runs/filter")} >= STEPS, 30)
    assert "days_rebuilt" in post("/artifacts/filter")[0]["data"]

    assert json.loads(python("reviewdesk", "run", "--json"))["run"] == 2
    assert [run["state_type"] for run in post("/flow_runs/filter")].count("COMPLETED") == 2

    # The occlusion audit shares the server, which is slow to start.
    audited = Sandbox(tmp_path / "audited")
    stripes.freeze(audited, [stripes.page(audited.root, f"p{n}", 1) for n in range(6)])
    stripes.adopt(audited, stripes.ReadsSmear())
    (deployment,) = [found for found in post("/deployments/filter") if found["name"] == "explain"]
    assert not deployment["schedules"]
    parameters = {"project": str(audited.root), "protocol": {"patch": 8, "draws": 2, "baselines": ["paper", "white"]}}
    post(f"/deployments/{deployment['id']}/create_flow_run", state={"type": "SCHEDULED"}, parameters=parameters)
    python("prefect", "worker", "start", "--pool", "reviewdesk", "--run-once")
    (artifact,) = post("/artifacts/filter", artifacts={"key": {"any_": ["reviewdesk-explain"]}})
    figures = {row["figure"]: json.loads(row["value"]) for row in json.loads(artifact["data"])}
    assert (figures["verdict"], figures["protocol"]["baselines"]) == ("supported", ["paper", "white"])
    result = json.loads(python("reviewdesk", "explain", "--project", audited.root, "--patch", "8", "--json"))
    assert (result["explanation"], result["verdict"]) == (2, "supported")
    assert [run["state_type"] for run in post("/flow_runs/filter")].count("COMPLETED") == 4

    labelled(box, sound(device="unknown"))
    (deployment,) = [found for found in post("/deployments/filter") if found["name"] == "build"]
    post(
        f"/deployments/{deployment['id']}/create_flow_run", state={"type": "SCHEDULED"}, parameters={"empirical": True}
    )
    python("prefect", "worker", "start", "--pool", "reviewdesk", "--run-once")
    assert box.row("select threshold, certified from releases where action = 'build'") == (0.99, False)
    eventually(lambda: {task["name"].rpartition("-")[0] for task in post("/task_runs/filter")} >= BUILD_STEPS, 30)


def test_a_configured_api_that_does_not_answer_is_named(box):
    env = os.environ | {"PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api"}
    done = subprocess.run([sys.executable, "-m", "reviewdesk", "run"], env=env, cwd=box.root, capture_output=True)
    assert done.returncode == 1
    assert b"does not answer" in done.stderr
    assert b"Traceback" not in done.stderr
