"""Reads and writes versioned JSON files. msgspec checks each against its dataclass's types."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from keras_vreid.errors import InputError

Record = TypeVar("Record")


@dataclass(frozen=True)
class _Versioned:
    format: int


@dataclass(frozen=True)
class JsonFormat(Generic[Record]):
    """One kind of stored file: the fields of `schema`, beside a `format` number.

    Every version up to `version` is read, so a field that a later one adds needs a default.
    `name`, such as "a model card", is for messages.
    """

    schema: type[Record]
    name: str
    version: int = 1

    def read(self, file: Path) -> Record:
        try:
            fields = json.loads(file.read_bytes())
            require_readable(file, msgspec.convert(fields, _Versioned).format, self.version)
            return msgspec.convert(fields, self.schema)
        except InputError:
            raise
        except FileNotFoundError as error:
            raise InputError(f"{file} does not exist.") from error
        except (ValueError, msgspec.ValidationError) as error:
            raise InputError(f"{file} is damaged, or is not {self.name} ({error}).") from error

    def encode(self, record: Record, indent: int | None = None) -> bytes:
        fields: dict[str, Any] = {"format": self.version, **msgspec.to_builtins(record)}
        return f"{json.dumps(fields, indent=indent)}\n".encode()


def require_readable(source: object, found: int, newest: int) -> None:
    """Refuses a stored thing that a later release wrote."""
    if not 1 <= found <= newest:
        raise InputError(
            f"{source} has format {found}, and this version reads up to {newest}. "
            "Upgrade keras-vreid."
        )
