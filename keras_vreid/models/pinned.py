"""Pretrained weights on the Hugging Face Hub, pinned to a revision and a checksum."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from keras_vreid.errors import InputError


@dataclass(frozen=True)
class PinnedWeights:
    """A repository's model.safetensors."""

    repository: str
    revision: str
    sha256: str

    def download(self) -> Path:
        """Returns the file from the Hugging Face cache, downloading it the first time."""
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        where = self.repository, "model.safetensors"
        # Asked first, because a download call can reach the network even for a cached file.
        found = try_to_load_from_cache(*where, revision=self.revision)
        try:
            file = Path(
                found if isinstance(found, str) else hf_hub_download(*where, revision=self.revision)
            )
        except OSError as error:
            raise InputError(
                f"The weights {self.repository} could not be downloaded from huggingface.co. "
                f"Offline, give the path of its model.safetensors as `weights`. Cause: {error}"
            ) from error
        with file.open("rb") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != self.sha256:
                raise InputError(
                    f"{file.resolve()} is damaged. Delete it, and it is downloaded again."
                )
        return file
