"""In the peers' environment: saves OSNet-AIN for OpenVINO, in float32 and in int8.

osnet.py FILES.json FOLDER

It takes bytes, as its published model does. Speed does not depend on weights, so they are random.
"""

import json
import sys
from pathlib import Path

# OpenVINO and NNCF report their use unless this package fails to import.
sys.modules["openvino_telemetry"] = None

import cv2  # noqa: E402
import nncf  # noqa: E402
import openvino  # noqa: E402
import torch  # noqa: E402
import torchreid  # noqa: E402

SIDE = 208


def main(files: list[str], folder: Path) -> None:
    network = torchreid.models.build_model("osnet_ain_x1_0", 1, pretrained=False).eval()
    torch.onnx.export(network, torch.zeros(1, 3, SIDE, SIDE), folder / "osnet.onnx", dynamo=False)
    steps = openvino.preprocess.PrePostProcessor(openvino.Core().read_model(folder / "osnet.onnx"))
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    model = steps.build()
    openvino.save_model(model, folder / "float.xml", compress_to_fp16=False)
    images = nncf.Dataset([cv2.resize(cv2.imread(file), (SIDE, SIDE))[None] for file in files[:16]])
    quantized = nncf.quantize(model, images, subset_size=16)
    openvino.save_model(quantized, folder / "int8.xml", compress_to_fp16=False)
    print("null")


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
