"""A road camera's clips, whose `counts.csv` has the fewest and most that cross a line."""

import csv
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras_vreid as vreid
from keras_vreid.data.writing import write_rows
from keras_vreid.workflows.surveying import Survey

LINE = (85, 235, 340, 235)


class Junction:
    """`every` takes only each nth clip."""

    def __init__(self, folder: Path, every: int = 1) -> None:
        with (folder / "counts.csv").open(encoding="utf-8") as table:
            self._rows = list(csv.DictReader(table))[::every]
        self.videos = [folder.resolve() / row["video"] for row in self._rows]
        self.vehicles = sum(int(row["fewest"]) for row in self._rows)

    def survey(self, folder: Path, **options: Any) -> Survey:
        folder.mkdir(exist_ok=True)
        rows = [[v, "junction", r["start"]] for v, r in zip(self.videos, self._rows, strict=True)]
        write_rows(folder / "videos.csv", [["video", "camera", "start"], *rows])
        write_rows(folder / "lines.csv", [["x1", "y1", "x2", "y2"], LINE])
        lines = folder / "lines.csv"
        return vreid.survey(folder / "videos.csv", folder / "out", lines=lines, **options)

    def errors(self, counts: Mapping[str, int]) -> list[int]:
        """Returns how far each clip's count lies above or below its true range."""
        return [
            (n := counts.get(row["video"], 0)) - min(max(n, int(row["fewest"])), int(row["most"]))
            for row in self._rows
        ]

    def miscounted(self, counts: Mapping[str, int]) -> int:
        return sum(map(abs, self.errors(counts)))


def downward_counts(survey: Survey) -> Counter[str]:
    return Counter(Path(r["video"]).name for r in survey.crossings if r["direction"] == "down")
