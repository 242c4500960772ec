"""The commands that read video."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import keras_vreid as vreid
from keras_vreid.cli import options, printing
from keras_vreid.errors import InputError

Videos = Annotated[
    Path,
    Argument(metavar="VIDEOS", help="A video, a folder, or a table of video, camera and start."),
]


@dataclass
class VideoOptions:
    """Whose videos these are, and how their vehicles are found."""

    camera: Annotated[str | None, Option(help="The camera's name.")] = None
    start: Annotated[
        str | None, Option(help='One video\'s first frame: "2026-04-03 10:15:00".')
    ] = None
    name_pattern: Annotated[
        str | None, Option(help="How file names read, like {camera}_%d%m%Y_%H%M%S.")
    ] = None
    day_first: options.DayFirst = None
    time_zone: options.TimeZone = None
    skip_bad: Annotated[bool, Option("--skip-bad", help="List unreadable videos, and go on.")] = (
        False
    )
    detector: Annotated[
        str, Option(help="detr, a folder of its weights, or YOLOX's or Ultralytics' .onnx file.")
    ] = "detr"
    detector_size: Annotated[
        int | None, Option(metavar="PIXELS", help="The longer side. More finds smaller vehicles.")
    ] = None
    rate: Annotated[
        float | None, Option(help="Frames a second to detect.  [default: 1 for DETR, else 3]")
    ] = None
    classes: Annotated[
        str | None, Option(help="The classes to keep, like car,bus or 0=van,1=lorry.")
    ] = None
    min_score: Annotated[
        float | None, Option(help="The score from which a box starts a track.")
    ] = None
    per_track: Annotated[int, Option(min=1, help="The most crops that a track keeps.")] = 3
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Spread the videos over Ray: local, or auto.")
    ] = None
    boxes: Annotated[
        Path | None, Option(help="Your own boxes: MOTChallenge text, a table, or YOLO labels.")
    ] = None
    box_format: Annotated[
        Literal["mot", "ground-truth", "boxmot", "old-boxmot"] | None,
        Option(help="What wrote nine-column text."),
    ] = None
    box_size: Annotated[
        str | None, Option(metavar="WxH", help="The frame size that the boxes were made at.")
    ] = None
    first_frame: Annotated[
        int | None, Option(min=0, max=1, help="Whether the boxes' frames count from 0 or 1.")
    ] = None
    stride: Annotated[
        int | None, Option(min=1, help="The frame stride, if it renumbered the boxes' frames.")
    ] = None
    sixth_column: Annotated[
        Literal["score", "track"] | None, Option(help="What follows the box in YOLO labels.")
    ] = None

    def settings(self) -> dict[str, Any]:
        settings = asdict(self)
        if self.classes is not None:
            settings["classes"] = re.split(r" *, *|(?<=\d) +(?=\d)", self.classes.strip())
        if self.box_size is not None:
            if not (match := re.fullmatch(r"(\d+) *[xX,] *(\d+)", self.box_size)):
                raise InputError(f'--box-size must be like 1920x1080. Received "{self.box_size}".')
            settings["box_size"] = int(match[1]), int(match[2])
        return settings


def survey(
    videos: Videos,
    out: Annotated[Path, Option("--out", "-o", help="A new folder, or an earlier survey's.")],
    lines: Annotated[
        Path | None, Option(help="A table of camera, line, x1, y1, x2 and y2, in pixels.")
    ] = None,
    exclude: Annotated[
        Path | None, Option(help="Regions to leave out: a table of camera, region, x and y.")
    ] = None,
    interval: Annotated[float, Option(metavar="MINUTES", help="The counts' period.")] = 15,
    annotate: Annotated[
        bool, Option("--annotate", help="Write each video with boxes, lines and counts.")
    ] = False,
    journeys: Annotated[bool, Option(help="Link vehicles between the cameras.")] = True,
    model: Annotated[
        str | None, Option("--model", "-m", help="The model for journeys.  [default: default]")
    ] = None,
    distances: options.Distances = None,
    known: options.Known = None,
    decisions: options.Decisions = None,
    clock_offset: options.ClockOffsets = None,
    json: options.Json = False,
    *,
    reading: VideoOptions,
) -> None:
    """Count the vehicles in videos, and find their journeys between cameras."""
    result = vreid.survey(
        videos,
        out,
        lines=lines,
        exclude=exclude,
        interval=interval,
        annotate=annotate,
        journeys=journeys,
        model=model,
        distances=distances,
        known=known,
        decisions=decisions,
        clock_offsets=options.clock_offsets(clock_offset),
        **reading.settings(),
    )
    if json:
        return printing.show_json(result.to_dict())
    minutes = sum(row["seconds"] or 0 for row in result.videos) / 60
    print(
        f"{len(result.passes)} passes in {minutes:.1f} minutes of video. "
        f"{len(result.stationary)} tracks never moved, and are not counted."
    )
    for total in result.totals():
        place = ", ".join(filter(None, (total["camera"], total["line"], total["direction"])))
        classes = ", ".join(f"{name} {count}" for name, count in total["classes"].items())
        is_classified = total["classes"].keys() - {"vehicle"}
        print(f"  {place}: {total['count']}" + (f" ({classes})" if is_classified else ""))
    task = "check the lines" if lines else "choose count lines for --lines"
    print(f"The counts are in {out / 'counts.csv'}. Look in {out / 'cameras'} to {task}.")
    if result.site:
        printing.show_site(result.site)
        print(f"Each trip between cameras is in {out / 'trips.csv'}.")


def crop(
    videos: Videos,
    out: Annotated[Path, Option("--out", "-o", help="A folder. Further videos join its manifest.")],
    json: options.Json = False,
    *,
    reading: VideoOptions,
) -> None:
    """Cut each vehicle's best crops from videos."""
    results = vreid.crop_videos(videos, out, **reading.settings())
    if json:
        # A video that repeats another has that one's sheet, and its crops.
        distinct = {each.sheet: each for each in results}.values()
        totals = {name: sum(getattr(e, name) for e in distinct) for name in ("crops", "tracks")}
        return printing.show_json(
            {"manifest": results[0].manifest, **totals, "videos": list(map(asdict, results))}
        )
    for each in results:
        state = "" if each.is_new else ", listed before"
        advice = f" Look at {each.sheet}." if each.crops else ""
        print(f"{each.video}: {each.crops} crops of {each.tracks} tracks{state}.{advice}")
    print(f"They are listed in {results[0].manifest}.")
