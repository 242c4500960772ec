"""Exports for TF Serving, ONNX, OpenVINO and LiteRT. These need the TensorFlow backend."""
