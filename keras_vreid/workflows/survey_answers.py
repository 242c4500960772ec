"""What a user tells a survey: columns added to its passes, and decisions on its crops."""

from collections.abc import Sequence
from pathlib import Path

from keras_vreid.data.labels import as_labels
from keras_vreid.data.table import load_table
from keras_vreid.errors import InputError, suggest
from keras_vreid.traffic.decisions import Decision
from keras_vreid.video.counting import Counted, Row

OwnColumns = dict[str, dict[str, str]]


def read_own_columns(files: Sequence[Path], ours: Sequence[str]) -> OwnColumns:
    """Returns the columns that a user added to tables of passes, with their values by track."""
    own: OwnColumns = {}
    for file in (file for file in files if file.exists()):
        table = load_table(file, {"track": "track"}, allow_empty=True)
        for name in (name for name in table.columns if name not in ours):
            if "track" not in table.columns:
                raise table.missing("track", "A survey keeps your own columns by it.")
            cells = as_labels(table.columns["track"]), as_labels(table.columns[name])
            own.setdefault(name, {}).update(zip(*cells, strict=True))
    return own


def with_own_columns(rows: list[Row], own: OwnColumns) -> list[Row]:
    return [row | {name: own[name].get(row["track"], "") for name in own} for row in rows]


def require_known(known: str | None, own: OwnColumns, file: Path) -> None:
    choices = [*own, "given_track"]
    if known and known not in choices:
        raise InputError(
            f'{file} has no column "{known}" of yours. Run the survey, add that column to the '
            f"file, fill in what you know, and run it again. {suggest(known, choices)}"
        )


def on_listed_crops(
    decisions: Sequence[Decision], passes: dict[str, Counted], listed: dict[str, str]
) -> list[Decision]:
    """Moves each decision to a crop that is still listed, as new video can give better ones.

    Args:
        decisions: On any crops of the survey.
        passes: The pass of each crop that was ever kept, by its path.
        listed: The track of each crop that is listed now, by its path.
    """
    crop_of = {track: path for path, track in listed.items()}

    def moved(path: str, place: str) -> str:
        if not path or path in listed:
            return path
        if path not in passes or passes[path].track not in crop_of:
            raise InputError(f"{place}: {path} is not a crop of this survey.")
        return crop_of[passes[path].track]

    return [d._replace(a=moved(d.a, d.place), b=moved(d.b, d.place)) for d in decisions]
