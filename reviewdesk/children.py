"""Call a function in a child process. The child exits when its pipe closes, so it never outlives its parent."""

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

CLOSED = (EOFError, OSError, pickle.UnpicklingError)  # the pipe closed before or during a message


class Child:
    """Starts `python -m module`, which must call `serve`, without waiting for it to be ready."""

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
                process_group=0,  # so that Ctrl-C reaches only the parent
            )
        self.stop = weakref.finalize(self, _stop, self._pipe, self.process)

    def call(self, *arguments: object) -> Any:
        """Return or raise what the function does. Raises `ChildProcessError` if the process dies during the call."""
        try:
            self._ready = self._ready or pickle.load(self._pipe)
            _send(self._pipe, arguments)
            answer = pickle.load(self._pipe)
        except BaseException as error:  # a partial message may be left in the pipe, so it cannot be reused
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
    """A send buffer that holds a whole image avoids a context switch for each chunk."""
    end.settimeout(None)
    with suppress(OSError):  # Linux caps the size, and macOS raises
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**21)
    return end.makefile("rwb")


def _send(pipe: BufferedRWPair, message: object) -> None:
    pickle.dump(message, pipe, protocol=5)  # protocol 5 does not copy bytes or arrays
    pipe.flush()


def _stop(pipe: BufferedRWPair, process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.wait()
    with suppress(OSError):  # raised when unsent data is flushed
        pipe.close()


def serve(function: Callable[..., object]) -> None:
    pipe = _as_pipe(socket.socket(fileno=sys.stdin.fileno()))
    answer: object = True  # the first message tells the parent that the child is ready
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
