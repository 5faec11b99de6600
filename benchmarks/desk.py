"""Time the review page's server under 50 reviewers, and kill it to see whether an acknowledged answer is lost.

    python benchmarks/desk.py [--cases 100000] [--reviewers 50] [--seconds 30] [--kills 50] [--photos FOLDER]

The reviewers are simulated, over HTTP from this machine. Answer-to-next-case runs from sending an answer until both
its reply and the next case's photo have arrived; as on the page, that photo was requested one case earlier.
"""

import argparse
import asyncio
import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from processes import ENVIRONMENT, SHARED, WORK

import reviewdesk
from reviewdesk.desk.links import invite
from reviewdesk.project import Project, init
from reviewdesk.release.adopt import adopt

CLASSES = ["readable", "blurred", "cut_off"]
TARGET_MS = 100


def new_project(name, cases, photos, port):
    """Every case is referred, and none is drawn for a second review, so that none should be given out twice."""
    shutil.rmtree(root := WORK / name, ignore_errors=True)
    init(root)
    (root / "reviewdesk.toml").write_text(
        f'classes = {json.dumps(CLASSES)}\n[desk]\nsecond_review_rate = 0\nurl = "http://127.0.0.1:{port}"\n'
    )
    adopt(Project(root), 0.9)
    rng, now = random.Random(0), datetime.now(UTC)
    rows = [
        {
            "case_id": f"{rng.getrandbits(64):x}-{number}",
            "received_at": now - timedelta(days=10 * rng.random()),
            "urgent": rng.random() < 0.01,
            "predicted_class": "readable",
            "confidence": 0.5,
            "image": str(rng.choice(photos)) if photos else "",
        }
        for number in range(cases)
    ]
    pq.write_table(pa.Table.from_pylist(rows), root / "inbox/scores/cases.parquet")
    reviewdesk.run(root)
    return Project(root)


@contextmanager
def server(project, port):
    """It ends by SIGKILL."""
    command = [sys.executable, "-m", "reviewdesk", "desk", "serve", "--port", str(port), "--project", project.root]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "listening" in (line := process.stderr.readline()), line
            yield process
        finally:
            process.kill()


class Reviewer:
    """The page's requests over bare HTTP/1.1. A client library would cost more CPU than the server that is measured."""

    def __init__(self, project, port, name):
        self.name, self.port, self.secret = name, port, invite(project, name)[1].partition("#")[2]
        self.cookie = ""
        self.acknowledged = []  # (case id if known, label)
        self.waits = []

    async def request(self, connection, path, body=None):
        reader, writer = connection
        content, address = "" if body is None else json.dumps(body), f"127.0.0.1:{self.port}"
        writer.write(
            f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: {address}\r\nOrigin: http://{address}\r\n"
            f"Cookie: {self.cookie}\r\nContent-Length: {len(content)}\r\n\r\n{content}".encode()
        )
        status, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = dict(line.split(": ", 1) for line in lines)
        reply = await reader.readexactly(int(headers["content-length"]))
        assert " 200 " in status, (path, status, reply)
        self.cookie = headers.get("set-cookie", self.cookie).partition(";")[0]
        return json.loads(reply) if headers["content-type"] == "application/json" else {}

    async def work(self, seconds, pause):
        """Answer for so long, looking at each case for half to one and a half times `pause`."""
        actions, photos = [await asyncio.open_connection("127.0.0.1", self.port) for _ in range(2)]
        loading = None
        try:
            if not self.cookie:
                await self.request(actions, "/join", {"secret": self.secret})
            end = time.monotonic() + seconds
            await asyncio.sleep(random.uniform(0, pause))
            state = await self.request(actions, "/review/resume", {})
            photo = await self.request(photos, f"/photos/{state['current']['ticket']}")
            while time.monotonic() < end:
                loading = asyncio.create_task(self.request(photos, f"/photos/{state['next']['ticket']}"))
                await (asyncio.sleep(pause * random.uniform(0.5, 1.5)) if pause else loading)
                answer, start = (
                    {"ticket": state["current"]["ticket"], "label": random.choice(CLASSES)},
                    time.monotonic(),
                )
                state = await self.request(actions, "/review/answer", answer)
                self.acknowledged.append((photo.get("case_id"), answer["label"]))
                photo = await loading
                self.waits.append(time.monotonic() - start)
        finally:
            if loading:
                await asyncio.gather(loading, return_exceptions=True)
            for _, writer in (actions, photos):
                writer.close()


