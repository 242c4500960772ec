"""The commands that take a site from video to a gallery, counts and travel times."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import keras_vreid as vreid
from keras_vreid.cli import options, printing

Place = Annotated[str, Argument(metavar="GALLERY", help="A folder, or a postgresql:// URL.")]


def link(
    data: options.Source,
    out: options.NewFolder,
    distances: options.Distances = None,
    known: options.Known = None,
    decisions: options.Decisions = None,
    clock_offset: options.ClockOffsets = None,
    link_precision: Annotated[
        float, Option(min=0, max=1, help="Stop linking when fewer pairs than this may be right.")
    ] = 0.95,
    site_fit: options.SiteFit = True,
    json: options.Json = False,
    *,
    inputs: options.InputOptions,
) -> None:
    """Group sightings into vehicles: counts, travel times and a page."""
    site = vreid.link(
        inputs.source(data),
        out,
        distances=distances,
        known=known,
        decisions=decisions,
        clock_offsets=options.clock_offsets(clock_offset),
        precision=link_precision,
        site_fit=site_fit,
        **inputs.settings(),
    )
    if json:
        return printing.show_json({"report": site.report, **site.to_dict()})
    printing.show_site(site)


def calibrate(
    data: options.Source,
    out: Annotated[Path, Option("--out", "-o", help="The .json file to write.")],
    json: options.Json = False,
    *,
    inputs: options.InputOptions,
) -> None:
    """Learn how likely each score is to mean the same vehicle."""
    fitted = vreid.calibrate(inputs.source(data), out, **inputs.settings())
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
    data: Annotated[str, Argument(metavar="DATA", help="A manifest, a folder, or embeddings.")],
    json: options.Json = False,
    *,
    inputs: options.InputOptions,
) -> None:
    """Embed and store crops. Those that are there already only get their new labels."""
    source = inputs.source(data)
    with vreid.Gallery(gallery, inputs.model_choice()) as opened:
        result = opened.add(source, embeddings=inputs.embeddings, skip_bad=inputs.skip_bad)
        if json:
            return printing.show_json(asdict(result) | {"count": len(opened)})
        corrected = f", and {result.corrected} of those were corrected" if result.corrected else ""
        print(
            f"Added {result.added}; {result.known} were there already{corrected}. "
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
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Like 90min, 12h, 30d or 4w.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count what would be erased.")] = False,
    json: options.Json = False,
    *,
    inputs: options.TableOptions,
) -> None:
    """Erase the sightings that meet every condition given."""
    images: Any = path if data is None else inputs.read(data, skip_bad=True)
    if data is not None and path:
        images = [*path, *map(images.file, range(len(images)))]
    with vreid.Gallery(gallery, create=False) as opened:
        removed = opened.remove(
            path=images,
            vehicle=vehicle,
            camera=camera,
            before=inputs.moment(before, "before"),
            older_than=older_than,
            dry_run=dry_run,
        )
        count = len(opened)
    if json:
        return printing.show_json({"removed": removed, "count": count, "dry_run": dry_run})
    if dry_run:
        return print(f"This would erase {removed} of {count}. Nothing was erased.")
    print(f"Erased {removed}. The gallery holds {count}. Your image files were left alone.")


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


def fit(
    gallery: Place,
    undo: Annotated[bool, Option("--undo", help="Go back to the model's own embeddings.")] = False,
    json: options.Json = False,
) -> None:
    """Fit the site from the stored vectors, for every later search."""
    with vreid.Gallery(gallery, create=False) as opened:
        if undo:
            opened.clear_site_fit()
        else:
            print(opened.fit_site().summary(), file=sys.stderr)
    info(gallery, json)


def info(gallery: Place, json: options.Json = False) -> None:
    """Say what a gallery holds."""
    with vreid.Gallery(gallery, create=False) as opened:
        (printing.show_json if json else printing.show_gallery)(opened.info())
