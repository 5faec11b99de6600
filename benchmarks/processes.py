"""What the benchmarks share: where things are, and the timing of a whole process."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import venv
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"
SHARED = Path(os.environ.get("REVIEWDESK_SHARED", HERE.parents[1] / "shared")).resolve()
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if name != "PYTHONDONTWRITEBYTECODE" and not name.startswith(("REVIEWDESK_", "PREFECT_"))
} | {"DO_NOT_TRACK": "1", "EVIDENTLY_DISABLE_TELEMETRY": "1", "NML_DISABLE_USAGE_LOGGING": "1"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gigabytes: float


def python(*arguments: object, interpreter: Path | str = sys.executable) -> Cost:
    """Run a Python process to its end. Its cost includes all that it starts; pages that they share count once."""
    import psutil  # which the GPU benchmark does without

    sizes, done = [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.25):
            with suppress(psutil.Error):
                family = psutil.Process().children(recursive=True)
                sizes.append(sum(member.memory_full_info().pss for member in family))

    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        command = [interpreter, *map(str, arguments)]
        process = subprocess.Popen(command, env=ENVIRONMENT, cwd=WORK, stdout=output, stderr=output)
        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        done.set()
        if status:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, max(sizes) / 2**30)


def peer(name: str, *requirements: object) -> Path:
    """The interpreter of a virtual environment of a peer's own."""
    interpreter = WORK / name / "bin/python"
    if not (ready := WORK / name / ".ready").exists():
        venv.create(WORK / name, with_pip=True)
        python("-m", "pip", "install", *requirements, interpreter=interpreter)
        ready.touch()
    return interpreter
