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

RECIPES = Path(__file__).parent / "recipes"
DEFAULT_RECIPE = "finetune"

Fraction = Annotated[float, Meta(ge=0, le=1)]
Rate = Annotated[float, Meta(ge=0, le=0.99)]
Amount = Annotated[float, Meta(ge=0, le=sys.float_info.max)]


@dataclass(frozen=True)
class ModelSettings:
    start: str
    input_size: Annotated[int, Meta(ge=32, le=1024)]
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
    identification: Amount
    label_smoothing: Rate
    classifier_l2: Amount
    verification: Amount
    dropout: Rate
    drift: Amount


@dataclass(frozen=True)
class OptimizerSettings:
    name: Literal["adamw", "sgd"]
    learning_rate: Amount
    transformer_factor: Amount
    momentum: Rate
    weight_decay: Amount
    schedule: Literal["cosine", "step", "plateau"]
    warmup: Rate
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
    """Every setting of a run. `finetune.toml` explains each key."""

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


def list_recipes() -> list[str]:
    """Returns the names of the recipes that ship with the package."""
    return sorted(file.stem for file in RECIPES.glob("*.toml"))


def recipe_file(name: str | os.PathLike[str]) -> Path:
    """Returns the file that a recipe's name or path stands for."""
    if isinstance(name, str) and name in list_recipes():
        return RECIPES / f"{name}.toml"
    if not Path(name).is_file():
        raise InputError(
            f'"{name}" is not a recipe or a file. {suggest(str(name), list_recipes())}'
        )
    return Path(name)


def load_recipe(recipe: RecipeSource = DEFAULT_RECIPE, **changes: Any) -> Recipe:
    """Reads a recipe from a name, a TOML file or a dictionary, and applies `changes`.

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
    defaults = _read(recipe_file(DEFAULT_RECIPE))
    try:
        result = _checked(_overlay(_overlay(defaults, settings), changes))
        _check_combination(result)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return result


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
    by_metric = loss.contrastive or loss.triplet
    if not (by_metric or loss.identification or loss.verification):
        raise InputError("every loss has a weight of 0.")
    if loss.verification and batches.kind != "pairs":
        raise InputError('`loss.verification` needs `batches.kind = "pairs"`.')
    if by_metric and batches.kind == "images":
        raise InputError('contrastive and triplet losses need `batches.kind = "identities"`.')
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
