"""The model that a run starts from."""

from dataclasses import asdict
from typing import Any

import keras

from keras_vreid import models
from keras_vreid.errors import InputError
from keras_vreid.models.contract import embedding_shapes
from keras_vreid.models.heads import GLOBAL_POOLINGS
from keras_vreid.models.siamese import embedding_network
from keras_vreid.models.trunks import trunk_options
from keras_vreid.training.idle_keys import TRUNK_KEYS, is_new_network
from keras_vreid.training.optimizers import has_attention
from keras_vreid.training.recipe import ModelSettings, Recipe, default_settings
from keras_vreid.zoo.fingerprint import fingerprint
from keras_vreid.zoo.presets import from_preset


def starting_model(spec: ModelSettings) -> keras.Model:
    """Builds the network that a recipe names, or loads its preset."""
    options: dict[str, Any] = asdict(spec) | {"init_std": spec.init_std or None}
    if spec.start in models.list_trunks():
        keys = {"input_size", *TRUNK_KEYS} & {"input_size", *trunk_options(spec.start)}
        if spec.weights == "pretrained":
            keys -= {"weights"}
        options["weights"] = None if spec.weights == "none" else spec.weights
        return _with_head(models.build_trunk(spec.start, **{k: options[k] for k in keys}), spec)
    shape = {key: options[key] for key in ("width", "input_size", "init_std")}
    if spec.start == "fdlf":
        return models.FDLF(spec.features, **shape)
    if spec.start == "qd-dlf":
        joined = models.QDDLF(spec.head, **shape)
        return joined.layers[-1] if len(spec.head) == 1 else joined
    model = from_preset(spec.start, input_size=spec.input_size or None)
    return _with_new_head(model, spec) if spec.head else model


def check_start(network: keras.Model, recipe: Recipe, is_users_own: bool) -> None:
    """Refuses a network that does not embed, and keys that cannot take effect on this one."""
    spec, size = recipe.model, embedding_shapes(network)[0]
    # A recipe that names a new network describes that one, which the user's model replaces.
    if is_users_own and not is_new_network(spec.start):
        if spec.input_size and size != (spec.input_size,) * 2:
            raise InputError(
                f"`model.input_size` cannot change a Keras model, which trains in place at {size}. "
                f"Pass `models.with_input_size(model, {spec.input_size})`."
            )
        if spec.head:
            raise InputError(
                "`model.head` cannot change a Keras model, which trains in place. "
                "Put a head on `models.trunk_of(model)`, and pass that."
            )
    usual = default_settings()["optimizer"]["transformer_factor"]
    if recipe.optimizer.transformer_factor != usual and not has_attention(network):
        raise InputError(
            f"`optimizer.transformer_factor` has no effect: {network.name} has no `SelfAttention`. "
            "Remove it, and use `optimizer.trunk_factor` or `optimizer.learning_rate`."
        )


def _with_head(trunk: keras.Model, spec: ModelSettings) -> keras.Model:
    if spec.head in GLOBAL_POOLINGS:
        return models.PooledHead(trunk, spec.head, neck=spec.neck)
    # A map that four does not divide keeps all of its rows and columns.
    grid = None if len(trunk.outputs[0].shape) == 4 and trunk.outputs[0].shape[1] % 4 else 4
    return models.DirectionalHead(trunk, spec.head, grid=grid, neck=spec.neck)


def _with_new_head(model: keras.Model, spec: ModelSettings) -> keras.Model:
    if len(trunks := models.trunks_of(model)) > 1:
        raise InputError(
            f"`model.head` needs a model with one trunk, and {spec.start} joins "
            f"{', '.join(trunks)}. Remove it, or choose one with `models.trunk_of` in Python."
        )
    headed = _with_head(models.trunk_of(model), spec)
    own = embedding_network(model)
    # If the model has this head already, it keeps the head's trained weights.
    is_same = fingerprint(headed, weights=False) == fingerprint(own, weights=False)
    return model if is_same else headed
