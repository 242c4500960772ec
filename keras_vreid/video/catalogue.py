"""Which videos an output folder holds, so that each piece of footage is used once."""

import logging
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from keras_vreid.atomic import atomic_file
from keras_vreid.formats import JsonFormat
from keras_vreid.video.clips import CATALOGUE_FILE, Clip
from keras_vreid.video.footage import Footage
from keras_vreid.video.scans import SCAN_FILE

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A clip, and the folder of its scan, which is named after all that decides the scan."""

    clip: Clip
    footage: Footage
    folder: str


@dataclass
class Catalogue:
    """What `command` has put into a folder.

    Attributes:
        known: Each file's size, time of change and footage, so that it is read only once.
        is_unfinished: Whether a run is under way, or was killed.
    """

    command: str
    entries: list[Entry] = field(default_factory=list)
    known: dict[str, tuple[int, int, Footage]] = field(default_factory=dict)
    is_unfinished: bool = False

    @classmethod
    def read(cls, folder: Path) -> "Catalogue | None":
        file = folder / CATALOGUE_FILE
        return _FORMAT.read(file) if file.exists() else None

    def write(self, folder: Path) -> None:
        with atomic_file(folder / CATALOGUE_FILE) as staging:
            staging.write_bytes(_FORMAT.encode(self))

    def footage_of(self, file: str) -> Footage:
        facts = Path(file).stat()
        state = facts.st_size, facts.st_mtime_ns
        if self.known.get(file, ())[:2] != state:
            self.known[file] = *state, Footage.of(Path(file))
        return self.known[file][2]

    def remove_other_scans(self, scans: Path) -> None:
        """Deletes the scans, and their contact sheets, that no entry needs."""
        needed = {entry.folder for entry in self.entries}
        for folder in scans.glob("video-*"):
            is_scan = re.fullmatch("video-[0-9a-f]+", folder.name) and (folder / SCAN_FILE).exists()
            if is_scan and folder.name not in needed:
                folder.with_suffix(".png").unlink(missing_ok=True)
                shutil.rmtree(folder)


_FORMAT = JsonFormat(Catalogue, "a list of videos")


def merged(earlier: list[Entry], new: list[Entry]) -> tuple[list[Entry], dict[Entry, Entry]]:
    """Returns the entries to use, and for each new one that repeats footage, the one that is used.

    A new entry replaces an earlier one of its camera that it corrects or continues.
    """
    starts = {(e.clip.camera, e.clip.file, e.clip.start) for e in new}
    contents = {(e.clip.camera, e.clip.file, e.footage) for e in new}
    standing = [
        each
        for each in earlier
        if (each.clip.camera, each.clip.file, each.clip.start) not in starts
        and (each.clip.camera, each.clip.file, each.footage) not in contents
    ]
    # Of two copies the first is used, as a feed that has stalled repeats what it has shown.
    ordered = [*standing, *sorted(new, key=lambda each: each.clip.start or 0)]
    originals: dict[tuple[str, Footage], Entry] = {}
    for each in ordered:
        originals.setdefault((each.clip.camera, each.footage), each)
    longer: dict[Entry, Entry] = {}
    alike: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for each in sorted(originals.values(), key=lambda each: -each.footage.frames):
        others = alike[each.clip.camera, each.footage.opening]
        wholes = (o for o in others if each.footage.is_start_of(o.footage, Path(o.clip.file)))
        if whole := next(wholes, None):
            longer[each] = whole
        else:
            others.append(each)
    repeats = {}
    for each in new:
        original = originals[each.clip.camera, each.footage]
        if (used := longer.get(original, original)) != each:
            repeats[each] = used
            logger.info(f"{each.clip.name} repeats {used.clip.name}, so it is not used.")
    return [each for each in originals.values() if each not in longer], repeats
