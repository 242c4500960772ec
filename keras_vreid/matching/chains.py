"""What a pair's likely earlier and later sightings say about it."""

import numpy as np

from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows

_STEPS = 3


class Chains:
    """For each track, itself and the few tracks that likely links lead to, back and forward.

    Args:
        links: Shape (2, links). The earlier and the later track of each likely link.
        count: The number of tracks.
    """

    def __init__(self, links: Rows, count: int) -> None:
        first, second = links
        self._past, self._future = _walk(second, first, count), _walk(first, second, count)

    def means(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Averages a value or a vector over each track's past, and over its future."""
        from scipy.sparse import csr_array

        def mean_over(chain: Rows) -> np.ndarray:
            step, track = np.nonzero(chain >= 0)
            shares = (1 / np.bincount(track))[track].astype(np.float32)
            return csr_array((shares, (track, chain[step, track])), (len(rows),) * 2) @ rows

        return mean_over(self._past), mean_over(self._future)

    def own_cosines(self, past: Vectors, future: Vectors, pairs: Rows) -> Values:
        """Returns the mean cosine within each pair's two chains, or NaN if both are one track.

        `past` and `future` are the `means` of the unit vectors.
        """
        sums, counts = np.zeros((2, pairs.shape[1]))
        for chain, means, ends in zip(
            (self._past, self._future), (past, future), pairs, strict=True
        ):
            sizes = (chain >= 0).sum(axis=0)
            sums += (sizes**2 * np.einsum("ij,ij->i", means, means) - sizes)[ends]
            counts += (sizes**2 - sizes)[ends]
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    def closes_loop(self, cameras: Rows, first: Rows, second: Rows) -> np.ndarray:
        """Marks the pairs that would take a vehicle back to a camera that it has just passed."""
        passed, ahead = (
            np.where(chain < 0, missing, cameras[chain]).astype(np.int16)[:, ends]
            for chain, ends, missing in ((self._past, first, -1), (self._future, second, -2))
        )
        return np.asarray((passed[:, None] == ahead).any(axis=(0, 1)))


def log_ratio_of_kinds(kinds: Rows, matches: Values, strangers: Values) -> Values:
    """Returns how much commoner each pair's kind is among matches than among strangers.

    Args:
        kinds: A number from 0 for each pair.
        matches, strangers: Each pair's weight as an example of either.
    """
    seen = np.bincount(kinds, matches)
    due = np.bincount(kinds, strangers) * seen.sum() / max(strangers.sum(), 1e-12)
    return np.log((seen + 1) / (due + 1))[kinds]


def _walk(starts: Rows, ends: Rows, count: int) -> Rows:
    """Returns the tracks that are 0, 1 and more links on from each track, or -1."""
    following, steps = np.full(count + 1, -1), [np.arange(count)]
    following[starts] = ends
    for _ in range(_STEPS):
        steps.append(following[steps[-1]])
    return np.stack(steps)
