"""Makes candidate pairs compete, as a track can have only one true next sighting."""

import numpy as np

from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows

_MESSAGE_PASSES = 4
# No camera is taken to have a match for more than this share of its tracks.
_FULLEST = 0.95


class Slots:
    """Belief propagation over a matching. A pair needs a slot of each of its tracks.

    With times, a track has one slot for its next sighting and one for its previous. Without, it
    has one for each other camera.
    """

    def __init__(self, cameras: Rows, first: Rows, second: Rows, is_timed: bool) -> None:
        ends, kinds = np.stack([first, second]), max(2, int(cameras.max()) + 1)
        kind = np.array([[0], [1]]) if is_timed else cameras[ends[::-1]]
        self._slots: Rows = np.unique(ends * kinds + kind, return_inverse=True)[1].reshape(
            ends.shape
        )
        groups, of_slot = np.unique(cameras[ends] * kinds + kind, return_inverse=True)
        self._groups, self._sizes = (
            of_slot.reshape(ends.shape),
            np.bincount(cameras)[groups // kinds],
        )
        self._empty: Values = np.full(len(groups), 0.5)
        self._room: Values = np.ones(ends.shape)

    def keep(self, pairs: np.ndarray) -> None:
        """Drops all but these pairs."""
        self._slots, self._groups = self._slots[:, pairs], self._groups[:, pairs]
        self._room = self._room[:, pairs]

    def given_vacancies(self, log_odds: Values) -> Values:
        """Raises the log-odds where slots seldom stay empty, as a weak match is then likely."""
        return log_odds - np.log(self._empty)[self._groups].sum(axis=0)

    def compete(self, log_odds: Values) -> Values:
        """Turns each pair's log-odds by itself into its log-odds given the other candidates.

        Each call goes on from the last, and learns how often each camera's slots stay empty.
        """
        odds, room = np.exp(log_odds.clip(-40, 25)), self._room
        for side in (0, 1) * _MESSAGE_PASSES:
            room[side] = self._room_for(odds * room[1 - side], side)
        # Messages that have not settled could give two pairs the whole of one slot.
        least_room = np.minimum(room[0], self._room_for(odds * room[1], 0)) * room[1]
        odds *= least_room
        taken = np.bincount(self._groups.ravel(), np.tile(odds / (1 + odds), 2), len(self._sizes))
        self._empty = 1 - np.minimum(taken / (self._sizes + 2), _FULLEST)
        return np.minimum(log_odds, 25) + np.log(least_room)

    def _room_for(self, claims: Values, side: int) -> Values:
        """Returns the chance that a pair's slot is free of the other claims on it."""
        totals = np.bincount(self._slots[side], claims)[self._slots[side]]
        return 1 / (1 + np.maximum(totals - claims, 0))
