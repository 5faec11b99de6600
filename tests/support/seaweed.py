"""A real S3 server on loopback: SeaweedFS, with telemetry off and one user, whose keys conftest.py sets."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest
from pyarrow.fs import AwsStandardS3RetryStrategy, FileSelector, S3FileSystem

PARTS = ("master", "volume", "filer", "s3")


class Seaweed:
    def __init__(self, folder):
        if not shutil.which("weed"):
            pytest.skip("SeaweedFS is not installed: .ci/run shows how")
        self.folder, self.process, self._buckets = folder, None, count(1)
        with ExitStack() as held:
            sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2 * len(PARTS))]
            names = [f"{part}.{port}" for part in PARTS for port in ("port", "port.grpc")]
            self.ports = {name: held.getsockname()[1] for name, held in zip(names, sockets, strict=True)}
        self.endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.files = S3FileSystem(
            endpoint_override=self.endpoint,
            region="us-east-1",
            allow_bucket_creation=True,
            allow_delayed_open=True,
            request_timeout=60,  # a new server holds back the first write to a bucket for 15 seconds
            retry_strategy=AwsStandardS3RetryStrategy(max_attempts=1),
        )
        keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
        user = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))

    def start(self):
        options = self.ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 1000,
            "volume.minFreeSpace": 0,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        with (self.folder / "log").open("a") as log:
            command = ["weed", "-logtostderr", "server", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 90
        while True:
            try:
                self.files.create_dir("ready")
                self.put("ready/probe", bytes(10_000))
                return
            except OSError:
                assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
                assert time.monotonic() < deadline
                time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()
        for part in PARTS:
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)

    def bucket(self):
        self.files.create_dir(name := f"bucket-{next(self._buckets)}")
        return name

    def put(self, key, content):
        with self.files.open_output_stream(key, compression=None) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def get(self, key):
        with self.files.open_input_file(key) as file:
            return file.read()

    def keys(self, prefix):
        found = self.files.get_file_info(FileSelector(prefix, allow_not_found=True, recursive=True))
        return sorted(info.path.removeprefix(f"{prefix}/") for info in found if info.is_file)
