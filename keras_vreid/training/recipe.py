"""Recipes: small TOML files that say how to train. A key left out takes `finetune`'s value."""

import json
import os
import sys
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, inspect

from keras_vreid.errors import InputError, suggest
from keras_vreid.training.idle_keys import idle_keys, is_new_network
from keras_vreid.training.recipe_files import list_recipes, recipe_file

DEFAULT_RECIPE = "finetune"
_NEW_INPUT_SIZE, _NEW_HEAD = 128, "H"

Fraction = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, le=0.99)]
Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]


@dataclass(frozen=True)
class ModelSettings:
    start: str
    input_size: Annotated[int, Meta(ge=0, le=1024)]
    weights: str
    stages: Annotated[int, Meta(ge=1, le=4)]
    blocks: tuple[int, ...]
    head: str
    neck: bool
    width: Annotated[float, Meta(ge=0.01, le=8)]
    features: Annotated[int, Meta(ge=1, le=65536)]
    init_std: Amount


@dataclass(frozen=True)
class BatchSettings:
    kind: Literal["identities", "pairs", "images"]
    size: Annotated[int, Meta(ge=4, le=65536)]
    views: Annotated[int, Meta(ge=2, le=1024)]
    look_alikes: Annotated[int, Meta(ge=1, le=1024)]
    first_negatives: Annotated[float, Meta(ge=0.1, le=100)]
    last_negatives: Annotated[float, Meta(ge=0.1, le=100)]


@dataclass(frozen=True)
class LossSettings:
    contrastive: Amount
    temperature: Annotated[float, Meta(ge=0.001, le=10)]
    triplet: Amount
    margin: Amount
    soft_margin: bool
    normalize: bool
    circle: Amount
    circle_softmax: Amount
    circle_margin: Fraction
    arcface: Amount
    arcface_margin: Annotated[float, Meta(ge=0, le=1.5)]
    scale: Annotated[float, Meta(ge=1, le=1024)]
    identification: Amount
    label_smoothing: Rate
    classifier_l2: Amount
    verification: Amount
    dropout: Rate
    drift: Amount

    @property
    def compares_pairs(self) -> bool:
        return bool(self.contrastive or self.triplet or self.circle)

    @property
    def has_linear_classifier(self) -> bool:
        return bool(self.identification or self.verification)

    @property
    def has_classifier(self) -> bool:
        return bool(self.has_linear_classifier or self.arcface or self.circle_softmax)


@dataclass(frozen=True)
class OptimizerSettings:
    name: Literal["adamw", "sgd"]
    learning_rate: Amount
    transformer_factor: Amount
    trunk_factor: Amount
    freeze_epochs: Annotated[int, Meta(ge=0, le=100_000)]
    momentum: Rate
    weight_decay: Amount
    schedule: Literal["cosine", "step", "plateau"]
    warmup: Rate
    decay_from: Rate
    drop_at: Fraction
    patience: Annotated[int, Meta(ge=1, le=1000)]


@dataclass(frozen=True)
class AugmentSettings:
    mirror: bool
    crop: Annotated[float, Meta(ge=0.25, le=1)]
    rotation: Annotated[float, Meta(ge=0, le=180)]
    shear: Fraction
    zoom: Fraction
    shift: Fraction
    background: Fraction
    scenes: str
    cast: Fraction
    colour: Annotated[float, Meta(ge=0, le=5)]
    blur: Annotated[float, Meta(ge=0, le=0.25)]
    occlusion: Fraction


@dataclass(frozen=True)
class SimulationSettings:
    vehicles: Annotated[int, Meta(ge=0, le=100_000)]
    share: Annotated[float, Meta(ge=0.01, le=0.99)]
    augment: Fraction


@dataclass(frozen=True)
class FinishSettings:
    start_share: Rate
    whitening: Amount


@dataclass(frozen=True)
class ValidationSettings:
    keep: Literal["best", "last"]
    hold_out: Annotated[float, Meta(ge=0, le=0.9)]


