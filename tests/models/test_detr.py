"""Checks DETR against PyTorch's outputs, recorded by scripts/peers/record_detr.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from resnet_case import IMAGES

from keras_vreid import InputError, models
from keras_vreid.inference.detr import WEIGHTS


def test_the_published_weights_give_pytorchs_outputs():
    try:
        weights = WEIGHTS.download()
    except InputError:
        pytest.skip("huggingface.co cannot be reached")
    rows = np.asarray(models.DETR(IMAGES.shape[1:3], weights=weights)(IMAGES))[0, ::10]
    expected = json.loads(Path(__file__).with_name("pytorch_detr.json").read_text())
    np.testing.assert_allclose(
        np.hstack([rows[:, :4], np.log(rows[:, 5::15])]), expected, atol=1e-3
    )
