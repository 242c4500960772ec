"""Exports for TF Serving, ONNX and OpenVINO. These need Keras on the TensorFlow backend."""
