"""Writes ONNX and OpenVINO models, from resized images to the finished output."""

from pathlib import Path

from keras_vreid.errors import InputError
from keras_vreid.internals import converter_without_telemetry
from keras_vreid.serving.network import Network

_ONNX_OPSET = 17


def write_onnx(network: Network, folder: Path) -> None:
    import onnx
    import tf2onnx

    function = network.on_arrays()
    model, _ = tf2onnx.convert.from_function(function, function.input_signature, _ONNX_OPSET)
    for end in (*model.graph.input, *model.graph.output):
        end.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.helper.set_model_props(model, {"fingerprint": network.card.fingerprint})
    try:
        # The converter only logs an operation that it does not know, and leaves it in.
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        raise InputError(f"ONNX cannot hold this model: {str(error).splitlines()[0]}") from error
    onnx.save(model, folder / "model.onnx")
    network.card.write(folder)


def write_openvino(network: Network, folder: Path) -> None:
    traced = network.on_arrays().get_concrete_function()
    with converter_without_telemetry() as openvino:
        try:
            # Unless the output is named, each custom gradient leaves a stray one.
            model = openvino.convert_model(traced, output=traced.outputs[0].name)
        except Exception as error:  # The converter has no common base class for its failures.
            raise InputError(f"OpenVINO cannot convert this model: {error}") from error
        model.input().get_tensor().set_names({"images"})
        model.output().get_tensor().set_names({network.output})
        model.set_rt_info(network.card.fingerprint, "fingerprint")
        openvino.save_model(model, folder / "model.xml", compress_to_fp16=False)
    network.card.write(folder)
