"""Processes, and their children, that can connect to nothing but the test's own servers on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

# The product must turn telemetry off itself, and a proxy would hide where a connection is meant to go.
NOT_INHERITED = ("DO_NOT_TRACK", "_ANALYTICS_ENABLED", "_TELEMETRY", "_PROXY")


class NoConnections:
    def __init__(self, folder, allowed_port=0, env=os.environ):
        if not shutil.which("cc"):
            pytest.skip("there is no C compiler on PATH")
        library, self.log = folder / "no_connections.so", folder / "attempts"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c"), "-ldl"], check=True)
        self.log.touch()
        self.env = {name: value for name, value in env.items() if not name.upper().endswith(NOT_INHERITED)}
        self.env |= {"LD_PRELOAD": str(library), "ATTEMPTS": str(self.log), "ALLOWED_PORT": str(allowed_port)}

    @property
    def attempts(self):
        return set(self.log.read_text().split())
