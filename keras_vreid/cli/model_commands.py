"""The commands that list and train models, and prepare their data."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import keras_vreid as vreid
from keras_vreid.cli import options, printing

Weights = Annotated[str, Option("--model", "-m", help="A preset, a run or a .keras file.")]


def presets(json: options.Json = False) -> None:
    """List the pretrained models."""
    cards = {name: vreid.read_card(name) for name in vreid.list_presets()}
    if json:
        return printing.show_json(
            [asdict(card) | {"name": name, "preset": card.name} for name, card in cards.items()]
        )
    printing.show_presets(cards)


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
    devices: Annotated[
        int, Option(min=1, max=64, help="Mirror the model on this many devices.")
    ] = 1,
    coordinator: Annotated[
        str | None, Option(metavar="HOST:PORT", help="For several machines: worker 0's address.")
    ] = None,
    workers: Annotated[int, Option(min=1, help="How many machines run this command.")] = 1,
    rank: Annotated[int, Option(min=0, help="This one's number. Worker 0 writes the run.")] = 0,
    json: options.Json = False,
    *,
    inputs: options.ImageOptions,
) -> None:
    """Train on labelled images. Repeat the command to resume."""
    sightings = inputs.sightings(data)
    if preview:
        file = vreid.preview_batch(
            model, sightings, recipe, out=out, seed=seed, skip_bad=inputs.skip_bad
        )
        return printing.show_json({"preview": str(file)}) if json else print(f"Wrote {file}.")
    distribution = None
    if coordinator or workers > 1 or rank:
        if devices > 1:
            raise vreid.InputError(
                "With --coordinator, each machine uses all of its devices. Leave --devices out."
            )
        distribution = vreid.join_cluster(coordinator or "", workers, rank)
    elif devices > 1:
        distribution = vreid.mirror_devices(devices)
    run = vreid.train(
        model,
        sightings,
        recipe,
        out=out,
        epochs=epochs,
        seed=seed,
        skip_bad=inputs.skip_bad,
        distribution=distribution,
    )
    if json:
        return printing.show_json({"run": str(out), **run.to_dict()})
    printing.show_run(run)


def adapt(
    data: options.Data,
    out: Annotated[Path, Option("--out", "-o", help="A new folder. It then works as --model.")],
    model: Weights = "default",
    epochs: Annotated[
        int, Option(min=0, help="Also fine-tune on confident matches for this long.")
    ] = 0,
    json: options.Json = False,
    *,
    inputs: options.ImageOptions,
) -> None:
    """Fit a model to your cameras, from crops with no labels."""
    sightings = inputs.sightings(data)
    result = vreid.adapt(sightings, out, model, epochs=epochs, skip_bad=inputs.skip_bad)
    if json:
        return printing.show_json(asdict(result))
    print(
        f"Adapted to {result.cameras} camera(s), "
        f"from {result.images} crops and {result.matches} matches among them."
    )
    print(f"Use it with: --model {out}")


def explain(
    first: Annotated[Path, Argument(metavar="IMAGE")],
    second: Annotated[Path, Argument(metavar="IMAGE")],
    out: Annotated[Path, Option("--out", "-o", help="The .png file to draw.")],
    model: Weights = "default",
    json: options.Json = False,
) -> None:
    """Show which regions make two crops match."""
    result = vreid.explain(first, second, out, model)
    if json:
        return printing.show_json(
            {"out": out, "score": result.score, "directions": result.directions}
        )
    parts = ", ".join(f"{name} {part:.3f}" for name, part in result.directions.items())
    print(f"Score {result.score:.3f}{f' ({parts})' if parts else ''}. Look at {out}.")


def convert(
    checkpoint: Annotated[Path, Argument(help="A .pth file of fast-reid's ResNet-50-IBN.")],
    out: Annotated[Path, Option("--out", "-o", help="A new folder. It then works as --model.")],
    height: Annotated[int, Option(min=32, max=1024, help="As it was trained.")] = 256,
    width: Annotated[int, Option(min=32, max=1024, help="As it was trained.")] = 256,
    pooling: Annotated[
        Literal["gem", "learned-gem", "average"], Option(help="As it was trained.")
    ] = "gem",
    json: options.Json = False,
) -> None:
    """Import a fast-reid checkpoint."""
    card = vreid.convert(checkpoint, out, input_size=(height, width), pooling=pooling)
    if json:
        return printing.show_json({"out": out, **asdict(card)})
    print(
        f"Converted it for {height} x {width} images, with {pooling} pooling. Use it with: "
        f"--model {out}"
    )


def quantize(
    data: options.Data,
    out: options.NewFolder,
    model: Weights = "default",
    json: options.Json = False,
    *,
    inputs: options.TableOptions,
) -> None:
    """Copy a model, with its ranges measured on your crops for --precision int8."""
    lowest = vreid.quantize(model, inputs.read(data), out)
    if json:
        return printing.show_json({"out": out, "lowest_cosine": lowest})
    print(
        f"The lowest cosine with float32 is {lowest:.4f}. Use it with: "
        f"--model {out} --precision int8"
    )


def export(
    model: Annotated[str | None, Argument(help="A preset, a run or a .keras file.")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", help="A SavedModel goes to OUT/<next version>/.")
    ] = None,
    format: Annotated[
        Literal["saved_model", "onnx", "openvino", "litert"],
        Option(help="saved_model is for TF Serving, and litert for phones and small boards."),
    ] = "saved_model",
    precision: Annotated[
        Literal["float32", "float16", "int8"] | None,
        Option(help="For litert, where the default is float16."),
    ] = None,
    zoo: Annotated[
        bool, Option("--zoo", help="Export every preset, by default to saved_models/serving.")
    ] = False,
    allow_new_model: Annotated[
        bool, Option("--allow-new-model", help="Follow a version with another fingerprint.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Export for TF Serving, ONNX Runtime, OpenVINO or LiteRT."""
    if zoo and model is None and format == "saved_model" and precision in (None, "float32"):
        written = vreid.export_zoo(out or "saved_models/serving", allow_new_model=allow_new_model)
    elif model and out and not zoo:
        folder = vreid.export(
            model, out, format, precision=precision, allow_new_model=allow_new_model
        )
        written = {model: folder}
    else:
        raise vreid.InputError("Give a model and -o DIR, or --zoo for every preset's SavedModel.")
    if json:
        return printing.show_json({"format": format, "exports": written})
    for name, folder in written.items():
        print(f"{name} is in {folder}.")


