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
    model: options.Model = "default",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Write an embedding for each image."""
    sightings = vreid.read_sightings(data, day_first=day_first, complete=not skip_bad)
    embedder = vreid.Embedder(model, engine=engine, precision=precision)
    if ray:
        count = vreid.embed_on_ray(
            sightings, out, embedder, address=ray, shard_size=shard_size, skip_bad=skip_bad
        )
    else:
        count = len(vreid.embed(sightings, out, embedder, skip_bad=skip_bad).paths)
    if json:
        how = {name: getattr(embedder, name) for name in ("fingerprint", "engine", "precision")}
        counts = {"count": count, "skipped": len(sightings) - count, "features": embedder.features}
        return printing.show_json({"out": str(out), **counts, **how})
    print(f"Wrote {count} embeddings of {embedder.features} values to {out}.")


def search(
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", help="Images, folders or manifests.")
    ],
    gallery: Annotated[str, Option("--in", help="The manifest, folder or gallery to search.")],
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
    embeddings: options.StoredEmbeddings = None,
    model: options.OptionalModel = None,
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Rank images by how well they match each query."""
    groups = [vreid.read_sightings(query, day_first=day_first) for query in queries]
    searched = options.data_or_gallery(gallery, day_first, complete=not (embeddings or skip_bad))
    if isinstance(searched, str):
        searched = vreid.Gallery(searched, model, create=False, engine=engine, precision=precision)
        embedder = None
    else:
        from keras_vreid.workflows.embedding import preset_for

        name = model or preset_for(embeddings)
        embedder = vreid.Embedder(name, engine=engine, precision=precision)
    results = vreid.search(
        groups,
        searched,
        embedder,
        top=top,
        camera=camera,
        since=since,
        until=until,
        one_per=one_per,
        false_match_rate=false_match_rate,
        calibration=calibration,
        expand=expand,
        rerank=rerank,
        fuse=_fusion(fuse, fusion),
        embeddings=embeddings,
        report=report,
        skip_bad=skip_bad,
    )
    if json:
        printing.show_json([result.to_dict() for result in results])
    else:
        printing.show_matches(results)
    if report:
        print(f"Wrote {report}.", file=sys.stderr)


def evaluate(
    data: options.Data,
    fuse: options.Fuse = False,
    fusion: options.Fusion = None,
    rerank: options.Rerank = False,
    expand: options.Expand = 0,
    ap: Annotated[
        Literal["mean", "trapezoid"], Option(help="trapezoid is VeRi's official definition.")
    ] = "mean",
    to_tracks: Annotated[bool, Option("--to-tracks", help="Rank tracks, not images.")] = False,
    by_camera: Annotated[bool, Option("--by-camera", help="Score each camera pair too.")] = False,
    one_per_vehicle: Annotated[
        bool, Option("--one-per-vehicle", help="Use VehicleID's protocol.")
    ] = False,
    plot: Annotated[Path | None, Option(help="Draw the CMC curve in this .png file.")] = None,
    embeddings: options.StoredEmbeddings = None,
    model: options.OptionalModel = None,
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Score a model on labelled images: mAP, rank-k and mINP."""
    sightings = vreid.read_sightings(
        data, day_first=day_first, complete=not (embeddings or skip_bad)
    )
    sightings.require_vehicles("scoring")
    scores = vreid.evaluate_model(
        sightings,
        _embedder(model, embeddings, engine, precision),
        embeddings=embeddings,
        expand=expand,
        rerank=rerank,
        fuse=_fusion(fuse, fusion),
        ap=ap,
        to_tracks=to_tracks,
        by_camera=by_camera,
        one_per_vehicle=one_per_vehicle,
        plot=plot,
        skip_bad=skip_bad,
    )
    if json:
        return printing.show_json(scores.to_dict())
    printing.show_scores(scores)


def travel(
    data: options.Data,
    out: options.NewFolder,
    mode: Annotated[Literal["default", "paper"], Option(help="How fusion scores.")] = "default",
    embeddings: options.StoredEmbeddings = None,
    model: options.OptionalModel = None,
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Learn and draw how vehicles move between cameras."""
    sightings = vreid.read_sightings(
        data, day_first=day_first, complete=not (embeddings or skip_bad)
    )
    embedder = _embedder(model, embeddings, engine, precision)
    fitted = vreid.learn_travel(
        sightings, out, embedder, embeddings=embeddings, mode=mode, skip_bad=skip_bad
    )
    routes = [
        {name: value for name, value in vars(route).items() if name != "by_gap"}
        for route in vreid.matching.learned_routes(fitted)
    ]
    if json:
        return printing.show_json({"model": out / "travel.npz", "routes": routes})
    printing.show_routes(routes)
    print(f"The pictures are in {out}. Use the model with: --fusion {out / 'travel.npz'}")


def _embedder(model: str | None, embeddings: Path | None, engine: str, precision: str) -> Any:
    """Returns None where stored embeddings make a model needless."""
    if embeddings and not model:
        return None
    return vreid.Embedder(model or "default", engine=engine, precision=precision)


def _fusion(fuse: bool, fusion: str | None) -> Any:
    if fusion in (None, "default", "paper"):
        return fusion or fuse
    return vreid.SpatioTemporalModel.load(fusion)
