"""Trains a network on real and simulated vehicles together, as the headline presets are trained.

Real crops teach texture. Simulated ones teach what cars look like from every side.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
from keras import ops

import keras_vreid as vreid
from keras_vreid.data.sightings import Sightings, label_codes, rows_by_code
from keras_vreid.simulation import plan_traffic
from keras_vreid.training import Contrastive, load_recipe
from keras_vreid.training.assembly import augmentations, build_optimizer
from keras_vreid.training.datasets import BatchStream, LabelledImages
from keras_vreid.training.hardware import training_copy

SITES = [
    {"vehicles": vehicles, "seed": seed, "viewpoint_spread": spread, "cameras": 200}
    | {"look_alikes": 0.6}
    for vehicles, seed, spread in ((1500, 101, 35), (1200, 102, 90), (1200, 103, 180))
]
_STEPS_AN_EPOCH, _GROUP, _NEIGHBOURS = 100, 4, 20


@dataclass(frozen=True)
class Plan:
    """A batch holds two views each of `real` and of `simulated` vehicles.

    Simulated crops already vary by camera, so they get the share `softer` of each augmentation.
    """

    steps: int
    learning_rate: float
    real: int = 16
    simulated: int = 16
    zoom: float = 0.25
    shift: float = 0.12
    background: float = 0.5
    softer: float = 0.5
    temperature: float = 0.07
    stripes: float = 0.5
    seed: int = 0


@dataclass
class Domain:
    """For each vehicle: its rows, its near twins, and the vehicles that resemble it."""

    rows: list[np.ndarray]
    twins: list[list[int]]
    similar: list[list[int]]

    def draw(self, vehicles: int, rng: np.random.Generator) -> np.ndarray:
        """Returns two views each of vehicles in look-alike groups, which force a look at detail."""
        chosen: dict[int, None] = {}
        while len(chosen) < vehicles:
            anchor = int(rng.integers(len(self.rows)))
            others = [*self.twins[anchor], *rng.permutation(self.similar[anchor])[:_GROUP].tolist()]
            chosen |= dict.fromkeys([anchor, *others][:_GROUP])
        return np.concatenate([rng.permutation(self.rows[v])[:2] for v in [*chosen][:vehicles]])


@dataclass
class MixedSampler:
    shares: list[tuple[Domain, int]]
    steps: int = _STEPS_AN_EPOCH

    def epoch(self, number: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        for _ in range(self.steps):
            yield np.concatenate(
                [domain.draw(count, rng) for domain, count in self.shares if count]
            )


@dataclass
class MixedBatches(BatchStream):
    strengths: np.ndarray | float = 1.0

    def plan(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((rows, chance * self.strengths) for rows, chance in super().plan())


def real_domain(sightings: Sightings) -> Domain:
    rows = list(rows_by_code(label_codes(sightings.vehicle)).values())
    embeddings = vreid.Embedder("resnet18_h.two_camera", precision="float32").embed(sightings)
    centres = np.array([embeddings[own].mean(axis=0) for own in rows])
    nearest = np.argsort(-centres @ centres.T, axis=1)[:, 1 : _NEIGHBOURS + 1]
    return Domain(rows, [[] for _ in rows], nearest.tolist())


def simulated_sites(folder: Path) -> list[Sightings]:
    """Draws the training sites, or reads them if `folder` already has them."""
    manifests = [folder / f"site-{site['seed']}" / "sightings.csv" for site in SITES]
    for site, manifest in zip(SITES, manifests, strict=True):
        if not manifest.exists():
            vreid.simulate(manifest.parent, **site)
    return [vreid.read_sightings(manifest) for manifest in manifests]


def simulated_domain(sites: list[Sightings], first_row: int) -> Domain:
    rows, fleet = [], []
    for site, sightings in zip(SITES, sites, strict=True):
        for vehicle in plan_traffic(**site).vehicles:
            rows.append(first_row + np.flatnonzero(sightings.vehicle == vehicle.name))
            fleet.append(vehicle)
        first_row += len(sightings)
    alike = defaultdict(list)
    for number, vehicle in enumerate(fleet):
        alike[vehicle.design].append(number)
        alike[vehicle.body, vehicle.paint].append(number)
    twins = [[n for n in alike[v.design] if n != number] for number, v in enumerate(fleet)]
    return Domain(rows, twins, [alike[v.body, v.paint] for v in fleet])


def joined(tables: list[Sightings]) -> Sightings:
    def files(column: str) -> list[str]:
        return [
            t.file(row, column) if column == "path" or t.has_mask(row) else ""
            for t in tables
            for row in range(len(t))
        ]

    vehicles = [f"{number}/{name}" for number, t in enumerate(tables) for name in t.vehicle]
    return Sightings(files("path"), mask=files("mask"), vehicle=vehicles)


def mixed_batches(real: Sightings, sites: list[Sightings], size: tuple, plan: Plan) -> BatchStream:
    changes = {name: getattr(plan, name) for name in ("zoom", "shift", "background")}
    augment = augmentations(load_recipe(augment=changes).augment, real, size, plan.seed)
    shares = [(real_domain(real), plan.real), (simulated_domain(sites, len(real)), plan.simulated)]
    source = LabelledImages(joined([real, *sites]), size, masked=True)
    strengths = np.repeat(np.float32([1, plan.softer]), [2 * plan.real, 2 * plan.simulated])
    return MixedBatches(
        source, MixedSampler(shares), augment, plan.seed, strengths=strengths[:, None]
    )


def resnet34_start() -> keras.Model:
    """ImageNet's ResNet-34 up to its eleventh block, which is all that the zoo has room for."""
    whole = vreid.models.ResNet(34, stages=3, input_size=128)
    trunk = keras.Model(whole.input, whole.get_layer("layer3_3_out").output, name="resnet34")
    return vreid.models.DirectionalHead(trunk, "H")


def mixed_loss(plan: Plan):
    """Contrasts within each domain only, so that nothing is gained by telling the two apart.

    Each horizontal stripe must also match alone.
    """
    contrast = Contrastive(plan.temperature)
    domains = [slice(0, 2 * plan.real), slice(2 * plan.real, None)][: 1 + bool(plan.simulated)]

    def loss(labels, outputs):
        total = 0.0
        for rows in domains:
            own = outputs[rows]
            total += contrast(labels[rows], own)
            stripes = [contrast(labels[rows], stripe) for stripe in ops.split(own, 4, axis=1)]
            total += plan.stripes * sum(stripes) / 4
        return total / len(domains)

    return loss


def train_mixed(network: keras.Model, batches: BatchStream, plan: Plan) -> None:
    """Trains `network` in place. Its embedding must be four horizontal stripes."""
    keras.utils.set_random_seed(plan.seed)
    working = training_copy(network)
    spec = load_recipe(optimizer={"learning_rate": plan.learning_rate}).optimizer
    working.compile(build_optimizer(spec, plan.steps, working.trainable_weights), mixed_loss(plan))
    working.fit(batches.dataset(), epochs=plan.steps // _STEPS_AN_EPOCH, shuffle=False, verbose=2)
    network.set_weights(working.get_weights())
