"""The sections of the benchmark. Each takes a `Bench`, and yields `Row`s."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import keras_vreid as vreid


class Row(NamedTuple):
    """`ratio` is how many times faster, or better, we are than `beside`."""

    job: str
    input: str
    ours: str
    beside: str = ""
    ratio: float | None = None


@dataclass(frozen=True)
class Bench:
    """`data` holds train.csv and val.csv. `scratch` is empty, and is removed afterwards."""

    data: Path
    peer_python: str
    scratch: Path

    def sightings(self, split: str) -> vreid.Sightings:
        return vreid.read_sightings(self.data / f"{split}.csv")

    def files(self, split: str = "train") -> list[str]:
        sightings = self.sightings(split)
        return [sightings.file(row) for row in range(len(sightings))]
