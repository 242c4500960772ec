"""Reads the tensors of a file from `torch.save`, without PyTorch and without running its code."""

import pickle
import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from keras_vreid.errors import InputError

MAX_CHECKPOINT_BYTES = 4 * 1024**3

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {"Float": "<f4", "Double": "<f8", "Half": "<f2", "Long": "<i8", "Int": "<i4"}
_STORAGES |= {"Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "?"}


class _Inert(dict[Any, Any]):
    """Stands in for every class and function that a file names. Calling it does nothing."""

    def __init__(self, *_: Any, **__: Any) -> None:
        super().__init__()

    def __setstate__(self, _: Any) -> None:
        pass


class _Tensor:
    def __init__(self, storage: Any, offset: int, shape: Any, strides: Any, *_: Any) -> None:
        self.layout = storage, offset, shape, strides

    def array(self, storages: dict[str, bytes]) -> NDArray[Any]:
        (kind, key), offset, shape, strides = self.layout
        size = np.dtype(kind).itemsize
        # This constructor refuses a view that reaches outside its buffer.
        return np.ndarray(shape, kind, storages[key], offset * size, [s * size for s in strides])


class _Reader(pickle.Unpickler):
    def __init__(self, stream: IO[bytes]) -> None:
        super().__init__(stream, encoding="latin1")
        self.kinds: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.removesuffix("Storage") in _STORAGES:
            return _STORAGES[name.removesuffix("Storage")]
        # A new function or class each time, since a pickle can set attributes on what it is given.
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *layout: _Tensor(*layout)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        return type("Inert", (_Inert,), {})

    def persistent_load(self, saved: Any) -> tuple[str, str]:
        _, kind, key, *_ = saved
        if kind not in _STORAGES.values():
            raise ValueError("it holds tensors of an unknown type")
        self.kinds[key] = kind
        return kind, key


def read_state_dict(file: Path) -> dict[str, NDArray[Any]]:
    """Returns the tensors by name: the file's own, or those under "model" or "state_dict"."""
    if not file.is_file():
        raise InputError(f"{file} does not exist.")
    try:
        _require_size(file.stat().st_size)
        with file.open("rb") as stream:
            is_zip = stream.read(2) == b"PK"
            stream.seek(0)
            saved, storages = (_read_zip if is_zip else _read_legacy)(stream)
        state = saved.get("model", saved.get("state_dict", saved))
        if not state or not all(isinstance(value, _Tensor) for value in state.values()):
            raise ValueError("it holds something other than tensors by name")
        return {str(name): tensor.array(storages) for name, tensor in state.items()}
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{file} is not a whole PyTorch checkpoint: {error}") from error


def _require_size(size: int) -> None:
    if size > MAX_CHECKPOINT_BYTES:
        raise ValueError("it is over 4 GiB, the limit for a checkpoint")


def _read_zip(stream: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    with zipfile.ZipFile(stream) as archive:
        _require_size(sum(entry.file_size for entry in archive.infolist()))
        root = archive.namelist()[0].split("/")[0]
        with archive.open(f"{root}/data.pkl") as pickled:
            reader = _Reader(pickled)
            saved = reader.load()
        return saved, {key: archive.read(f"{root}/data/{key}") for key in reader.kinds}


def _read_legacy(stream: IO[bytes]) -> tuple[Any, dict[str, bytes]]:
    """Before PyTorch 1.6, five pickles came first, and then each storage after its length."""
    magic, _, _ = (_Reader(stream).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("it does not start as one does")
    reader = _Reader(stream)
    saved, storages = reader.load(), {}
    for key in _Reader(stream).load():
        (count,) = struct.unpack("<Q", stream.read(8))
        _require_size(size := count * np.dtype(reader.kinds[key]).itemsize)
        storages[key] = stream.read(size)
    return saved, storages