def recipes(
    name: Annotated[str | None, Argument(help="Print this recipe, to copy and edit.")] = None,
) -> None:
    """List the training recipes, or print one."""
    from keras_vreid.training.recipe_files import list_recipes, recipe_file

    if name is not None:
        return print(recipe_file(name).read_text(encoding="utf-8"), end="")
    for known in list_recipes():
        summary = recipe_file(known).read_text(encoding="utf-8").split("\n")[0]
        print(f"{known:18}{summary.removeprefix('# ')}")


def masks(
    data: options.Data,
    out: options.NewFolder,
    model: Annotated[str, Option("--model", "-m", help="A segmenter.")] = "segmenter",
    json: options.Json = False,
    *,
    inputs: options.ImageOptions,
) -> None:
    """Write a mask of the vehicle in each image."""
    sightings = inputs.sightings(data)
    files = vreid.write_masks(sightings, out, model, skip_bad=inputs.skip_bad)
    if json:
        return printing.show_json(asdict(files))
    print(f"Wrote {files.count} masks, listed in {files.manifest}. Look at {files.sheet}.")
    print(f"{files.given} came with the data. {files.implausible} are nearly empty or nearly full.")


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
    json: options.Json = False,
    *,
    inputs: options.TableOptions,
) -> None:
    """Measure how easily datasets are told apart."""
    study = vreid.measure_bias(
        [inputs.read(each) for each in data],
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
