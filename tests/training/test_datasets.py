import keras
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import small_model

import keras_vreid as vreid
from keras_vreid.data.images import read_image, resize
from keras_vreid.training import Contrastive, identity_dataset, image_dataset, pair_dataset
from keras_vreid.training.samplers import IdentitySampler, ImageSampler, PairSampler

image_counts = st.lists(st.integers(1, 6), min_size=1, max_size=12).map(lambda c: [2, *c])


def shuffled_labels(counts):
    rng = np.random.default_rng(0)
    return rng.permutation(np.repeat(np.arange(len(counts)), counts)), rng


def batches_of(dataset):
    items = (
        (dataset[i] for i in range(len(dataset))) if hasattr(dataset, "on_epoch_end") else dataset
    )
    return [keras.tree.map_structure(np.asarray, batch) for batch in items]


@given(image_counts, st.integers(1, 20))
def test_an_epoch_of_images_has_every_row(counts, size):
    vehicles, rng = shuffled_labels(counts)
    rows = np.concatenate(list(ImageSampler(vehicles, size).epoch(0, rng)))
    assert set(rows) == set(range(len(vehicles)))


@given(image_counts, st.integers(2, 8), st.integers(2, 4))
def test_identity_batches_are_p_by_k_and_spread_over_cameras(counts, per_batch, views):
    vehicles, rng = shuffled_labels(counts)
    cameras = rng.integers(3, size=len(vehicles))
    for rows in IdentitySampler(vehicles, cameras, per_batch, views).epoch(0, rng):
        groups = rows.reshape(min(per_batch, len(counts)), views)
        assert len(set(vehicles[groups[:, 0]])) == len(groups)
        for group in groups:
            own = vehicles == vehicles[group[0]]
            assert own[group].all()
            assert len(set(group)) == min(views, own.sum())
            assert len(set(cameras[group])) == min(views, len(set(cameras[own])))


@given(image_counts, st.sampled_from([1, 4]))
def test_pairs_have_the_asked_share_of_matches(counts, negatives):
    vehicles, rng = shuffled_labels(counts)
    for rows in PairSampler(vehicles, 10, lambda _: negatives).epoch(0, rng):
        first, second = rows.reshape(2, 10)
        assert (first != second).all()
        assert (vehicles[first] == vehicles[second]).sum() == 10 // (1 + negatives)


def test_training_gets_the_pixels_that_embedding_does_with_their_labels(site):
    ((images, labels),) = batches_of(image_dataset(site, (32, 48), batch_size=1000))
    vehicle_of = {
        resize(read_image(site.file(row)), (32, 48)).tobytes(): site.vehicle[row]
        for row in range(len(site))
    }
    in_order = list(dict.fromkeys(site.vehicle))
    assert [vehicle_of[image.tobytes()] for image in images] == [in_order[n] for n in labels]


def test_a_seed_gives_the_same_augmented_batches(site):
    def images(seed):
        augment = [vreid.layers.RandomViewpoint(zoom=0.2), vreid.layers.RandomCameraResponse()]
        dataset = identity_dataset(site, 32, 4, augment=augment, seed=seed)
        return np.concatenate([batch[0] for batch in batches_of(dataset)])

    assert np.array_equal(images(0), images(0))
    assert not np.array_equal(images(0), images(1))


def test_pairs_train_a_siamese_model(site):
    dataset = pair_dataset(site, 32, pairs=6, negatives=2)
    _, (first, second, same) = batches_of(dataset)[0]
    assert list(same) == list(first == second) == [1, 1, 0, 0, 0, 0]
    model = vreid.models.Siamese(16, small_model(), dropout=0.1)
    model.compile(keras.optimizers.Adam(0.01), ["sparse_categorical_crossentropy"] * 3)
    scores = vreid.training.RetrievalScores(site)
    history = model.fit(dataset, epochs=4, callbacks=[scores], shuffle=False, verbose=0).history
    assert history["loss"][-1] < history["loss"][0]
    assert len(history["val_rank1"]) == 4


def test_keras_callbacks_can_follow_the_map(site, tmp_path):
    model, watch = small_model(), {"monitor": "val_mAP", "mode": "max"}
    model.compile(keras.optimizers.Adam(0.01), Contrastive())
    callbacks = [
        vreid.training.RetrievalScores(site),
        keras.callbacks.ModelCheckpoint(tmp_path / "best.keras", save_best_only=True, **watch),
        keras.callbacks.EarlyStopping(min_delta=1, patience=2, **watch),
        keras.callbacks.TensorBoard(tmp_path / "logs", write_graph=False),
    ]
    dataset = identity_dataset(site, 32, vehicles=8)
    scores = model.fit(dataset, epochs=9, callbacks=callbacks, shuffle=False, verbose=0).history[
        "val_mAP"
    ]
    assert len(scores) == 3
    best = vreid.Embedder(tmp_path / "best.keras", engine="keras")
    assert abs(vreid.evaluate_model(site, best).mAP - max(scores)) < 1e-6
    assert b"epoch_mAP" in next((tmp_path / "logs" / "validation").iterdir()).read_bytes()
