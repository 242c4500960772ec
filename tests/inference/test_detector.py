"""Each kind of ONNX export is stood in for by a graph with its shapes, scales and metadata."""

import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import keras_vreid as vreid

# In a 64 x 64 input, a frame of 128 x 64 is halved, and has 32 rows of padding.
FRAME = np.full((64, 128, 3), (255, 0, 0), np.uint8)
BOX, CELLS = [16, 8, 64, 40], 8 * 8 + 4 * 4 + 2 * 2


def export(file, output, red, **metadata):
    """Gives `output` only if the input's (channel, row) that `red` names has its value."""
    channel, row, value = red
    constants = {"at": np.int64([[0, channel, row, 0]]), "value": np.float32(value)}
    constants["rows"] = np.float32(output[None])
    nodes = [
        helper.make_node("GatherND", ["images", "at"], ["pixel"]),
        helper.make_node("Equal", ["pixel", "value"], ["is_red"]),
        helper.make_node("Cast", ["is_red"], ["factor"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["rows", "factor"], ["output"]),
    ]
    images = helper.make_tensor_value_info("images", TensorProto.FLOAT, [1, 3, 64, 64])
    result = helper.make_tensor_value_info("output", TensorProto.FLOAT, [1, *output.shape])
    weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "detector", [images], [result], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {name: str(fact) for name, fact in metadata.items()})
    onnx.save(model, file)
    return file


def yolox(file, is_decoded):
    rows = np.zeros((CELLS, 85))
    rows[:, 0] = 32 * is_decoded
    # The cell in row 1 and column 2, at a stride of 8.
    rows[10, :4] = (20, 12, 24, 16) if is_decoded else (0.5, 0.5, np.log(3), np.log(2))
    rows[10, [4, 5 + 7]] = 0.9
    return export(file, rows, (2, 0, 255))


def yolov5(file):
    rows = np.zeros((3 * CELLS, 85))
    rows[0, [0, 1, 2, 3, 4, 5 + 7]] = 20, 28, 24, 16, 0.9, 0.9
    return export(file, rows, (0, 47, 1))


def ultralytics(file):
    rows = np.zeros((CELLS, 4 + 3 + 32))
    rows[:3, :7] = [
        (20, 28, 24, 16, 0, 0.5, 0.81),
        (21, 28, 24, 16, 0, 0.7, 0),
        (50, 30, 9, 9, 1, 0, 0),
    ]
    return export(
        file, rows.T, (0, 47, 1), names={0: "person", 1: "van", 2: "truck"}, task="segment"
    )


def end_to_end(file):
    rows = np.zeros((300, 6))
    rows[0] = 8, 20, 32, 36, 0.81, 1
    return export(file, rows, (0, 47, 1), names={0: "person", 1: "truck"}, end2end=True)


@pytest.mark.parametrize(
    "write", [lambda f: yolox(f, False), lambda f: yolox(f, True), yolov5, ultralytics, end_to_end]
)
def test_each_export_gives_the_same_vehicle(tmp_path, write):
    found = pickle.loads(pickle.dumps(vreid.Detector(write(tmp_path / "model.onnx"))))(FRAME)
    np.testing.assert_allclose(found.boxes, [BOX], atol=1e-3)
    assert (found.scores.round(2).tolist(), found.classes.tolist()) == ([0.81], ["truck"])


def test_other_models_are_refused(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    unnamed = export(tmp_path / "own.onnx", np.zeros((CELLS, 7)), (0, 0, 0))
    pose = export(tmp_path / "pose.onnx", np.zeros((56, CELLS)), (0, 0, 0), task="pose")
    for model, message in (
        (tmp_path / "text.onnx", "is not a detector"),
        (pose, "its task is pose"),
        (unnamed, "--classes"),
        (tmp_path, "model.safetensors"),
    ):
        with pytest.raises(vreid.InputError, match=message):
            vreid.Detector(model)
    assert not len(vreid.Detector(unnamed, classes=["1=van"])(FRAME).boxes)
