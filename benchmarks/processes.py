"""What the benchmarks share: where things are, and the timing of a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
SHARED = Path(os.environ.get("REVIEWDESK_SHARED", HERE.parents[1] / "shared")).resolve()
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name != "PYTHONDONTWRITEBYTECODE" and not name.startswith(("REVIEWDESK_", "PREFECT_"))
} | {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1"}


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def python(*arguments: object, interpreter: Path | str = sys.executable) -> Cost:
    """Run a Python process to its end."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        command = [interpreter, *map(str, arguments)]
        process = subprocess.Popen(command, env=ENVIRONMENT, cwd=WORK, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    return Cost(seconds, usage.ru_maxrss / 2**20)
