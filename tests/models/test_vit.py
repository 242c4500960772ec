"""Checks our transformers against PyTorch's outputs, recorded by scripts/peers/record_vits.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache
from safetensors.numpy import save_file
from vit_case import IMAGES, PUBLISHED_BLOCKS, RANDOM_BLOCKS, summary, weights_for

import keras_vreid as vreid
from keras_vreid import InputError, models

RECORDED = json.loads(Path(__file__).with_name("pytorch_vits.json").read_text())
SIZE = IMAGES.shape[1:3]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    file = tmp_path_factory.mktemp("dinov2") / "model.safetensors"
    save_file(weights_for(RECORDED["shapes"]), file)
    return file


def test_a_checkpoint_gives_pytorchs_outputs(checkpoint):
    trunk = models.VisionTransformer(blocks=RANDOM_BLOCKS, input_size=SIZE, weights=checkpoint)
    np.testing.assert_allclose(summary(trunk(IMAGES)), RECORDED["random"], atol=1e-4)


@pytest.mark.parametrize("variant", ["small", "base"])
def test_the_published_weights_give_pytorchs_outputs(variant):
    if variant == "base" and not try_to_load_from_cache("facebook/dinov2-base", "config.json"):
        pytest.skip("the base weights, of 346 MB, are tested only where they are cached")
    try:
        trunk = models.VisionTransformer(variant, blocks=PUBLISHED_BLOCKS, input_size=SIZE)
    except InputError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("huggingface.co cannot be reached")
    np.testing.assert_allclose(summary(trunk(IMAGES)), RECORDED[variant], atol=1e-3)


@pytest.mark.parametrize(("variant", "blocks"), [("base", 1), ("small", 3)])
def test_another_networks_weights_are_refused(checkpoint, variant, blocks):
    with pytest.raises(InputError, match=f"is not DINOv2's vit_{variant}"):
        models.VisionTransformer(variant, blocks=blocks, input_size=32, weights=checkpoint)


@pytest.mark.parametrize("blocks", [0, 13, (), (3, 2), (2, 2), "9"])
def test_impossible_blocks_are_refused(blocks):
    with pytest.raises(InputError, match="`blocks` must be a number from 1 to 12"):
        models.VisionTransformer(blocks=blocks, weights=None)


def test_a_stored_transformer_loads_at_another_size(checkpoint, tmp_path):
    def joined(size):
        trunk = models.VisionTransformer(blocks=RANDOM_BLOCKS, input_size=size, weights=checkpoint)
        return models.Joined([models.PooledHead(trunk, "centre"), small])

    small = models.DirectionalHead(models.ResNet(18, stages=1, input_size=32, weights=None))
    vreid.save_model(joined(42), tmp_path / "joined")
    resized = vreid.from_preset(tmp_path / "joined", input_size=SIZE)
    np.testing.assert_allclose(resized(IMAGES), joined(SIZE)(IMAGES), atol=1e-6)
