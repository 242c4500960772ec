"""`vreid export`: from a model to what TF Serving, ONNX Runtime, OpenVINO or LiteRT loads."""

import logging
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import keras

from keras_vreid.atomic import atomic_file, atomic_folder
from keras_vreid.errors import InputError, require_choice
from keras_vreid.serving import versions
from keras_vreid.serving.litert import Precision, write_litert
from keras_vreid.serving.network import Network
from keras_vreid.serving.portable import write_onnx, write_openvino
from keras_vreid.serving.saved_model import write_saved_model
from keras_vreid.zoo.catalog import list_presets
from keras_vreid.zoo.presets import ModelName, read_card

Format = Literal["saved_model", "onnx", "openvino", "litert"]

logger = logging.getLogger(__name__)


def export(
    model: ModelName | keras.Model,
    out: str | os.PathLike[str],
    format: Format = "saved_model",
    *,
    precision: Precision | None = None,
    allow_new_model: bool = False,
) -> Path:
    """Exports an embedding model or a segmenter, to run without this package.

    Args:
        model: Anything that `from_preset` loads, or a Keras model.
        out: A SavedModel goes to `out/<next version>/`. The other formats need a new folder.
        format: "saved_model" takes image files. "onnx", "openvino" and "litert" take arrays.
        precision: For "litert": "float16", which is the default, "int8" or "float32". The other
            formats are in float32.
        allow_new_model: Lets a model with another fingerprint follow the newest version.

    Returns:
        The folder that was written.

    Raises:
        InputError: The format cannot hold one of the layers, which the message names.

    Example:
        ```py
        vreid.export("fast", "edge", "litert", precision="int8")
        ```
    """
    require_choice("format", format, get_args(Format))
    if precision is not None:
        require_choice("precision", precision, get_args(Precision))
        if format != "litert" and precision != "float32":
            raise InputError(f"Only litert is exported in {precision}. {format} is in float32.")
    if format == "saved_model":
        network = Network(model)
        write = partial(write_saved_model, network)
        return versions.add_version(Path(out), network.card.fingerprint, write, allow_new_model)
    writers: dict[str, Callable[[Network, Path], None]] = {
        "onnx": write_onnx,
        "openvino": write_openvino,
        "litert": partial(write_litert, precision=precision or "float16"),
    }
    with atomic_folder(out) as staging:
        writers[format](Network(model), staging)
    return Path(out)


def export_zoo(
    out: str | os.PathLike[str] = "saved_models/serving", *, allow_new_model: bool = False
) -> dict[str, Path]:
    """Exports every preset that is not there yet, for one TF Serving to serve them all.

    It also writes the server's `models.config` and `batching.config`, unless they exist.

    Args:
        out: The folder that gets a subfolder for each preset.
        allow_new_model: Lets an alias that has moved to other weights get a new version.

    Returns:
        The folder of each preset's newest version, by name.
    """
    exported: dict[str, Path] = {}
    of_fingerprint: dict[str, Path] = {}
    for name in list_presets():
        base, fingerprint = Path(out) / name, read_card(name).fingerprint
        version = versions.newest_version(base)
        if version is None or versions.fingerprint_of(version) != fingerprint:
            logger.info(f"Exporting {name}.")
            if twin := of_fingerprint.get(fingerprint):
                copy = partial(shutil.copytree, twin, dirs_exist_ok=True)
                version = versions.add_version(base, fingerprint, copy, allow_new_model)
            else:
                version = export(name, base, allow_new_model=allow_new_model)
        exported[name] = of_fingerprint[fingerprint] = version
    configs = {"models": versions.models_config(exported), "batching": versions.BATCHING_CONFIG}
    for stem, text in configs.items():
        if not (file := Path(out) / f"{stem}.config").exists():
            with atomic_file(file) as staging:
                staging.write_bytes(text.encode())
        elif file.read_bytes() != text.encode():
            logger.warning(f"{file} differs from ours, and is kept. Delete it to get ours.")
    return exported
