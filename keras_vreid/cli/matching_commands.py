"""The commands that use a model to match vehicles."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import keras_vreid as vreid
from keras_vreid.cli import options, printing


def demo(
    out: Annotated[
        Path | None, Option("--out", "-o", help="A new folder. [default: vreid-demo]")
    ] = None,
    model: options.Model = "default",
    seed: Annotated[int, Option(help="Picks the roads, cameras and vehicles.")] = 0,
    json: options.Json = False,
) -> None:
    """Simulate traffic, and match its vehicles across cameras."""
    result = vreid.demo(out, model, seed=seed)
    if json:
        names = "manifest", "report", "site", "vehicles", "vehicles_found"
        return printing.show_json(result.scores.to_dict() | {n: getattr(result, n) for n in names})
    print(f"Matched {result.images} crops of simulated traffic, listed in {result.manifest}.")
    printing.show_scores(result.scores)
    print(f"Without labels, linking counts {result.vehicles_found} vehicles, of {result.vehicles}.")
    print(f"\nOpen {result.site} for the site, and {result.report} for matches.")
    print("Then try your own crops:")
    print("  vreid search QUERY.jpg --in FOLDER --report matches.html")


def embed(
    data: options.Data,
    out: Annotated[
        Path, Option("--out", "-o", help="The .npz file to write or, with --ray, a folder.")
    ],
    ray: Annotated[
        str | None,
        Option(
            metavar="local|auto|ADDRESS", help="Embed on Ray, into Parquet shards. A rerun resumes."
        ),
    ] = None,
    shard_size: Annotated[
        int, Option(min=1, max=200_000, help="With --ray: images in a shard.")
    ] = 8192,
    json: options.Json = False,
    *,
    inputs: options.ModelOptions,
) -> None:
    """Write an embedding for each image."""
    sightings = inputs.sightings(data)
    # Not loaded yet, so that a wrong `out` is refused before a conversion of a minute.
    model = inputs.model_choice()
    if ray:
        count = vreid.embed_on_ray(
            sightings, out, model, address=ray, shard_size=shard_size, skip_bad=inputs.skip_bad
        )
    else:
        count = len(vreid.embed(sightings, out, model, skip_bad=inputs.skip_bad))
    embedder = model.load()
    if json:
        how = {name: getattr(embedder, name) for name in ("fingerprint", "engine", "precision")}
        counts = {"count": count, "skipped": len(sightings) - count, "features": embedder.features}
        return printing.show_json({"out": str(out), **counts, **how})
    print(f"Wrote {count} embeddings of size {embedder.features} to {out}.")


def search(
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", help="Images, folders or manifests.")
    ],
    gallery: Annotated[
        str, Option("--in", help="The manifest, folder, embeddings or gallery to search.")
    ],
    top: Annotated[int, Option(min=1, help="Matches for each query.")] = 10,
    report: Annotated[
        Path | None, Option(help="Also write this self-contained .html page.")
    ] = None,
    camera: options.Cameras = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Only from this time on.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Only before this time.")] = None,
    one_per: Annotated[
        Literal["vehicle", "track"] | None, Option(help="Only the best of each.")
    ] = None,
    false_match_rate: Annotated[
        float | None,
        Option(metavar="RATE", help='Say "no match" to all but this share of absent vehicles.'),
    ] = None,
    calibration: Annotated[Path | None, Option(help="A file from `vreid calibrate`.")] = None,
    fuse: options.Fuse = False,
    fusion: options.Fusion = None,
    rerank: options.Rerank = False,
    expand: options.Expand = 0,
    site_fit: options.SiteFit = True,
    json: options.Json = False,
    *,
    inputs: options.InputOptions,
) -> None:
    """Rank images by how well they match each query."""
    is_fused = fuse or fusion is not None
    results = vreid.search(
        [inputs.source(str(query), is_fused) for query in queries],
        inputs.source(gallery, is_fused),
        **inputs.settings(),
        top=top,
        camera=camera,
        since=inputs.moment(since, "since"),
        until=inputs.moment(until, "until"),
        one_per=one_per,
        false_match_rate=false_match_rate,
        calibration=calibration,
        expand=expand,
        rerank=rerank,
        fuse=_fusion(fuse, fusion),
        site_fit=site_fit,
        report=report,
    )
    if json:
        printing.show_json([result.to_dict() for result in results])
    else:
        printing.show_matches(results)
    if report:
        print(f"Wrote {report}.", file=sys.stderr)


def evaluate(
    data: options.Source,
    fuse: options.Fuse = False,
    fusion: options.Fusion = None,
    rerank: options.Rerank = False,
    expand: options.Expand = 0,
    ap: Annotated[
        Literal["mean", "trapezoid"], Option(help="trapezoid is VeRi's official definition.")
    ] = "mean",
    to_tracks: Annotated[bool, Option("--to-tracks", help="Rank tracks, not images.")] = False,
    by_camera: Annotated[bool, Option("--by-camera", help="Score each camera pair too.")] = False,
    other_cameras: Annotated[
        bool, Option("--other-cameras", help="Rank only the cameras other than the query's.")
    ] = False,
    adapt: Annotated[bool, Option("--adapt", help="Fit the site first, without labels.")] = False,
    one_per_vehicle: Annotated[
        bool, Option("--one-per-vehicle", help="Use VehicleID's protocol.")
    ] = False,
    plot: Annotated[Path | None, Option(help="Draw the CMC curve in this .png file.")] = None,
    json: options.Json = False,
    *,
    inputs: options.InputOptions,
) -> None:
    """Score a model on labelled images: mAP, rank-k and mINP."""
    scores = vreid.evaluate_model(
        inputs.source(data),
        **inputs.settings(),
        expand=expand,
        rerank=rerank,
        fuse=_fusion(fuse, fusion),
        ap=ap,
        to_tracks=to_tracks,
        by_camera=by_camera,
        adapt=adapt,
        other_cameras=other_cameras,
        one_per_vehicle=one_per_vehicle,
        plot=plot,
    )
    if json:
        return printing.show_json(scores.to_dict())
    printing.show_scores(scores)


def travel(
    data: options.Source,
    out: options.NewFolder,
    mode: Annotated[Literal["default", "paper"], Option(help="How fusion scores.")] = "default",
    json: options.Json = False,
    *,
    inputs: options.InputOptions,
) -> None:
    """Learn and draw how vehicles move between cameras."""
    fitted = vreid.learn_travel(inputs.source(data), out, mode=mode, **inputs.settings())
    routes = [
        {name: value for name, value in vars(route).items() if name != "by_gap"}
        for route in vreid.matching.learned_routes(fitted)
    ]
    if json:
        return printing.show_json({"model": out / "travel.npz", "routes": routes})
    printing.show_routes(routes)
    print(f"The pictures are in {out}. Use the model with: --fusion {out / 'travel.npz'}")


def _fusion(fuse: bool, fusion: str | None) -> Any:
    if fusion in (None, "default", "paper"):
        return fusion or fuse
    return vreid.SpatioTemporalModel.load(fusion)
