"""A FAISS index of a gallery's older rows. It proposes candidates, and is always safe to delete."""

import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_vreid.atomic import atomic_file
from keras_vreid.data.vectors import Vectors
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.selection import Selection

INDEX_FORMAT = 1
SAMPLES_A_LIST = 40

_FAISS = "faiss"
_TRIAL_QUERIES, _TRIAL_MATCHES, _WANTED_RECALL = 100, 10, 0.985
# So few are quicker to score exactly than to find in the lists.
_FEW = 400
_COUNTING_STEP = 16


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

    Attributes:
        generation: The store's, when the index was last true of it.
        last_id: Every row up to this one is in the index.
        depth: The share of the rows that a search must scan to find the best matches.
        lists: Each place's list, or -1 if its row was erased.
    """

    generation: str
    last_id: int
    depth: float
    entries: Entries
    lists: NDArray[np.int32]
    faiss_index: Any

    @classmethod
    def train(cls, generation: str, sample: Vectors, lists: int) -> "Index":
        import faiss

        index: Any = faiss.index_factory(
            sample.shape[1], f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT
        )
        index.cp.min_points_per_centroid = 1
        index.train(sample)
        return cls(generation, 0, 1.0, NO_ENTRIES, np.zeros(0, np.int32), index)

    def extend(self, parts: Iterable[tuple[Entries, Vectors]]) -> None:
        from faiss import swig_ptr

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
            if np.count_nonzero(chosen) <= max(_FEW, count):
                ids = self.entries.ids[chosen]
                return [ids[ids >= 0]] * len(queries)
            counted = counted[chosen[::_COUNTING_STEP]]
            bits = np.packbits(chosen, bitorder="little")
            selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        # A filter thins the lists out, so more of them are probed for as many rows as without it.
        index, wanted = self.faiss_index, 2 * count + 16
        sizes = _COUNTING_STEP * np.bincount(counted + 1, minlength=index.nlist + 1)[1:]
        enough = max(self.depth * index.ntotal, 4 * wanted)
        found = []
        for query, order in zip(queries, index.quantizer.assign(queries, index.nlist), strict=True):
            probes = int(np.cumsum(sizes[order]).searchsorted(enough)) + 1
            places = self._search(query[None], wanted, probes, selector)[1][0]
            found.append(self.entries.ids[places[places >= 0]])
        return found

    def _search(self, queries: Vectors, count: int, probes: int, selector: Any = None) -> Any:
        import faiss

        settings = faiss.SearchParametersIVF()
        settings.nprobe, settings.sel = min(probes, self.faiss_index.nlist), selector
        return self.faiss_index.search(queries, count, params=settings)

    def save(self, file: Path) -> None:
        import faiss

        own = {name: getattr(self, name) for name in ("generation", "last_id", "depth", "lists")}
        with atomic_file(file) as staging:
            with staging.open("wb") as stream:
                np.savez(stream, format=INDEX_FORMAT, **own, **self.entries._asdict())
            # Streamed, because a serialized copy would double the memory.
            with (
                zipfile.ZipFile(staging, "a") as archive,
                archive.open(_FAISS, "w", force_zip64=True) as entry,
            ):
                faiss.write_index(self.faiss_index, faiss.PyCallbackIOWriter(entry.write))  # type: ignore[attr-defined]

    @staticmethod
    def header(file: Path) -> tuple[str, int]:
        """Returns a file's generation and last id, without reading the rest."""
        try:
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                if stored["format"] == INDEX_FORMAT:
                    return str(stored["generation"]), int(stored["last_id"])
        except Exception:  # Damage surfaces as many kinds of error, and each means "make it again".
            pass
        return "", 0

    @classmethod
    def load(cls, file: Path) -> "Index | None":
        import faiss

        try:
            with file.open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                generation, last_id, depth = (
                    stored[name].item() for name in ("generation", "last_id", "depth")
                )
                entries = Entries._make(stored[name] for name in Entries._fields)
                with stored.zip.open(_FAISS) as entry:
                    index = faiss.read_index(faiss.PyCallbackIOReader(entry.read))  # type: ignore[attr-defined]
                    # Reading to the end checks the entry's CRC.
                    entry.read()
                return cls(generation, last_id, depth, entries, stored["lists"], index)
        except Exception:
            return None
