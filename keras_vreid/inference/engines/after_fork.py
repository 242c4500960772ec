"""Runs a compiled model for a forked process.

A fork copies no threads, so OpenVINO in the child would wait for ever on its parent's. The child
starts a fresh process instead, and sends it the compiled model and then each batch.
"""

import contextlib
import ctypes
import os
import pickle
import signal
import subprocess
import sys
import threading
from typing import IO, Any

import numpy as np

from keras_vreid.inference.engine import Batch
from keras_vreid.inference.engines.compilation import Compilation

_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from {} import serve; serve()"


class FreshProcess:
    """Starts on first use, and ends when its input closes, which it does with this process."""

    def __init__(self, compilation: Compilation) -> None:
        self._compilation, self._lock = compilation, threading.Lock()
        self._process: Any = None

    def run(self, images: Batch) -> Batch:
        with self._lock:
            try:
                if self._process is None:
                    command = [sys.executable, "-c", _SERVE.format(__name__), *sys.path]
                    pipe = subprocess.PIPE
                    self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
                    _send(self._compilation.to_arrays(), self._process.stdin)
                _send(images, self._process.stdin)
                return pickle.load(self._process.stdout)
            except BaseException:
                # An interrupted exchange would give the next call this one's reply.
                if self._process is not None:
                    self._process.kill()
                    self._process = None
                raise


def never_free(inherited: object) -> None:
    """Freeing a compiled model, even at exit, would join the missing threads and abort."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def serve() -> None:
    from keras_vreid.inference.engines.openvino_engine import OpenVinoEngine

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Whatever a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    compilation = Compilation.from_arrays(pickle.load(sys.stdin.buffer))
    engine = OpenVinoEngine(compilation)
    with contextlib.suppress(EOFError):
        while True:
            _send(engine.run(pickle.load(sys.stdin.buffer)), replies)


def _send(value: Batch | dict[str, np.ndarray], stream: IO[bytes]) -> None:
    pickle.dump(value, stream, protocol=5)
    stream.flush()
