"""The commands that take a site from video to a gallery, counts and travel times."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import keras_vreid as vreid
from keras_vreid.cli import options, printing

Place = Annotated[str, Argument(metavar="GALLERY", help="A folder, or a postgresql:// URL.")]
Source = Annotated[
    str, Argument(metavar="DATA", help="A manifest, a folder of images, or a gallery.")
]


def crop(
    video: Annotated[Path, Argument(help="A video, or a table of video, boxes, camera and start.")],
    out: Annotated[Path, Option("--out", "-o", help="A folder. Further videos join its manifest.")],
    boxes: Annotated[
        Path | None, Option(help="MOTChallenge text, or a folder of YOLO labels.")
    ] = None,
    camera: Annotated[str | None, Option(help="The camera's name.")] = None,
    start: Annotated[
        str | None, Option(help='The first frame\'s time: "2026-04-03 10:15:00".')
    ] = None,
    per_track: Annotated[int, Option(min=1, help="The most crops that a track keeps.")] = 3,
    classes: Annotated[
        str | None, Option(help="The vehicles' classes.  [default: 2,3,5,7]")
    ] = None,
    stride: Annotated[int | None, Option(min=1, help="The detector's frame stride.")] = None,
    sixth_column: Annotated[
        Literal["score", "track"] | None, Option(help="Of YOLO labels.")
    ] = None,
    min_score: Annotated[float, Option(help="Leave out boxes that score lower.")] = 0.25,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Cut vehicles' crops from a video, given a detector's boxes."""
    numbers = None if classes is None else classes.replace(",", " ").split()
    if numbers is not None and not all(number.isdecimal() for number in numbers):
        raise vreid.InputError(f'--classes must be numbers, like 2,3,5,7. Received "{classes}".')
    settings: dict[str, Any] = {
        "classes": numbers and list(map(int, numbers)),
        "per_track": per_track,
        "stride": stride,
    }
    settings |= {"sixth_column": sixth_column, "min_score": min_score, "day_first": day_first}
    if boxes and camera and start:
        results = [vreid.crop(video, boxes, out, camera=camera, start=start, **settings)]
    elif video.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx") and not (
        boxes or camera or start
    ):
        results = vreid.crop_videos(video, out, **settings)
    else:
        raise vreid.InputError("Give a video with --boxes, --camera and --start, or a table alone.")
    if json:
        totals = {
            name: sum(getattr(each, name) for each in results) for name in ("crops", "tracks")
        }
        return printing.show_json(
            {"manifest": results[0].manifest, **totals, "videos": list(map(asdict, results))}
        )
    for each in results:
        state = "" if each.is_new else ", from an earlier run"
        print(
            f"{each.video}: {each.crops} crops of {each.tracks} tracks{state}. "
            f"Look at {each.sheet}."
        )
    print(f"They are listed in {results[0].manifest}.")


def link(
    data: Source,
    out: options.NewFolder,
    distances: Annotated[Path | None, Option(help="A table of from, to and metres.")] = None,
    link_precision: Annotated[
        float, Option(min=0, max=1, help="Stop linking when fewer pairs than this may be right.")
    ] = 0.93,
    embeddings: options.StoredEmbeddings = None,
    model: options.OptionalModel = None,
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Group sightings into vehicles: counts, travel times and a page."""
    source = options.data_or_gallery(data, day_first, complete=not (embeddings or skip_bad))
    site = vreid.link(
        source,
        out,
        model,
        distances=distances,
        precision=link_precision,
        embeddings=embeddings,
        skip_bad=skip_bad,
    )
    if json:
        return printing.show_json({"report": site.report, **site.to_dict()})
    printing.show_site(site)


def calibrate(
    data: Source,
    out: Annotated[Path, Option("--out", "-o", help="The .json file to write.")],
    embeddings: options.StoredEmbeddings = None,
    model: options.OptionalModel = None,
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Learn how likely each score is to mean the same vehicle."""
    source = options.data_or_gallery(data, day_first, complete=not (embeddings or skip_bad))
    fitted = vreid.calibrate(source, out, model, embeddings=embeddings, skip_bad=skip_bad)
    lowest, even = fitted.lowest_rate(fitted.size), -fitted.intercept / fitted.slope
    if json:
        facts = {"sightings": fitted.size, "vehicles": fitted.vehicles, "labelled": fitted.labelled}
        return printing.show_json({"out": out, **facts, "even_score": even, "lowest_rate": lowest})
    how = "labelled" if fitted.labelled else "linked without labels"
    print(f"Fitted on {fitted.size} sightings of {fitted.vehicles} vehicles, {how}.")
    print(
        f"At this size, a score of {even:.2f} is an even bet, "
        f"and false-match rates down to {lowest:.2g} can be set."
    )
    print(f"Use it with: vreid search --calibration {out}")


def add(
    gallery: Place,
    data: options.Data,
    embeddings: options.StoredEmbeddings = None,
    model: options.OptionalModel = None,
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Embed and store crops. Those that are there already are left alone."""
    sightings = vreid.read_sightings(
        data, day_first=day_first, complete=not (embeddings or skip_bad)
    )
    with vreid.Gallery(gallery, model, engine=engine, precision=precision) as opened:
        result = opened.add(sightings, embeddings=embeddings, skip_bad=skip_bad)
        if json:
            return printing.show_json(asdict(result) | {"count": len(opened)})
        print(
            f"Added {result.added}; {result.known} were there already. "
            f"The gallery holds {len(opened)}."
        )


def remove(
    gallery: Place,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Remove the images that this lists.")
    ] = None,
    path: Annotated[list[str] | None, Option(help="An image's path. It can be repeated.")] = None,
    vehicle: Annotated[list[str] | None, Option(help="It can be repeated.")] = None,
    camera: options.Cameras = None,
    before: Annotated[str | None, Option(metavar="TIME", help="Sightings before this.")] = None,
    older_than: Annotated[str | None, Option(metavar="AGE", help="Like 12h, 30d or 4w.")] = None,
    json: options.Json = False,
) -> None:
    """Erase the sightings that meet every condition given."""
    if data is not None:
        listed = vreid.read_sightings(data, complete=False)
        path = [*(path or []), *map(listed.file, range(len(listed)))]
    with vreid.Gallery(gallery, create=False) as opened:
        removed = opened.remove(
            path=path, vehicle=vehicle, camera=camera, before=before, older_than=older_than
        )
        if json:
            return printing.show_json({"removed": removed, "count": len(opened)})
        print(
            f"Erased {removed}. The gallery holds {len(opened)}. Your image files were left alone."
        )


def rebuild(
    gallery: Place,
    model: Annotated[
        str | None, Option("--model", "-m", help="Embed everything again with this.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Build the index anew, or switch to another model."""
    with vreid.Gallery(gallery, create=False) as opened:
        opened.rebuild(model)
    info(gallery, json)


def info(gallery: Place, json: options.Json = False) -> None:
    """Say what a gallery holds."""
    with vreid.Gallery(gallery, create=False) as opened:
        (printing.show_json if json else printing.show_gallery)(opened.info())