@dataclass(frozen=True)
class Recipe:
    """Every setting of a training run. Get one from `load_recipe`.

    It has an attribute for each table of a recipe file. `vreid recipes finetune` explains each key.
    """

    epochs: Annotated[int, Meta(ge=1, le=100_000)]
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1)]
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"]
    model: ModelSettings
    batches: BatchSettings
    loss: LossSettings
    optimizer: OptimizerSettings
    augment: AugmentSettings
    simulation: SimulationSettings
    finish: FinishSettings
    validation: ValidationSettings

    def batch_vehicles(self) -> tuple[int, int]:
        """Returns how many real and how many simulated vehicles a batch of identities holds."""
        total = self.batches.size // self.batches.views
        simulated = round(self.simulation.share * total) if self.simulation.vehicles else 0
        return total - simulated, simulated

    def to_toml(self) -> str:
        """Returns the recipe as a file that `load_recipe` reads."""

        def lines(table: dict[str, Any]) -> str:
            plain = {key: value for key, value in table.items() if not isinstance(value, dict)}
            return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in plain.items())

        tables = asdict(self)
        sections = (f"\n[{k}]\n{lines(v)}" for k, v in tables.items() if isinstance(v, dict))
        return lines(tables) + "".join(sections)


RecipeSource = Recipe | Mapping[str, Any] | str | os.PathLike[str]


def load_recipe(recipe: RecipeSource = DEFAULT_RECIPE, **changes: Any) -> Recipe:
    """Reads and checks a recipe. Keys that it leaves out take the values of `finetune`.

    Args:
        recipe: The name of one of ours, a TOML file, a dictionary or a `Recipe`.
        **changes: Keys to replace. A table's keys are given as a dictionary.

    Returns:
        The complete recipe.

    Raises:
        InputError: A key is unknown, has a wrong value, or cannot take effect.

    Example:
        >>> load_recipe("finetune", epochs=5, optimizer={"learning_rate": 1e-4}).epochs
        5
    """
    source = "The recipe"
    if isinstance(recipe, Recipe):
        settings = asdict(recipe)
    elif isinstance(recipe, Mapping):
        settings = dict(recipe)
    else:
        source, settings = str(recipe), _read(recipe_file(recipe))
    try:
        # Keys that `changes` make idle are dropped. Only the caller's own are a mistake.
        is_finished = isinstance(recipe, Recipe) or source in list_recipes()
        return _resolved(settings, changes, [changes] if is_finished else [settings, changes])
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def recipe_of_run(file: Path, start: str) -> Recipe:
    """Reads what a run stored, which may hold idle keys if an earlier release wrote it."""
    return _resolved(_read(file), {"model": {"start": start}}, [])


def default_settings() -> dict[str, Any]:
    """Returns `finetune`'s tables."""
    return asdict(_checked(_read(recipe_file(DEFAULT_RECIPE))))


def _resolved(
    settings: Mapping[str, Any], changes: Mapping[str, Any], chosen: list[Mapping[str, Any]]
) -> Recipe:
    defaults = default_settings()
    given = _overlay(defaults, settings)
    merged = asdict(_checked(_overlay(given, changes)))
    start = merged["model"]["start"]
    # A stored model replaces a recipe's new network together with the keys that shaped it.
    is_replaced = is_new_network(str(given["model"]["start"]))
    if not is_new_network(start) and (is_replaced or _is_untouched_copy(settings.get("model", {}))):
        merged["model"] = _overlay(defaults["model"] | {"start": start}, changes.get("model", {}))
    if is_new_network(start):
        merged["model"]["input_size"] = merged["model"]["input_size"] or _NEW_INPUT_SIZE
        merged["model"]["head"] = merged["model"]["head"] or (_NEW_HEAD * (start != "fdlf"))
    recipe = _checked(merged)
    _check_combination(recipe)
    merged = asdict(recipe)
    for key, need in idle_keys(recipe).items():
        table, name = key.split(".")
        is_changed = merged[table][name] != defaults[table][name]
        if is_changed and any(name in each.get(table, {}) for each in chosen):
            raise InputError(f"`{key}` has no effect: it needs {need}. Remove it, or change that.")
        merged[table][name] = defaults[table][name]
    return _checked(merged)


