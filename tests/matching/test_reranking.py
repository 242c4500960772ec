import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_vreid as vreid
from keras_vreid.matching import neighbours, unit_vectors


def clustered(seed, count):
    rng = np.random.default_rng(seed)
    return unit_vectors(
        rng.normal(size=(8, 12))[rng.integers(8, size=count)] + rng.normal(size=(count, 12))
    )


def by_the_paper(units, k1, k2, weight):
    """Zhong et al.'s equations, with sets and dense arrays."""
    squared = np.square(units[:, None].astype(float) - units).sum(axis=2)
    squared /= squared.max(axis=1, keepdims=True)
    order = squared.argsort(axis=1)

    def reciprocal(i, k):
        return {j for j in order[i, : k + 1] if i in order[j, : k + 1]}

    codes = np.zeros_like(squared)
    for i in range(len(units)):
        own = reciprocal(i, k1)
        halves = [reciprocal(j, round(k1 / 2)) for j in own]
        members = list(own.union(*(h for h in halves if 3 * len(h & own) > 2 * len(h))))
        codes[i, members] = np.exp(-squared[i, members]) / np.exp(-squared[i, members]).sum()
    codes = codes[order[:, :k2]].mean(axis=1)
    shared, either = (f(codes[:, None], codes).sum(axis=2) for f in (np.minimum, np.maximum))
    return (1 - weight) * (1 - shared / either) + weight * squared


@settings(max_examples=15)
@given(
    st.integers(0, 10**6),
    st.integers(3, 90),
    st.sampled_from([(20, 6, 0.3), (5, 1, 0.0), (4, 9, 0.7)]),
)
def test_sparse_reranking_equals_the_dense_equations(seed, count, options):
    units, split = clustered(seed, count), count // 3
    k1, k2, weight = options
    actual = vreid.rerank(3 * units[:split], units[split:], k1=k1, k2=k2, weight=weight)
    np.testing.assert_allclose(actual, by_the_paper(units, *options)[:split, split:], atol=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("tile", [8, 64, 1024])
def test_tiled_neighbours_equal_a_plain_sort(monkeypatch, tile, grouped):
    monkeypatch.setattr(neighbours, "_TILE", tile)
    units, groups = clustered(0, 150), np.arange(150) // 70 if grouped else None
    cosines = units @ units.T
    found = neighbours.all_neighbours(units, 11, groups)
    np.testing.assert_allclose(found.lowest, cosines.min(axis=1), atol=1e-6)
    if grouped:
        cosines[groups[:, None] == groups] = -9
    np.testing.assert_array_equal(found.rows, np.argsort(-cosines, axis=1)[:, :11])


def test_identical_embeddings_stay_finite_and_do_not_score():
    distances = vreid.rerank(np.ones((20, 4)), np.ones((60, 4)))
    assert np.isfinite(distances).all()
    assert vreid.evaluate(distances, np.arange(20), np.arange(60) % 20).mAP < 0.25


def test_query_expansion_is_a_weighted_mean():
    units = clustered(1, 40)
    cosines = units[1:] @ units[0]
    best = np.argsort(-cosines)[:4]
    expected = unit_vectors([units[0] + cosines[best] ** 3 @ units[1:][best]])
    np.testing.assert_allclose(vreid.expand_queries(units[:1], units[1:], 4), expected, atol=1e-6)


def test_the_blockwise_form_scores_as_the_matrix_does():
    units, vehicles = clustered(2, 90), np.arange(90) % 9
    data = vreid.Sightings(
        map(str, range(90)), vehicle=vehicles, split=["query"] * 20 + ["gallery"] * 70
    )
    distances = vreid.rerank(vreid.expand_queries(units[:20], units[20:], 3), units[20:])
    expected = vreid.evaluate(distances, vehicles[:20], vehicles[20:]).mAP
    assert vreid.evaluate_embeddings(units, data, expand=3, rerank=True).mAP == pytest.approx(
        expected
    )
