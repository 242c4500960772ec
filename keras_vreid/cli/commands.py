"""The commands. Each imports its work only when it runs, so that `--help` is instant."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import keras_vreid as vreid
from keras_vreid.cli import options, printing

app = typer.Typer(
    help="Find the same vehicle across cameras. Start with: vreid demo",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(vreid.__version__)
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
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
        files = {"manifest": str(result.manifest), "report": str(result.report)}
        return printing.show_json(result.scores.to_dict() | files)
    print(f"Matched {result.images} crops of simulated traffic, listed in {result.manifest}.")
    printing.show_scores(result.scores)
    print(f"\nOpen {result.report} to see the matches. Then try your own crops:")
    print("  vreid search QUERY.jpg --in FOLDER --report matches.html")


@app.command()
def presets(json: options.Json = False) -> None:
    """List the pretrained models."""
    cards = {name: vreid.read_card(name) for name in vreid.list_presets()}
    if json:
        return printing.show_json(
            [asdict(card) | {"name": name, "preset": card.name} for name, card in cards.items()]
        )
    printing.show_presets(cards)


@app.command()
def embed(
    data: options.Data,
    out: Annotated[Path, Option("--out", "-o", help="The .npz file to write.")],
    model: options.Model = "default",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Write an embedding for each image."""
    sightings = vreid.read_sightings(data, day_first=day_first)
    embedder = vreid.Embedder(model, engine=engine, precision=precision)
    count = len(vreid.embed(sightings, out, embedder, skip_bad=skip_bad).paths)
    if json:
        how = {name: getattr(embedder, name) for name in ("fingerprint", "engine", "precision")}
        counts = {"count": count, "skipped": len(sightings) - count, "features": embedder.features}
        return printing.show_json({"out": str(out), **counts, **how})
    print(f"Wrote {count} embeddings of {embedder.features} values to {out}.")


@app.command()
def search(
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", help="Images, folders or manifests.")
    ],
    gallery: Annotated[Path, Option("--in", help="The manifest or folder to search.")],
    top: Annotated[int, Option(min=1, help="Matches for each query.")] = 10,
    report: Annotated[
        Path | None, Option(help="Also write this self-contained .html page.")
    ] = None,
    embeddings: options.StoredEmbeddings = None,
    model: options.Model = "default",
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Rank images by how well they match each query."""
    results = vreid.search(
        [vreid.read_sightings(query, day_first=day_first) for query in queries],
        vreid.read_sightings(gallery, day_first=day_first),
        vreid.Embedder(model, engine=engine, precision=precision),
        top=top,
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


@app.command()
def evaluate(
    data: options.Data,
    embeddings: options.StoredEmbeddings = None,
    model: Annotated[
        str | None, Option("--model", "-m", help="A preset, a run or a .keras file.")
    ] = None,
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Score a model on labelled images: mAP, rank-k and mINP."""
    sightings = vreid.read_sightings(data, day_first=day_first)
    sightings.require_vehicles("scoring")
    embedder = None
    if model or not embeddings:
        embedder = vreid.Embedder(model or "default", engine=engine, precision=precision)
    scores = vreid.evaluate_model(sightings, embedder, embeddings=embeddings, skip_bad=skip_bad)
    if json:
        return printing.show_json(scores.to_dict())
    printing.show_scores(scores)


@app.command()
def train(
    data: options.Data,
    out: Annotated[Path, Option("--out", "-o", help="The run's folder. It then works as --model.")],
    recipe: Annotated[
        str, Option(help="A name from `vreid recipes`, or a TOML file.")
    ] = "finetune",
    model: Annotated[
        str | None, Option("--model", "-m", help="Start from this model, not the recipe's.")
    ] = None,
    epochs: Annotated[int | None, Option(min=1, help="Replaces the recipe's.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Replaces the recipe's.")] = None,
    preview: Annotated[
        bool, Option("--preview", help="Draw an augmented batch in the run's folder, and stop.")
    ] = False,
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Train on labelled images. Repeat the command to resume."""
    sightings = vreid.read_sightings(data, day_first=day_first)
    if preview:
        file = vreid.preview_batch(model, sightings, recipe, out=out, seed=seed, skip_bad=skip_bad)
        return printing.show_json({"preview": str(file)}) if json else print(f"Wrote {file}.")
    run = vreid.train(
        model, sightings, recipe, out=out, epochs=epochs, seed=seed, skip_bad=skip_bad
    )
    if json:
        return printing.show_json({"run": str(out), **run.to_dict()})
    printing.show_run(run)


@app.command()
def recipes(
    name: Annotated[str | None, Argument(help="Print this recipe, to copy and edit.")] = None,
) -> None:
    """List the training recipes, or print one."""
    from keras_vreid.training.recipe import list_recipes, recipe_file

    if name is not None:
        return print(recipe_file(name).read_text(encoding="utf-8"), end="")
    for known in list_recipes():
        summary = recipe_file(known).read_text(encoding="utf-8").split("\n")[0]
        print(f"{known:18}{summary.removeprefix('# ')}")


@app.command()
def masks(
    data: options.Data,
    out: options.NewFolder,
    model: options.Model = "segmenter",
    skip_bad: options.SkipBad = False,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Write a mask of the vehicle in each image."""
    sightings = vreid.read_sightings(data, day_first=day_first)
    files = vreid.write_masks(sightings, out, model, skip_bad=skip_bad)
    if json:
        return printing.show_json(asdict(files))
    print(f"Wrote {files.count} masks, listed in {files.manifest}. Look at {files.sheet}.")
    print(f"{files.given} came with the data. {files.implausible} are nearly empty or nearly full.")


@app.command()
def bias(
    data: Annotated[list[Path], Argument(metavar="DATA DATA...", help="Manifests or folders.")],
    out: options.NewFolder,
    trunk: Annotated[
        Literal["resnet18", "inception_v3", "vgg16"], Option(help="The last two are the paper's.")
    ] = "resnet18",
    weights: Annotated[str, Option(help="imagenet (a download), none, or a file.")] = "imagenet",
    recipe: Annotated[str, Option(help="The recipe whose augmentation is studied.")] = "siamese",
    samples: Annotated[int, Option(min=20, help="The most images from each dataset.")] = 1000,
    epochs: Annotated[int, Option(min=1)] = 6,
    seed: Annotated[int, Option(min=0)] = 0,
    day_first: options.DayFirst = None,
    json: options.Json = False,
) -> None:
    """Measure how easily datasets are told apart."""
    study = vreid.measure_bias(
        [vreid.read_sightings(each, day_first=day_first) for each in data],
        out,
        trunk=trunk,
        weights=None if weights == "none" else weights,
        recipe=recipe,
        samples=samples,
        epochs=epochs,
        seed=seed,
    )
    if json:
        return printing.show_json(study.to_dict())
    printing.show_bias(study)
    print(f"The confusion matrices are in {out / 'bias.png'} and {out / 'bias.json'}.")
