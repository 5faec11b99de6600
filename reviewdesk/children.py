"""A function in a Python process of its own. The child ends when its pipe closes, so it never outlives its parent."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from io import BufferedRWPair
from typing import Any

from reviewdesk.errors import ReviewdeskError

CLOSED = (EOFError, OSError, pickle.UnpicklingError)  # before a message, or in the middle of one


class Child:
    """Starts `module`, which must call `serve`, and does not wait for it."""

    def __init__(self, module: str) -> None:
        self._module, self._ready = module, False
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._pipe = _as_pipe(ours)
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
            self._ready = self._ready or pickle.load(self._pipe)
            _send(self._pipe, arguments)
            answer = pickle.load(self._pipe)
        except BaseException as error:  # whatever it is, half a message may be left in the pipe
            self.stop()
            if not isinstance(error, CLOSED):
                raise
            ended = f"The process for {self._module} ended with status {self.process.returncode}"
            if self._ready:
                raise ChildProcessError(f"{ended}. Run again.") from None
            raise ReviewdeskError(f"{ended} as it started. Check that {sys.executable} can import it.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _as_pipe(end: socket.socket) -> BufferedRWPair:
    """Room for a whole image saves a switch between the processes for every piece of it."""
    end.settimeout(None)
    with suppress(OSError):  # Linux gives what it can, and macOS refuses
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**21)
    return end.makefile("rwb")


def _send(pipe: BufferedRWPair, message: object) -> None:
    pickle.dump(message, pipe, protocol=5)  # which copies neither bytes nor arrays
    pipe.flush()


def _stop(pipe: BufferedRWPair, process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    with suppress(OSError):  # from what is left to send
        pipe.close()


def serve(function: Callable[..., object]) -> None:
    pipe = _as_pipe(socket.socket(fileno=sys.stdin.fileno()))
    answer: object = True  # the first says "ready"
    try:
        while True:
            _send(pipe, answer)
            arguments = pickle.load(pipe)
            try:
                answer = function(*arguments)
            except Exception as error:
                answer = error
    except CLOSED:
        os._exit(0)
    except MemoryError:
        signal.raise_signal(signal.SIGKILL)
