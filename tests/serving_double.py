"""Stands in for TF Serving: its REST and gRPC formats, over TensorFlow's C loader."""

import base64
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from keras_vreid.serving.versions import BATCHING_CONFIG
from scripts.c_loader import Loader, LoaderError

PATH = re.compile(r"/v1/models/([^/:]+)(?:/versions/(\d+)|/labels/(\w+))?(:predict|/metadata)?")
CODES = {code.value[0]: code for code in grpc.StatusCode}
INVALID, NOT_FOUND, UNAVAILABLE = 3, 5, 14
MAX_BATCH_SIZE = int(re.search(r"max_batch_size \{ value: (\d+)", BATCHING_CONFIG)[1])
HTTP_STATUS = {INVALID: 400, NOT_FOUND: 404, UNAVAILABLE: 503}


class ServingDouble(prediction_service_pb2_grpc.PredictionServiceServicer):
    """`models` maps a name to its loaders by version. Each item of `faults` spoils one call.

    It limits a request's size as a server does that batches by our configuration.
    """

    def __init__(self):
        self.models, self.labels, self.faults, self.requests = {}, {}, [], []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        self._grpc = grpc.server(
            ThreadPoolExecutor(4), options=[("grpc.max_receive_message_length", -1)]
        )
        prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, self._grpc)
        port = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        self.prefixes = {
            "rest": f"http://127.0.0.1:{self._http.server_port}/v1/models",
            "grpc": f"grpc://127.0.0.1:{port}",
        }

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(0).wait()

    def resolve(self, name, version, label):
        versions = self.models.get(name, {})
        version = self.labels.get(label, -1) if label else version
        if version is None and versions:
            return max(versions)
        if version not in versions:
            wanted = f"Latest({name})" if version is None else f"Specific({name}, {version})"
            raise LoaderError(NOT_FOUND, f"Servable not found for request: {wanted}")
        return version

    def run(self, name, version, signature, inputs):
        self.requests.append((version, size := len(next(iter(inputs.values())))))
        if size > MAX_BATCH_SIZE:
            raise LoaderError(INVALID, f"{size} images are over the limit of {MAX_BATCH_SIZE}")
        fault = self.faults.pop() if self.faults else None
        if fault == "busy":
            raise LoaderError(UNAVAILABLE, "The batch scheduling queue is full")
        if fault == "batched with a bad image":
            inputs = {name: [*files, b"not an image"] for name, files in inputs.items()}
        time.sleep(2 if fault == "slow" else 0)
        loader: Loader = self.models[name][version]
        return loader.run(signature or "serving_default", **inputs)

    def Predict(self, request, context):
        spec, response = request.model_spec, predict_pb2.PredictResponse()
        inputs = {name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()}
        try:
            asked = spec.version.value if spec.HasField("version") else None
            version = self.resolve(spec.name, asked, spec.version_label)
            outputs = self.run(spec.name, version, spec.signature_name, inputs)
        except LoaderError as error:
            context.abort(CODES[error.args[0]], error.args[1])
        response.model_spec.name, response.model_spec.version.value = spec.name, version
        for name, array in outputs.items():
            response.outputs[name].CopyFrom(tf.make_tensor_proto(array))
        return response

    def answer(self, path, body):
        name, asked, label, verb = PATH.fullmatch(path).groups()
        version = self.resolve(name, asked and int(asked), label)
        if verb is None:
            states = [{"version": str(v), "state": "AVAILABLE"} for v in self.models[name]]
            return {"model_version_status": states}
        if verb == "/metadata":
            return {"model_spec": {"name": name, "signature_name": "", "version": str(version)}}
        request = json.loads(body, object_hook=_binary)
        outputs = self.run(name, version, request.get("signature_name"), request["inputs"])
        return {"outputs": {name: array.tolist() for name, array in outputs.items()}}


def _binary(value):
    return base64.b64decode(value["b64"]) if value.keys() == {"b64"} else value


def _handler(double):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                status, reply = 200, double.answer(self.path, body)
            except LoaderError as error:
                status, reply = HTTP_STATUS[error.args[0]], {"error": error.args[1]}
            data = json.dumps(reply, default=bytes.decode).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    return Handler
