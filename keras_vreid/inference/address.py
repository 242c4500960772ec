"""The address of a model on TF Serving."""

import math
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from keras_vreid.errors import InputError, require_choice

# A server that batches by our `batching.config` refuses a request with more images.
MOST_IMAGES_IN_A_REQUEST = 32

_SCHEME = re.compile(r"(https?|grpcs?)://", re.IGNORECASE)
_PATH = re.compile(
    r"(?:(?P<prefix>.*)/v1/models)?/(?P<name>[\w.~-]+)"
    r"(?:/versions/(?P<version>\d{1,18})|/labels/(?P<label>\w+))?(?::predict)?/?",
    re.ASCII,
)
_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": 8500, "grpcs": 443}
_LIMITS = {"timeout": (0.001, 3600), "retries": (0, 20), "batch": (1, 1024)}
_FORMS = "Write http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME."


def is_address(model: object) -> bool:
    return isinstance(model, str) and bool(_SCHEME.match(model))


@dataclass(frozen=True)
class Address:
    """Where a model is served, and the settings after the address's question mark."""

    scheme: str
    server: str
    prefix: str
    name: str
    version: int | None
    label: str | None
    timeout: float
    retries: int
    batch: int
    fingerprint: str | None

    @classmethod
    def parse(cls, text: str) -> "Address":
        if "@" in text:
            raise InputError(f"A TF Serving address holds no user name or password. {_FORMS}")
        try:
            url = urlsplit(text)
            server = url.netloc if url.port else f"{url.netloc}:{_DEFAULT_PORTS[url.scheme]}"
        except ValueError as error:
            raise InputError(f"{text} is not an address: {error}. {_FORMS}") from error
        if not (url.hostname and (path := _PATH.fullmatch(url.path))):
            raise InputError(f"{text} does not name a server and a model. {_FORMS}")
        settings = {"timeout": "30", "retries": "3", "batch": "16", **dict(parse_qsl(url.query))}
        for key in settings:
            require_choice("setting", key, [*_LIMITS, "fingerprint"])
        timeout, retries, batch = (_number(key, settings[key]) for key in _LIMITS)
        version = path["version"] and int(path["version"])
        place = url.scheme, server, path["prefix"] or "", path["name"], version, path["label"]
        return cls(*place, timeout, int(retries), int(batch), settings.get("fingerprint"))  # type: ignore[arg-type]

    def __str__(self) -> str:
        return f'the model "{self.name}" at {self.scheme}://{self.server}'


def _number(key: str, text: str) -> float:
    low, high = _LIMITS[key]
    value = float(text) if re.fullmatch(r"\d+(\.\d+)?", text) else math.nan
    if not low <= value <= high:
        raise InputError(f'`{key}` must be a number from {low} to {high}. Received "{text}".')
    return value