def stored(project):
    """Every review in the lake after a run, as (case id, reviewer, label)."""
    reviewdesk.run(project.root)
    with reviewdesk.connect(project.root) as db:
        query = "select case_id, review.reviewer, review.label from (select case_id, unnest(reviews) review from cases)"
        return db.execute(query).fetchall()


def given_twice(reviews):
    return sum(count > 1 for count in Counter(case_id for case_id, *_ in reviews).values())


def cpu_seconds(process):
    """Of the server and its decoders."""
    parent = psutil.Process(process.pid)
    return sum(sum(member.cpu_times()[:2]) for member in [parent, *parent.children()])


def latency(title, options, port, photos, pause):
    project = new_project("desk", options.cases, photos, port)
    reviewers = [Reviewer(project, port, f"reviewer-{number}") for number in range(options.reviewers)]

    async def shift():
        await asyncio.gather(*(reviewer.work(options.seconds, pause) for reviewer in reviewers))

    with server(project, port) as process:
        before = cpu_seconds(process)
        asyncio.run(shift())
        cpu, load = cpu_seconds(process) - before, os.getloadavg()[0]
    waits = 1000 * np.concatenate([reviewer.waits for reviewer in reviewers])
    reviews = stored(project)
    assert len(reviews) == len(waits)
    median, p95, p99 = np.percentile(waits, [50, 95, 99])
    target = "met" if p95 < TARGET_MS and not given_twice(reviews) else "MISSED"
    print(
        f"| {title} | {len(waits):,} | {median:.0f} | {p95:.0f} | {p99:.0f} | {given_twice(reviews)} | "
        f"{target} | {1000 * cpu / len(waits):.1f} | {load:.1f} |"
    )


def kills(options, port):
    """The cases have no photo, so each reviewer is told the ids, and knows exactly what was acknowledged."""
    project = new_project("desk", options.cases, [], port)
    reviewers = [Reviewer(project, port, f"reviewer-{number}") for number in range(options.reviewers)]

    async def until_killed(process):
        before = sum(len(reviewer.acknowledged) for reviewer in reviewers)
        working = asyncio.gather(*(reviewer.work(3600, 0) for reviewer in reviewers), return_exceptions=True)
        while sum(len(reviewer.acknowledged) for reviewer in reviewers) == before and not working.done():
            await asyncio.sleep(0.01)
        await asyncio.sleep(random.uniform(0, 0.7))
        process.kill()
        for ending in await working:
            assert isinstance(ending, asyncio.IncompleteReadError | ConnectionError), repr(ending)

    for kill in range(1, options.kills + 1):
        with server(project, port) as process:
            asyncio.run(until_killed(process))
        if kill % 10 == 5:
            reviewdesk.run(project.root)
    acknowledged = {(case_id, each.name, label) for each in reviewers for case_id, label in each.acknowledged}
    reviews = stored(project)
    print(
        f"{options.kills} kills: {len(acknowledged):,} answers acknowledged, {len(acknowledged - set(reviews))} lost, "
        f"{given_twice(reviews)} cases answered twice."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--reviewers", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--photos", type=Path, default=SHARED / "data/receipts/scans")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    if options.seconds:
        print("| Each reviewer | Answers | Median ms | 95% | 99% | Given twice | Target | CPU ms an answer | Load |")
        if photos := sorted(options.photos.resolve().glob("*.jpg")):
            latency("A photo every 3 seconds", options, port, photos, 3)
        latency("A case with no photo every second", options, port, [], 1)
        latency("No photo and no pause", options, port, [], 0)
    if options.kills:
        kills(options, port)


if __name__ == "__main__":
    main()
