"""Runs a SavedModel through TensorFlow's C loader, which is the one that TF Serving uses.

The loader runs in a process of its own, which imports only NumPy and has XLA off.
"""

import ctypes
import importlib.util
import os
import pickle
import subprocess
import sys
import threading
import time
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np

_TYPES = {1: np.float32, 4: np.uint8, 7: object}
_STRING_BYTES = 24


class LoaderError(Exception):
    """Holds TensorFlow's status code and message."""


class Loader:
    """`library` is a libtensorflow. The default is the one in TensorFlow's wheel."""

    def __init__(self, folder: Path, library: str | None = None) -> None:
        from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

        self.graph = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
        wheel = Path(importlib.util.find_spec("tensorflow").origin).parent
        command = [
            sys.executable,
            "-I",
            __file__,
            library or wheel / "libtensorflow_cc.so.2",
            folder,
        ]
        settings = os.environ | {
            "TF_XLA_FLAGS": "--tf_xla_auto_jit=-1",
            "TF_CPP_MIN_LOG_LEVEL": "2",
        }
        if library and (runtime := Path(library).with_name("libstdc++.so.6")).exists():
            # NumPy would otherwise bring in the system's, which may be too old for this build.
            settings["LD_PRELOAD"] = str(runtime)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process, self._lock = (
            subprocess.Popen(command, env=settings, **pipes),
            threading.Lock(),
        )
        self.modules = self._receive()

    def __enter__(self) -> "Loader":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, signature: str = "serving_default", **inputs: object) -> dict[str, np.ndarray]:
        """Afterwards, `seconds` is the time that the loader's process spent on the call."""
        spec = self.graph.signature_def[signature]
        feeds = {
            spec.inputs[name].name: np.array(value, dtype=_TYPES[spec.inputs[name].dtype])
            for name, value in inputs.items()
        }
        with self._lock:
            pickle.dump((feeds, [end.name for end in spec.outputs.values()]), self._process.stdin)
            self._process.stdin.flush()
            outputs, self.seconds = self._receive()
        return dict(zip(spec.outputs, outputs, strict=True))

    def _receive(self):
        failure, result = pickle.load(self._process.stdout)
        if failure:
            raise LoaderError(*failure)
        return result


class _End(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


class _Session:
    def __init__(self, library: str, folder: str) -> None:
        self._library = ctypes.CDLL(library, os.RTLD_GLOBAL)
        self._status, self._graph = self._call("NewStatus"), self._call("NewGraph")
        options, tags = self._call("NewSessionOptions"), (c_char_p * 1)(b"serve")
        where = os.fsencode(folder), tags, 1, self._graph, None, self._status
        self._session = self._call("LoadSessionFromSavedModel", options, None, *where)
        self._check()

    def _call(self, name: str, *arguments: object, returns: type | None = c_void_p):
        function = getattr(self._library, f"TF_{name}")
        function.restype = returns
        result = function(*arguments)
        return c_void_p(result) if returns is c_void_p else result

    def _check(self) -> None:
        if code := self._call("GetCode", self._status, returns=c_int):
            message = self._call("Message", self._status, returns=c_char_p)
            raise LoaderError(code, message.decode(errors="replace"))

    def _ends(self, names: list[str]):
        ends = [name.rsplit(":", 1) for name in names]
        found = [
            (self._call("GraphOperationByName", self._graph, n.encode()), int(i)) for n, i in ends
        ]
        return (_End * len(found))(*found)

    def _strings(self, tensor: c_void_p, count: int) -> list[c_void_p]:
        start = self._call("TensorData", tensor).value
        return [c_void_p(start + _STRING_BYTES * place) for place in range(count)]

    def _tensor(self, array: np.ndarray) -> c_void_p:
        kind = next(code for code, dtype in _TYPES.items() if array.dtype == dtype)
        size = array.size * _STRING_BYTES if array.dtype == object else array.nbytes
        shape = (c_int64 * array.ndim)(*array.shape)
        tensor = self._call("AllocateTensor", kind, shape, array.ndim, c_size_t(size))
        if array.dtype != object:
            ctypes.memmove(self._call("TensorData", tensor), array.ctypes.data, size)
            return tensor
        for string, value in zip(self._strings(tensor, array.size), array.flat, strict=True):
            self._call("StringInit", string, returns=None)
            self._call("StringCopy", string, value, c_size_t(len(value)), returns=None)
        return tensor

    def _array(self, tensor: c_void_p) -> np.ndarray:
        axes = range(self._call("NumDims", tensor, returns=c_int))
        shape = [self._call("Dim", tensor, axis, returns=c_int64) for axis in axes]
        array = np.empty(shape, _TYPES[self._call("TensorType", tensor, returns=c_int)])
        if array.dtype != object:
            ctypes.memmove(array.ctypes.data, self._call("TensorData", tensor), array.nbytes)
            return array
        for place, string in enumerate(self._strings(tensor, array.size)):
            size = self._call("StringGetSize", string, returns=c_size_t)
            array.flat[place] = ctypes.string_at(self._call("StringGetDataPointer", string), size)
        return array

    def run(self, feeds: dict[str, np.ndarray], fetches: list[str]) -> list[np.ndarray]:
        inputs = [self._tensor(array) for array in feeds.values()]
        outputs = (c_void_p * len(fetches))()
        given = self._ends(list(feeds)), (c_void_p * len(inputs))(*inputs), len(inputs)
        wanted = self._ends(fetches), ctypes.cast(byref(outputs), POINTER(c_void_p)), len(fetches)
        self._call("SessionRun", self._session, None, *given, *wanted, None, 0, None, self._status)
        self._check()
        arrays = [self._array(c_void_p(tensor)) for tensor in outputs]
        for tensor in (*inputs, *map(c_void_p, outputs)):
            self._call("DeleteTensor", tensor, returns=None)
        return arrays


def _serve(library: str, folder: str) -> None:
    def send(failure: tuple | None, result: object = None) -> None:
        pickle.dump((failure, result), sys.stdout.buffer)
        sys.stdout.buffer.flush()

    try:
        session = _Session(library, folder)
    except LoaderError as error:
        return send(error.args)
    send(None, sorted(sys.modules))
    while sys.stdin.buffer.peek(1):
        request, began = pickle.load(sys.stdin.buffer), time.perf_counter()
        try:
            send(None, (session.run(*request), time.perf_counter() - began))
        except LoaderError as error:
            send(error.args)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
