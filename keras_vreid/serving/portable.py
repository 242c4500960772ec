"""Writes ONNX and OpenVINO models, from resized images to the finished output."""

from pathlib import Path
from typing import Any

from keras_vreid.internals import converter_without_telemetry
from keras_vreid.serving.network import Network

_ONNX_OPSET = 17


def write_onnx(network: Network, folder: Path) -> None:
    import onnx
    import tf2onnx

    def convert(function: Any) -> Any:
        model, _ = tf2onnx.convert.from_function(function, function.input_signature, _ONNX_OPSET)
        # The converter only logs an operation that it does not know, and leaves it in.
        onnx.checker.check_model(model)
        return model

    model = network.converted("ONNX", convert)
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.helper.set_model_props(model, {"fingerprint": network.card.fingerprint})
    onnx.save(model, folder / "model.onnx")
    network.card.write(folder)


def write_openvino(network: Network, folder: Path) -> None:
    with converter_without_telemetry() as openvino:

        def convert(function: Any) -> Any:
            traced = function.get_concrete_function()
            # Unless the output is named, each custom gradient leaves a stray one.
            return openvino.convert_model(traced, output=traced.outputs[0].name)

        model = network.converted("OpenVINO", convert)
        model.input().get_tensor().set_names({"images"})
        model.output().get_tensor().set_names({network.output})
        model.set_rt_info(network.card.fingerprint, "fingerprint")
        openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)
    network.card.write(folder)
