"""A function in a Python process of its own. The child ends when its pipe closes, so it never outlives its parent."""

import os
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any

from reviewdesk.errors import ReviewdeskError


class Child:
    """Starts `module`, which must call `serve`, and does not wait for it."""

    def __init__(self, module: str) -> None:
        self._module, self._ready = module, False
        self._pipe, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
                process_group=0,  # Ctrl-C is for the parent
            )
        self.stop = weakref.finalize(self, _stop, self._pipe, self.process)

    def call(self, *arguments: object) -> Any:
        """What the function returns or raises. `ChildProcessError` if the process dies at it."""
        try:
            self._ready = self._ready or self._pipe.recv()
            self._pipe.send(arguments)
            answer = self._pipe.recv()
        except BaseException as error:  # whatever it is, half a message may be left in the pipe
            self.stop()
            if not isinstance(error, EOFError | OSError):
                raise
            ended = f"The process for {self._module} ended with status {self.process.returncode}"
            if self._ready:
                raise ChildProcessError(f"{ended}. Run again.") from None
            raise ReviewdeskError(f"{ended} as it started. Check that {sys.executable} can import it.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _stop(pipe: Connection, process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    pipe.close()


def serve(function: Callable[..., object]) -> None:
    pipe = Connection(sys.stdin.fileno())
    answer: object = True  # the first says "ready"
    try:
        while True:
            pipe.send(answer)
            arguments = pipe.recv()
            try:
                answer = function(*arguments)
            except Exception as error:
                answer = error
    except (EOFError, OSError):
        os._exit(0)
    except MemoryError:
        signal.raise_signal(signal.SIGKILL)
