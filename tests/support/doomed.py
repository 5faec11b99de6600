"""Commands in real processes that are killed or starved. Each is forked from one that has done the slow imports."""

import ctypes
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from sandbox import Sandbox, case, outcome

PROCESSES = multiprocessing.get_context("forkserver")
CACHES = ("__pycache__", "hashes.json")  # whether these are written depends on the clock
SLOW = ("cli", "expectations.validator", "flows.nightly", "inbox.pipeline", "warehouse.building")
PROCESSES.set_forkserver_preload([f"reviewdesk.{name}" for name in SLOW])


class Night:
    """A project with one night published and the next in its inbox, and what analysts see before and after that."""

    AS_OF = ("--as-of", "2026-03-05")

    def __init__(self, folder):
        self.box = box = Sandbox(folder / "before").configure(audit="rate = 0.3")
        self.release = box.adopt()
        box.write("scores/a.csv", [case(number, confidence=0.5 + number / 40) for number in range(20)])
        box.write("outcomes/a.csv", [outcome(number, observed_at="2026-03-03") for number in (1, 25)])
        box.run("--as-of", "2026-03-04")
        later = [case(number, "2026-03-03 10:00", 0.5 + number / 80) for number in range(20, 40)]
        box.write("scores/b.csv", [*later, case(19, confidence=0.975, label="blurred"), case(3), case("bad", "never")])
        self.clean = self.copy(folder / "after")
        self.clean.run(*self.AS_OF)
        self.before, self.after = box.lasting(), self.clean.lasting()

    def copy(self, root):
        return self.box.copy(root)


def leftovers(root):
    published = int((root / "warehouse.duckdb").readlink().parent.name)
    drafts = [path for path in root.glob(".reviewdesk/[cv]*/[0-9]*") if int(path.name) > published]
    return [*root.rglob(".*.tmp"), *root.rglob("tmp-*"), *drafts]


def survivors(session):
    """The processes of a session that outlive its leader, given time to notice."""
    deadline = time.monotonic() + 60
    while True:
        found = []
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, _, theirs = path.read_text().rpartition(")")[2].split()[:4]
                if int(theirs) == session and state != "Z":
                    found.append(int(path.parent.name))
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.1)


class Command:
    """`reviewdesk WORDS`, in a session of its own. `fate` is called in the process, before the command."""

    def __init__(self, root, *words, fate=None):
        self._output = tempfile.NamedTemporaryFile("r")  # noqa: SIM115 - it lasts as long as this object
        arguments = [*map(str, words), "--project", str(root)]
        self.process = PROCESSES.Process(target=_main, args=(arguments, self._output.name, fate))
        self.process.start()

    @property
    def output(self):
        return Path(self._output.name).read_text()

    def wait(self):
        """The exit status, or minus the signal that ended it."""
        self.process.join(300)
        status = self.process.exitcode
        self.process.kill()
        assert status is not None, self.output
        return status


def _main(arguments, output, fate):
    from reviewdesk.cli import main
    from reviewdesk.expectations import runner, validator
    from reviewdesk.flows.runtime import tasks

    runner.start, runner.validate = lambda: None, validator.validate  # a process for each fork would take seconds
    tasks.RETRY_SECONDS = ()
    os.setsid()
    for descriptor in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), descriptor)
    if fate:
        fate()
    main(arguments)


def at_commit(number, ending="", before=True, sent=signal.SIGKILL):
    """A fate: a signal just before or after the nth renaming, of those to a name with this ending.

    Renaming is how every file is committed, and how the warehouse's link is swapped.
    """
    seen = 0

    def watched(rename):
        def call(source, target, **options):
            nonlocal seen
            counts = str(target).endswith(ending) and not any(cache in str(target) for cache in CACHES)
            seen += counts
            if counts and seen == number and before:
                print(f"stopped before {target}", file=sys.stderr, flush=True)
                os.kill(os.getpid(), sent)
            rename(source, target, **options)
            if counts and seen == number and not before:
                os.kill(os.getpid(), sent)

        return call

    os.rename, os.replace = watched(os.rename), watched(os.replace)


def before_a_new_commit(log):
    """A fate: kill -9 before the first file that no earlier command got as far as. `log` lists those."""
    seen, rename = log.read_text().splitlines(), os.replace

    def watched(source, target, **options):
        if str(target) not in seen and "__pycache__" not in str(target):
            log.write_text("\n".join([*seen, str(target)]))
            os.kill(os.getpid(), signal.SIGKILL)
        rename(source, target, **options)

    os.replace = watched


def disk_full_at(size):
    """A fate: no file can grow past this many bytes."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def unprivileged():
    """A fate: permissions hold, even for root, which gives up its capabilities."""
    header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
    assert ctypes.CDLL(None).capset(header, none) == 0
