"""TF Serving's two protocols. Each call is one attempt."""

import base64
import json
from typing import Any, NamedTuple

import numpy as np

from keras_vreid.inference.address import Address
from keras_vreid.inference.engine import Batch
from keras_vreid.startup import import_keras
from keras_vreid.threads import MAX_THREADS

# Our images were checked, so an invalid one is another caller's, in a batch that the server made.
_PASSING_STATUSES = (400, 408, 429, 502, 503, 504)
_PASSING_CODES = ("INVALID_ARGUMENT", "UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED")
_NOT_OURS = "its reply has no embeddings. Export an embedding model with `vreid export`"


class Failure(Exception):
    """A failed call. A transient (`passing`) one may succeed if it is repeated."""

    def __init__(self, reason: str, passing: bool = False) -> None:
        super().__init__(reason[:500])
        self.passing = passing


class Reply(NamedTuple):
    embeddings: Batch
    fingerprints: set[str]
    version: int


class Rest:
    def __init__(self, address: Address) -> None:
        import urllib3

        self._address, self._errors = address, urllib3.exceptions.HTTPError
        # No proxy and no redirect: the images go to the named server alone.
        self._pool = urllib3.connection_from_url(
            f"{address.scheme}://{address.server}",
            maxsize=MAX_THREADS,
            timeout=address.timeout,
            retries=False,
        )
        self._path = f"{address.prefix}/v1/models/{address.name}"

    def predict(self, files: list[bytes], version: int | None) -> Reply:
        try:
            version = self._served_version() if version is None else version
            images = [{"b64": base64.b64encode(file).decode()} for file in files]
            request = {"inputs": {"image_bytes": images}}
            outputs = self._call(f"/versions/{version}:predict", request)["outputs"]
            embeddings = np.array(outputs["embedding"], dtype=np.float32)
            return Reply(embeddings, set(outputs["fingerprint"]), version)
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise Failure(_NOT_OURS) from error

    def _served_version(self) -> int:
        """A REST reply does not say which version gave it, so that is asked first."""
        if label := self._address.label:
            return int(self._call(f"/labels/{label}/metadata")["model_spec"]["version"])
        statuses = self._call("")["model_version_status"]
        if not (ready := [int(s["version"]) for s in statuses if s["state"] == "AVAILABLE"]):
            raise Failure("no version of it has loaded", passing=True)
        return max(ready)

    def _call(self, ending: str, request: Any = None) -> Any:
        method = "GET" if request is None else "POST"
        try:
            response = self._pool.request(method, self._path + ending, json=request, redirect=False)
        except self._errors as error:
            raise Failure(str(error), passing=True) from error
        if response.status == 200:
            return json.loads(response.data)
        try:
            reason = str(json.loads(response.data)["error"])
        except (ValueError, KeyError, TypeError):
            reason = f"HTTP status {response.status}"
        raise Failure(reason, passing=response.status in _PASSING_STATUSES)


class Grpc:
    def __init__(self, address: Address) -> None:
        # The protos import TensorFlow, whose start-up chatter this holds back.
        import_keras()
        import grpc
        from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        # The default wait after a lost connection is longer than our pauses.
        options += [("grpc.initial_reconnect_backoff_ms", 200)]
        if address.scheme == "grpcs":
            channel = grpc.secure_channel(address.server, grpc.ssl_channel_credentials(), options)
        else:
            channel = grpc.insecure_channel(address.server, options)
        self._address, self._errors = address, grpc.RpcError
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        self._request = predict_pb2.PredictRequest

    def predict(self, files: list[bytes], version: int | None) -> Reply:
        import tensorflow as tf

        request = self._request()
        request.model_spec.name = self._address.name
        if version is not None:
            request.model_spec.version.value = version
        elif self._address.label:
            request.model_spec.version_label = self._address.label
        images = tf.make_tensor_proto(np.array(files, dtype=object), tf.string)
        request.inputs["image_bytes"].CopyFrom(images)
        try:
            response = self._stub.Predict(request, timeout=self._address.timeout)
        except self._errors as error:
            raise Failure(error.details() or "", error.code().name in _PASSING_CODES) from error
        if not {"embedding", "fingerprint"} <= set(response.outputs):
            raise Failure(_NOT_OURS)
        stamps = {s.decode(errors="replace") for s in response.outputs["fingerprint"].string_val}
        embeddings = tf.make_ndarray(response.outputs["embedding"])
        return Reply(embeddings, stamps, response.model_spec.version.value)
