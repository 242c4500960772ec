"""Checks our ResNets against PyTorch's outputs, recorded by scripts/peers/record_resnets.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from resnet_case import IMAGES, weights_for
from safetensors.numpy import save_file

from keras_vreid import InputError, models

RECORDED = json.loads(Path(__file__).with_name("pytorch_resnets.json").read_text())


def summary(feature_map):
    return np.asarray(feature_map)[0, :, :, :4].ravel()


@pytest.mark.parametrize("depth", [18, 34, 50])
def test_timm_weights_give_pytorchs_outputs(depth, tmp_path):
    recorded, file = RECORDED[str(depth)], tmp_path / "model.safetensors"
    save_file(weights_for(depth, recorded["shapes"]), file)
    for stages in (3, 4):
        trunk = models.ResNet(depth, stages=stages, input_size=IMAGES.shape[1:3], weights=file)
        expected = np.array(recorded["stages"][stages - 3])
        np.testing.assert_allclose(summary(trunk(IMAGES)), expected, atol=1e-4 * expected.max())


def test_the_published_imagenet_weights_give_pytorchs_outputs():
    try:
        trunk = models.ResNet(18, input_size=IMAGES.shape[1:3])
    except InputError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("huggingface.co cannot be reached")
    np.testing.assert_allclose(summary(trunk(IMAGES)), RECORDED["imagenet18"], atol=1e-3)


def test_another_depths_weights_are_refused(tmp_path):
    save_file(weights_for(18, RECORDED["18"]["shapes"]), tmp_path / "model.safetensors")
    with pytest.raises(InputError, match="not a timm resnet34"):
        models.ResNet(34, stages=1, weights=tmp_path / "model.safetensors")
