"""A FAISS index of a gallery's older rows. It proposes candidates, and is always safe to delete."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_vreid.data.vectors import Vectors
from keras_vreid.gallery.index_file import StoredLists, read_arrays, write_index
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.selection import Selection

SAMPLES_A_LIST = 40

_TRIAL_QUERIES, _TRIAL_MATCHES, _WANTED_RECALL = 100, 10, 0.985
# So few are quicker to score exactly than to find in the lists.
_FEW = 400
_COUNTING_STEP = 16
# A row from the database takes about as long as this many from the index's file.
_DATABASE_COST = 30
_SAVED = "generation", "last_id", "depth", "lists", "trained"


class Entries(NamedTuple):
    """What filters need of some rows. A camera is a hash, so that no name outlives its rows."""

    ids: Rows
    cameras: NDArray[np.uint32]
    times: NDArray[np.float64]

    def selected(self, selection: Selection) -> NDArray[np.bool_]:
        """May also pick a camera with the same hash, which the store then rules out."""
        chosen = selection.in_time(self.times)
        if selection.cameras is not None:
            chosen &= np.isin(self.cameras, np.unique(camera_hashes(selection.cameras)))
        return chosen

    def joined(self, *later: "Entries") -> "Entries":
        parts: list[Any] = [self, *later]
        return Entries._make(map(np.concatenate, zip(*parts, strict=True)))


NO_ENTRIES = Entries(np.zeros(0, np.int64), np.zeros(0, np.uint32), np.zeros(0))


def camera_hashes(names: Iterable[str]) -> NDArray[np.uint32]:
    return np.array([zlib.crc32(name.encode(errors="replace")) for name in names], np.uint32)


def lists_for(count: int) -> int:
    return 2 ** round(np.log2(count) / 2)


@dataclass
class Index:
    """Inverted lists of 8-bit vectors. FAISS knows a row by its place in `entries`.

    A loaded index reads each list from its file when a search first needs it, so that one search
    reads only a few. Any method may then raise `UnreadableIndex`.

    Attributes:
        generation: The store's, when the index was last true of it.
        last_id: Every row up to this one is in the index.
        depth: The share of the rows that a search must scan to find the best matches.
        lists: Each place's list, or -1 if its row was erased.
        trained: The FAISS index before any row was added, serialized.
        stored, unread: The lists in the file, and the numbers of those not yet read from it.
        spent: What searches have cost by leaving lists unread, in rows of the file.
    """

    generation: str
    last_id: int
    depth: float
    entries: Entries
    lists: NDArray[np.int32]
    trained: NDArray[np.uint8]
    faiss_index: Any
    stored: StoredLists | None = None
    unread: set[int] = field(default_factory=set)
    spent: int = 0

    @classmethod
    def train(cls, generation: str, sample: Vectors, lists: int) -> "Index":
        import faiss

        index: Any = faiss.index_factory(
            sample.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT
        )
        index.cp.min_points_per_centroid = 1
        index.train(sample)
        trained = faiss.serialize_index(index)
        return cls(generation, 0, 1.0, NO_ENTRIES, np.zeros(0, np.int32), trained, index)

    def read_lists(self, numbers: Iterable[int] | None = None) -> None:
        """Brings these lists into memory, or all of them."""
        from faiss import swig_ptr

        wanted = sorted(self.unread if numbers is None else self.unread.intersection(numbers))
        if not (wanted and self.stored):
            return
        index = self.faiss_index
        for number, content in zip(wanted, self.stored.read(wanted), strict=True):
            count = len(content) // (8 + index.code_size)
            places = np.frombuffer(content, np.int64, count)
            codes = np.frombuffer(content, np.uint8, offset=places.nbytes)
            index.invlists.add_entries(number, count, swig_ptr(places), swig_ptr(codes))
            index.ntotal += count
            self.unread.remove(number)

    def extend(self, parts: Iterable[tuple[Entries, Vectors]]) -> None:
        from faiss import swig_ptr

        self.read_lists()
        entries, lists, places = [], [self.lists], len(self.lists)
        for part, vectors in parts:
            homes = self.faiss_index.quantizer.assign(vectors, 1).ravel()
            # Held by name, because FAISS gets bare pointers to them.
            arrays: Any = (
                np.ascontiguousarray(vectors, np.float32),
                places + np.arange(len(homes)),
                homes,
            )
            self.faiss_index.add_core(len(homes), *map(swig_ptr, arrays))
            places, self.last_id = places + len(homes), int(part.ids[-1])
            entries.append(part)
            lists.append(homes.astype(np.int32))
        self.entries = self.entries.joined(*entries)
        self.lists = np.concatenate(lists)

    def tune(self, sample: Vectors) -> None:
        """Sets `depth` from how far down the lists these rows' own best matches lie."""
        queries, index = sample[:_TRIAL_QUERIES], self.faiss_index
        _, matches = self._search(queries, _TRIAL_MATCHES + 1, index.nlist)
        sizes, depths = np.bincount(self.lists[self.lists >= 0], minlength=index.nlist), []
        for order, found in zip(index.quantizer.assign(queries, index.nlist), matches, strict=True):
            scanned = np.empty(index.nlist)
            scanned[order] = np.cumsum(sizes[order]) / sizes.sum()
            # The best match of a stored row is itself.
            depths += scanned[self.lists[found[1:]]].tolist()
        # A new vehicle has no frames of its own track to find, so its matches lie further down.
        self.depth = max(float(np.quantile(depths, _WANTED_RECALL)), 20 / index.nlist)

    def erase(self, ids: Rows, generation: str) -> None:
        self.read_lists()
        places = np.flatnonzero(np.isin(self.entries.ids, ids))
        self.faiss_index.remove_ids(places)
        columns: list[Any] = [*self.entries, self.lists]
        for column, blank in zip(columns, (-1, 0, np.nan, -1), strict=True):
            column[places] = blank
        self.generation = generation

    def candidates(self, queries: Vectors, count: int, selection: Selection) -> list[Rows]:
        """Returns the ids among which each query's `count` best matches nearly always are."""
        import faiss

        chosen, counted, selector = None, self.lists[::_COUNTING_STEP], None
        if selection:
            chosen = self.entries.selected(selection)
            rows = int(np.count_nonzero(chosen))
            if rows <= max(_FEW, count) or self._is_quicker_unread(rows * len(queries)):
                ids = self.entries.ids[chosen]
                return [ids[ids >= 0]] * len(queries)
            counted = counted[chosen[::_COUNTING_STEP]]
            bits = np.packbits(chosen, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        # A filter thins the lists out, so more of them are probed for as many rows as without it.
        index, wanted = self.faiss_index, 2 * count + 16
        sizes = _COUNTING_STEP * np.bincount(counted + 1, minlength=index.nlist + 1)[1:]
        enough = max(self.depth * len(self.lists), 4 * wanted)
        found = []
        for query, order in zip(queries, index.quantizer.assign(queries, index.nlist), strict=True):
            probes = int(np.cumsum(sizes[order]).searchsorted(enough)) + 1
            self.read_lists(order[:probes].tolist())
            places = self._search(query[None], wanted, probes, selector)[1][0]
            found.append(self.entries.ids[places[places >= 0]])
        return found

    def _is_quicker_unread(self, rows: int) -> bool:
        """Says whether to score so many rows from the database, and leave the lists unread.

        A narrow filter probes every list. Reading them all pays only over many searches, so it
        waits until the searches so far have cost as much.
        """
        spent = self.spent + _DATABASE_COST * rows
        if is_quicker := spent < len(self.lists) - self.faiss_index.ntotal and bool(self.unread):
            self.spent = spent
        return is_quicker

    def _search(self, queries: Vectors, count: int, probes: int, selector: Any = None) -> Any:
        import faiss

        settings = faiss.SearchParametersIVF()
        settings.nprobe, settings.sel = min(probes, self.faiss_index.nlist), selector
        return self.faiss_index.search(queries, count, params=settings)

    def save(self, file: Path) -> None:
        self.read_lists()
        own = {name: getattr(self, name) for name in _SAVED}
        write_index(file, self._list_contents(), own | self.entries._asdict())

    def _list_contents(self) -> Iterator[bytes]:
        """Yields each list's places followed by its codes, one list at a time to save memory."""
        from faiss.contrib.inspect_tools import get_invlist

        for number in range(self.faiss_index.nlist):
            places, codes = get_invlist(self.faiss_index.invlists, number)
            yield places.tobytes() + codes.tobytes()

    @classmethod
    def load(cls, file: Path) -> "Index":
        import faiss

        arrays = read_arrays(file, (*_SAVED, *Entries._fields, "offsets", "checksums"))
        generation, last_id, depth, lists, trained = (arrays[name] for name in _SAVED)
        return cls(
            str(generation),
            int(last_id),
            float(depth),
            Entries._make(arrays[name] for name in Entries._fields),
            lists,
            trained,
            faiss.deserialize_index(trained),
            StoredLists(file, arrays["offsets"], arrays["checksums"]),
            set(range(len(arrays["checksums"]))),
        )
