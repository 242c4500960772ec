import json

import cv2
import keras
import numpy as np
import pytest
from support import files_of, run_vreid

import keras_vreid as vreid
from keras_vreid.data.images import read_image, read_row, resize
from keras_vreid.data.masks import resize_mask


def test_predicted_masks_fit_an_unseen_site_and_given_ones_win(site, tmp_path):
    cv2.imwrite(str(tmp_path / "mine.png"), np.zeros(read_row(site, 0).shape[:2], np.uint8))
    rows = [f"{file},=cam," for file in files_of(site)]
    (tmp_path / "crops.csv").write_text(
        "\n".join(["path,camera,mask", rows[0] + "mine.png", *rows[1:]])
    )
    result = json.loads(run_vreid("masks", "crops.csv", "-o", "out", "--json", cwd=tmp_path).stdout)
    assert (result["count"], result["given"], result["implausible"]) == (len(site), 1, 1)
    assert read_image(tmp_path / result["sheet"]).std() > 20

    written = vreid.read_sightings(tmp_path / result["manifest"])
    assert set(written.camera) == {"=cam"}
    np.testing.assert_array_equal(read_row(written, 3), read_row(site, 3))
    ours, truths = (
        [read_image(s.file(r, "mask")) > 0 for r in range(len(s))] for s in (written, site)
    )
    assert not ours[0].any()
    assert (
        np.mean([(a & b).sum() / (a | b).sum() for a, b in zip(ours, truths, strict=True)][1:])
        > 0.9
    )


def test_the_masker_agrees_with_keras(site):
    pixels = read_row(site, 0)
    cover = keras.ops.convert_to_numpy(
        vreid.from_preset("segmenter")(resize(pixels, (128, 128))[None])
    )
    assert (
        vreid.Masker().mask(pixels) != resize_mask(cover[0, ..., 0], pixels.shape[:2])
    ).mean() < 0.002
    assert sum(file.stat().st_size for file in vreid.zoo.locate("segmenter").iterdir()) < 5e6


def test_a_bad_image_leaves_no_output_unless_skipped(site, tmp_path):
    crops = vreid.Sightings([site.file(0), "gone.jpg", site.file(2)], vehicle=list("abc"))
    with pytest.raises(vreid.InputError, match=r"gone\.jpg"):
        vreid.write_masks(crops, tmp_path / "out")
    assert not any(tmp_path.iterdir())
    files = vreid.write_masks(crops, tmp_path / "out", skip_bad=True)
    assert list(vreid.read_sightings(files.manifest).vehicle) == ["a", "c"]


def test_the_two_kinds_of_model_are_not_mixed_up(small_model_folder):
    vreid.Masker()
    with pytest.raises(vreid.InputError, match="This is a segmenter"):
        vreid.Embedder("segmenter")
    with pytest.raises(vreid.InputError, match="must be a segmenter"):
        vreid.Masker(small_model_folder)
