import cv2
import numpy as np
import pytest
from support import files_of

import keras_vreid as vreid
from keras_vreid.data.images import Preprocessing, read_image, read_row
from keras_vreid.training import assembly, backgrounds, load_recipe
from keras_vreid.training.backgrounds import TrainingMasks

ONLY_REPLACEMENT = dict.fromkeys(
    ["rotation", "shear", "zoom", "shift", "colour", "blur", "occlusion"], 0
)
ONLY_REPLACEMENT |= {"mirror": False, "background": 1}


def rewritten(site, folder, change):
    """Returns the site's first crops after `change(pixels, mask)`, with their masks."""
    files, masks = [], []
    for row in range(12):
        pixels, mask = change(
            read_row(site, row).copy(), read_image(site.file(row, "mask"))[..., 0] > 0
        )
        files.append(str(folder / f"{row}.png"))
        masks.append(str(folder / f"{row}-m.png"))
        cv2.imwrite(files[-1], pixels[..., ::-1])
        cv2.imwrite(masks[-1], mask * np.uint8(255))
    return vreid.Sightings(files, vehicle=np.arange(12) // 2, mask=masks)


def padded(pixels, mask):
    road = np.full((2 * len(mask), mask.shape[1], 3), 120, np.uint8)
    road[: len(mask)][mask] = pixels[mask]
    return road, np.vstack([mask, np.zeros_like(mask)])


def test_no_piece_of_a_crops_own_vehicle_comes_along(site, tmp_path):
    scenes = backgrounds.backgrounds_from_crops(rewritten(site, tmp_path, padded), (48, 64))
    assert scenes.shape == (12, 48, 64, 3)
    assert (scenes == 120).all()


def test_nor_of_a_neighbour_that_the_mask_does_not_cover(site, tmp_path):
    def with_neighbour(pixels, mask):
        return np.vstack([pixels, pixels]), padded(pixels, mask)[1]

    crops = rewritten(site, tmp_path, with_neighbour)
    assert len(backgrounds.backgrounds_from_crops(crops, (32, 32))) == 0
    recipe = load_recipe(augment=ONLY_REPLACEMENT)
    assert assembly.recipe_batches(crops, Preprocessing((32, 32)), recipe).augment == []


@pytest.mark.parametrize("kind", ["exact", "empty", "predicted"])
def test_batches_get_the_users_scenes_and_no_vehicle_is_erased(site, tmp_path, kind):
    (tmp_path / "scenes").mkdir()
    cv2.imwrite(str(tmp_path / "scenes" / "blue.png"), np.full((50, 90, 3), (255, 0, 0), np.uint8))
    crops = rewritten(site, tmp_path, lambda pixels, mask: (pixels, mask & (kind != "empty")))
    if kind == "predicted":
        crops.mask = None
    recipe = load_recipe(augment=ONLY_REPLACEMENT | {"scenes": str(tmp_path / "scenes")})
    batches = assembly.recipe_batches(crops, Preprocessing((64, 64)), recipe)
    rows, _ = next(batches.plan())
    before, after = (
        batches.source.load(rows)[0][..., :3],
        np.asarray(next(iter(batches.dataset()))[0]),
    )
    truth = np.stack(
        [cv2.resize(read_image(site.file(row, "mask")), (64, 64))[..., 0] for row in rows]
    )
    assert np.abs(after - before)[truth == 255].mean() < 2
    is_blue = np.abs(after - (0, 0, 255)).max(axis=-1) < 10
    assert is_blue[truth == 0].mean() > 0.6 if kind != "empty" else not is_blue.any()


def test_masks_are_computed_once_and_again_if_a_file_changes(site, tmp_path, monkeypatch):
    crops, calls, compute = rewritten(site, tmp_path, padded), [], backgrounds._compute
    monkeypatch.setattr(backgrounds, "_compute", lambda rows: calls.append(1) or compute(rows))
    first, second = TrainingMasks(crops), TrainingMasks(crops)
    np.testing.assert_array_equal(first.at(0, (8, 8)), second.at(0, (8, 8)))
    assert len(calls) == 1
    cv2.imwrite(crops.mask[0], 255 - cv2.imread(crops.mask[0]))
    np.testing.assert_allclose(
        TrainingMasks(crops).at(0, (8, 8)), 1 - first.at(0, (8, 8)), atol=0.02
    )


def test_a_preview_draws_a_batch_and_leaves_the_folder_usable(site, small_model_folder, tmp_path):
    crops = vreid.Sightings(files_of(site), vehicle=site.vehicle)
    pictures = [
        read_image(
            vreid.preview_batch(small_model_folder, crops, "siamese", out=tmp_path, seed=seed)
        )
        for seed in (0, 0, 1)
    ]
    assert pictures[0].shape == (12 * 132 + 4, 8 * 132 + 4, 3)
    assert np.array_equal(*pictures[:2]) and not np.array_equal(*pictures[1:])
    assert vreid.train(small_model_folder, crops, "siamese", out=tmp_path, epochs=1).history