def _is_untouched_copy(model: Mapping[str, Any]) -> bool:
    """Up to 0.3.0, `finetune` listed a size and a head that were not meant for its preset."""
    listed = {"input_size": 128, "head": "H", "stages": 3, "neck": True, "features": 256}
    return "weights" not in model and all(model.get(key) == v for key, v in listed.items())


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file} is not a TOML file in UTF-8: {error}") from error


def _overlay(
    base: Mapping[str, Any], changes: Mapping[str, Any], table: str = ""
) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        if key not in base:
            known = _key_types()
            elsewhere = [name for name in known if name.split(".")[-1] == key]
            advice = suggest(elsewhere[0] if elsewhere else f"{table}{key}", known)
            raise InputError(f'there is no key "{table}{key}". {advice}')
        both_tables = isinstance(value, Mapping) and isinstance(base[key], Mapping)
        merged[key] = _overlay(base[key], value, f"{key}.") if both_tables else value
    return merged


def _key_types() -> dict[str, inspect.Type]:
    """Returns the type of every table and key, by its dotted name."""
    types = {}
    for outer in getattr(inspect.type_info(Recipe), "fields", ()):
        types[outer.name] = outer.type
        types |= {f"{outer.name}.{f.name}": f.type for f in getattr(outer.type, "fields", ())}
    return types


def _checked(settings: dict[str, Any]) -> Recipe:
    """Converts the settings, and puts msgspec's refusal in a recipe's own terms."""
    try:
        return msgspec.convert(settings, Recipe)
    except msgspec.ValidationError as error:
        # It ends with the place, as in "- at `$.model.blocks[0]`".
        key = str(error).rpartition("`$.")[2].rstrip("`").partition("[")[0]
    table, _, name = key.rpartition(".")
    value = (settings[table] if table else settings)[name]
    match _key_types()[key]:
        case inspect.LiteralType(values=choices):
            advice = suggest(str(value), map(str, choices))
            raise InputError(f'`{key}` cannot be "{value}". {advice}')
        case inspect.FloatType(ge=low, le=sys.float_info.max):
            expected = f"a number of {low:g} or more"
        case inspect.FloatType(ge=low, le=high):
            expected = f"a number from {low:g} to {high:g}"
        case inspect.IntType(ge=low, le=high):
            expected = f"a whole number from {low} to {high}"
        case inspect.VarTupleType():
            expected = "a list of whole numbers"
        case inspect.BoolType():
            expected = "true or false"
        case inspect.StrType():
            expected = "text"
        case _:
            expected = f"a table, written [{key}]"
    raise InputError(f"`{key}` must be {expected}. Received {value!r}.")


def _check_combination(recipe: Recipe) -> None:
    loss, batches = recipe.loss, recipe.batches
    if not (loss.compares_pairs or loss.has_classifier):
        raise InputError("every loss has a weight of 0.")
    if 0 < recipe.model.input_size < 32:
        raise InputError("`model.input_size` must be from 32 to 1024, or 0.")
    if loss.verification and batches.kind != "pairs":
        raise InputError('`loss.verification` needs `batches.kind = "pairs"`.')
    if loss.verification and (loss.arcface or loss.circle_softmax):
        raise InputError("`loss.verification` has its own classifier. Use `loss.identification`.")
    if loss.compares_pairs and batches.kind == "images":
        raise InputError(
            'contrastive, triplet and circle losses need `batches.kind = "identities"`.'
        )
    if batches.kind == "identities" and batches.size < 2 * batches.views:
        raise InputError("`batches.size` must hold two vehicles or more, of `batches.views` each.")
    for key, is_used in {
        "batches.look_alikes": batches.look_alikes > 1,
        "simulation.vehicles": recipe.simulation.vehicles,
        "loss.drift": loss.drift,
        "finish.whitening": recipe.finish.whitening,
    }.items():
        if is_used and batches.kind != "identities":
            raise InputError(f'`{key}` needs `batches.kind = "identities"`.')
    if recipe.simulation.vehicles and min(recipe.simulation.vehicles, *recipe.batch_vehicles()) < 2:
        raise InputError(
            "a batch needs two real and two simulated vehicles or more. "
            "Change `batches.size`, `simulation.share` or `simulation.vehicles`."
        )
