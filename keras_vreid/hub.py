"""Downloads from the Hugging Face Hub: pretrained weights, and model folders."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from keras_vreid.errors import InputError

HUB_PREFIX = "hf://"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PinnedWeights:
    """A repository's model.safetensors, pinned to a revision and a checksum."""

    repository: str
    revision: str
    sha256: str

    def download(
        self, advice: str = "Offline, give the path of its model.safetensors as `weights`."
    ) -> Path:
        """Returns the file from the hub's cache, downloading it once. `advice` ends an error."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        where = self.repository, "model.safetensors"
        # Asked first, because a download call can reach the network even for a cached file.
        found = try_to_load_from_cache(*where, revision=self.revision)
        if not isinstance(found, str):
            logger.info(f"Downloading {self.repository} from huggingface.co. This is done once.")
            with _explaining_failure(self.repository, advice):
                found = hf_hub_download(*where, revision=self.revision)
        file = Path(found)
        if sha256_of(file) != self.sha256:
            raise InputError(f"{file.resolve()} is damaged. Delete it, and it is downloaded again.")
        return file


@cache
def download_model(name: str) -> Path:
    """Returns the local copy of `hf://owner/repository[@revision]`. A process asks only once."""
    from huggingface_hub import snapshot_download

    repository, _, revision = name.removeprefix(HUB_PREFIX).partition("@")

    def download(*patterns: str) -> Path:
        with _explaining_failure(name):
            folder = snapshot_download(
                repository, revision=revision or None, allow_patterns=list(patterns)
            )
        return Path(folder)

    # Some other kind of repository may hold gigabytes of weights that we could not use.
    if not any(download("*card.json").rglob("card.json")):
        raise InputError(f"{name} has no card.json, so it is not a keras-vreid model.")
    return download("*.json", "*.safetensors")


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextmanager
def _explaining_failure(name: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    # Proxy errors and time-outs come from the hub's HTTP and storage clients, with no common base.
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".: ")
        raise InputError(
            f"{name} cannot be downloaded from huggingface.co ({reason}). {advice}".strip()
        ) from error
