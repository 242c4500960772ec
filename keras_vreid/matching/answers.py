"""What is known for certain about which rows or tracks are one vehicle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keras_vreid.matching.neighbours import Rows

SAME, OPEN, DIFFERENT = 1, 0, -1


@dataclass(frozen=True)
class Answers:
    """Must-link and cannot-link constraints on items, which are rows or tracks.

    Attributes:
        groups: A number for each item. Items that share one are one vehicle.
        is_named: Whether an item's group has a value such as a plate. Two such groups differ.
        apart: Shape (2, pairs). Further groups that are different vehicles.
    """

    groups: Rows
    is_named: NDArray[np.bool_]
    apart: Rows

    @classmethod
    def none(cls, count: int) -> "Answers":
        return cls(np.arange(count), np.zeros(count, bool), np.zeros((2, 0), int))

    def __getitem__(self, items: Rows | NDArray[np.bool_]) -> "Answers":
        return Answers(self.groups[items], self.is_named[items], self.apart)

    def merged(self, of_item: Rows) -> "Answers":
        """Returns the answers for sets of items, numbered from 0, that are each one vehicle."""
        count = of_item.max() + 1
        size = count + max(self.groups.max(), self.apart.max(initial=0)) + 1
        joined = components(np.stack([of_item, count + self.groups]), size)
        is_named = np.bincount(joined[of_item], self.is_named, size) > 0
        return Answers(joined[:count], is_named[joined[:count]], joined[count + self.apart])

    def of_pairs(self, first: Rows, second: Rows) -> NDArray[np.int8]:
        """Returns SAME, DIFFERENT or OPEN for each pair of items."""
        one, other = self.groups[first], self.groups[second]
        differ = self.is_named[first] & self.is_named[second]
        if self.apart.size:
            size = max(self.groups.max(), self.apart.max()) + 1
            differ |= np.isin(one * size + other, self.apart * size + self.apart[::-1])
        return np.where(one == other, SAME, np.where(differ, DIFFERENT, OPEN)).astype(np.int8)

    def with_links(self, first: Rows, second: Rows) -> Rows:
        """Numbers the vehicles that the groups and these links make, in order of first item."""
        links = np.concatenate([consecutive(self.groups), np.stack([first, second])], axis=1)
        return components(links, len(self.groups))

    def spoiling(self, of_item: Rows) -> NDArray[np.bool_]:
        """Marks the items whose sets, if merged, would put different vehicles together."""
        joined = self.merged(of_item)
        groups = joined.groups[of_item]
        named = np.unique(np.stack([groups, self.groups])[:, self.is_named], axis=1)[0]
        twice_named = named[1:][np.diff(named) == 0]
        return np.isin(groups, [*twice_named, *joined.apart[0, joined.apart[0] == joined.apart[1]]])


def consecutive(groups: Rows) -> Rows:
    """Pairs each item with the next of its group, in shape (2, pairs)."""
    order = np.argsort(groups, kind="stable")
    return np.stack([order[:-1], order[1:]])[:, np.diff(groups[order]) == 0]


def components(edges: Rows, count: int) -> Rows:
    """Numbers the connected components of a graph of `count` nodes, by their first nodes."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(edges.shape[1]), tuple(edges)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)
