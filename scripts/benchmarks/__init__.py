"""The sections of the benchmark. Each takes a `Bench`, and yields `Row`s."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import keras_vreid as vreid
from keras_vreid.atomic import atomic_folder

Size = TypeVar("Size")


class Row(NamedTuple):
    """`ratio` is how many times faster, or better, we are than `beside`."""

    job: str
    input: str
    ours: str
    beside: str = ""
    ratio: float | None = None


@dataclass(frozen=True)
class Bench:
    """What a section works with.

    Attributes:
        data: Holds train.csv and val.csv.
        peer_python: The interpreter of the peers' environment.
        scratch: An empty folder, which is removed afterwards.
        inputs: A folder that is kept between runs.
        is_smoke: Whether this run only checks, at tiny sizes, that the section works.
    """

    data: Path
    peer_python: str
    scratch: Path
    inputs: Path
    is_smoke: bool = False

    def size(self, full: Size, tiny: Size) -> Size:
        return tiny if self.is_smoke else full

    def prepared(self, name: str, build: Callable[[Path], object]) -> Path:
        """Returns a folder of inputs, which `build` fills the first time. Name it by its size."""
        if not (folder := self.inputs / name).exists():
            with atomic_folder(folder) as staging:
                build(staging)
        return folder

    def sightings(self, split: str) -> vreid.Sightings:
        return vreid.read_sightings(self.data / f"{split}.csv")

    def files(self, split: str = "train") -> list[str]:
        sightings = self.sightings(split)
        return [sightings.file(row) for row in range(len(sightings))]

    def simulated(self, vehicles: int, cameras: int, seed: int) -> vreid.Sightings:
        """Returns a rendered site, which is drawn only once."""
        options = {"vehicles": vehicles, "cameras": cameras, "seed": seed}
        name = f"site-{vehicles}-{cameras}-{seed}"
        return vreid.read_sightings(self.prepared(name, lambda out: vreid.simulate(out, **options)))

    def repeating_manifest(self, rows: int) -> Path:
        """Writes a manifest that lists the real crops over and over."""
        files, manifest = self.files(), self.scratch / f"{rows}.csv"
        manifest.write_text("path\n" + "".join(f'"{files[n % len(files)]}"\n' for n in range(rows)))
        return manifest
