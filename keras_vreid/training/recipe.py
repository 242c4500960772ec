"""Recipes: small TOML files that say how to train. A key left out takes `finetune`'s value."""

import json
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from keras_vreid.errors import InputError, require_choice, suggest

RECIPES = Path(__file__).parent / "recipes"
DEFAULT_RECIPE = "finetune"

# The annotations give each number's lowest and highest value.
Fraction = Annotated[float, 0, 1]
Rate = Annotated[float, 0, 0.99]
Amount = Annotated[float, 0, math.inf]


@dataclass(frozen=True)
class Model:
    start: str
    input_size: Annotated[int, 32, 1024]
    stages: Annotated[int, 1, 4]
    head: str
    neck: bool
    width: Annotated[float, 0.01, 8]
    features: Annotated[int, 1, 65536]
    init_std: Amount


@dataclass(frozen=True)
class Batches:
    kind: Literal["identities", "pairs", "images"]
    size: Annotated[int, 4, 65536]
    views: Annotated[int, 2, 1024]
    first_negatives: Annotated[float, 0.1, 100]
    last_negatives: Annotated[float, 0.1, 100]


@dataclass(frozen=True)
class Loss:
    contrastive: Amount
    temperature: Annotated[float, 0.001, 10]
    triplet: Amount
    margin: Amount
    identification: Amount
    label_smoothing: Rate
    classifier_l2: Amount
    verification: Amount
    dropout: Rate


@dataclass(frozen=True)
class Optimizer:
    name: Literal["adamw", "sgd"]
    learning_rate: Amount
    momentum: Rate
    weight_decay: Amount
    schedule: Literal["cosine", "step", "plateau"]
    warmup: Rate
    drop_at: Fraction
    patience: Annotated[int, 1, 1000]


@dataclass(frozen=True)
class Augment:
    mirror: bool
    crop: Annotated[float, 0.25, 1]
    rotation: Annotated[float, 0, 180]
    shear: Fraction
    zoom: Fraction
    shift: Fraction
    background: Fraction
    scenes: str
    cast: Fraction
    colour: Annotated[float, 0, 5]
    blur: Annotated[float, 0, 0.25]
    occlusion: Fraction


@dataclass(frozen=True)
class Validation:
    keep: Literal["best", "last"]
    hold_out: Annotated[float, 0, 0.9]


@dataclass(frozen=True)
class Recipe:
    """Every setting of a run. `finetune.toml` explains each key."""

    epochs: Annotated[int, 1, 100_000]
    seed: Annotated[int, 0, 2**31 - 1]
    precision: Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"]
    model: Model
    batches: Batches
    loss: Loss
    optimizer: Optimizer
    augment: Augment
    validation: Validation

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
    merged = _overlay(_overlay(_read(recipe_file(DEFAULT_RECIPE)), settings), changes)
    try:
        result = _checked(Recipe, merged, "")
        _check_combination(result)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return result


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file} is not a TOML file in UTF-8: {error}") from error


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _all_keys(table: Any, prefix: str = "") -> list[str]:
    keys = []
    for name, kind in get_type_hints(table).items():
        keys += [prefix + name, *(_all_keys(kind, f"{name}.") if is_dataclass(kind) else [])]
    return keys


def _checked(kind: Any, value: Any, key: str) -> Any:
    """Returns `value` as `kind`, or names the key that is wrong."""
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, Mapping):
        fields = get_type_hints(kind, include_extras=True)
        prefix = f"{key}." if key else ""
        for name in sorted(value.keys() - fields.keys()):
            elsewhere = [known for known in _all_keys(Recipe) if known.split(".")[-1] == name]
            advice = suggest(elsewhere[0] if elsewhere else prefix + name, _all_keys(Recipe))
            raise InputError(f'there is no key "{prefix}{name}". {advice}')
        return kind(**{name: _checked(fields[name], value[name], prefix + name) for name in fields})
    if get_origin(kind) is Literal:
        require_choice(key, value, get_args(kind))
        return value
    if get_origin(kind) is Annotated:
        number, low, high = get_args(kind)
        is_number = isinstance(value, int | number) and not isinstance(value, bool)
        if is_number and low <= value <= high and math.isfinite(value):
            return number(value)
        expected = "a whole number" if number is int else "a number"
        expected += f" of {low} or more" if high == math.inf else f" from {low} to {high}"
    elif isinstance(value, kind):
        return value
    else:
        expected = {bool: "true or false", str: "text"}.get(kind, f"a table, written [{key}]")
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
