"""Counts the junction's clips with each detector, and rewrites the table in docs/methods.md."""

import argparse
import tempfile
from pathlib import Path

from scripts.harness import GeneratedTable
from scripts.junction import Junction, downward_counts

HEADER = ["detector", "too many", "too few", "miscounted", "crossings the wrong way"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("junction", type=Path, help="the clips, with their counts.csv")
    parser.add_argument("--yolox", type=Path, help="YOLOX-nano's ONNX file")
    arguments = parser.parse_args()
    settings = {"DETR, the default": {}, "DETR, `--rate 0.5`": {"rate": 0.5}}
    if arguments.yolox:
        settings["YOLOX-nano"] = {"detector": arguments.yolox}
    junction, rows = Junction(arguments.junction), []
    for name, options in settings.items():
        with tempfile.TemporaryDirectory() as scratch:
            survey = junction.survey(Path(scratch), **options)
        counts = downward_counts(survey)
        errors = junction.errors(counts)
        over, under = sum(e for e in errors if e > 0), -sum(e for e in errors if e < 0)
        share = f"{(over + under) / junction.vehicles:.1%}"
        rows.append([name, over, under, share, len(survey.crossings) - counts.total()])
        print(*rows[-1], errors, sep=" | ", flush=True)
    GeneratedTable("methods.md", "counting").write(HEADER, rows)


if __name__ == "__main__":
    main()
