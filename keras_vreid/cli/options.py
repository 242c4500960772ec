"""The options that commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from keras_vreid.errors import InputError
from keras_vreid.model_choice import ModelChoice

Data = Annotated[
    str, Argument(metavar="DATA", help="A manifest, a folder of images, or a benchmark.")
]
Source = Annotated[
    str,
    Argument(metavar="DATA", help="A manifest, a folder of images, embeddings, or a gallery."),
]
NewFolder = Annotated[Path, Option("--out", "-o", help="A new folder.")]
_MODELS = "A preset, a run, a .keras file or a TF Serving address."
Model = Annotated[str, Option("--model", "-m", help=_MODELS)]
Expand = Annotated[
    int, Option(min=0, max=1000, metavar="N", help="Average each query with its N best matches.")
]
Rerank = Annotated[bool, Option("--rerank", help="Apply k-reciprocal re-ranking.")]
Fuse = Annotated[bool, Option("--fuse", help="Use cameras and times too. It needs no labels.")]
Fusion = Annotated[
    str | None,
    Option(metavar="paper|FILE", help="Fuse by the paper's product, or by a saved travel.npz."),
]
Engine = Annotated[
    str, Option(metavar="NAME", help="keras or openvino. auto: Keras on a GPU, OpenVINO on a CPU.")
]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "int8"],
    Option(help="auto: the fastest that costs no accuracy. int8 needs a quantized model."),
]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read dates like 03/04/2026.")
]
TimeZone = Annotated[
    str | None, Option(metavar="ZONE", help="Where the cameras are, such as Europe/Berlin.")
]
SiteFit = Annotated[
    bool, Option("--site-fit/--no-site-fit", help="Remove what differs between cameras first.")
]
Distances = Annotated[Path | None, Option(help="A table of from, to and metres.")]
Known = Annotated[
    str | None, Option(metavar="COLUMN", help="Rows that share its value are one vehicle.")
]
Decisions = Annotated[
    Path | None, Option(metavar="FILE", help="A table of a, b and decision, as the page saves.")
]
ClockOffsets = Annotated[
    list[str] | None,
    Option(
        "--clock-offset", metavar="CAMERA=SECONDS", help="How far its clock is ahead. Repeatable."
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Cameras = Annotated[
    list[str] | None, Option("--camera", help="Only this camera. It can be repeated.")
]


def clock_offsets(given: list[str] | None) -> dict[str, float]:
    try:
        return {name: float(text) for name, text in (each.rsplit("=", 1) for each in given or ())}
    except ValueError as error:
        raise InputError(f"--clock-offset must be like north=-55. Received {given}.") from error


@dataclass
class TableOptions:
    """How to read a table."""

    column: Annotated[
        list[str] | None,
        Option(
            metavar="OURS=YOURS", help="Name a column, as in vehicle=plate. It can be repeated."
        ),
    ] = None
    root: Annotated[
        Path | None, Option(help="Where relative paths start.  [default: the table's folder]")
    ] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet.")] = None
    day_first: DayFirst = None
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns", "min", "h"] | None, Option(help="What plain numbers count.")
    ] = None
    time_format: Annotated[
        str | None, Option(metavar="FORMAT", help="How times are written, such as %M:%S.")
    ] = None
    time_zone: TimeZone = None

    def read(self, data: str | Path, skip_bad: bool = False, embeddings: object = None) -> Any:
        """Returns `Sightings`."""
        from keras_vreid.data.reading import read_input

        settings = {field.name: getattr(self, field.name) for field in fields(TableOptions)}
        pairs = [text.partition("=") for text in settings.pop("column") or ()]
        if not all(sign for _, sign, _ in pairs):
            raise InputError("--column must be like vehicle=plate: our name, and then yours.")
        columns = {ours.strip(): yours for ours, _, yours in pairs}
        return read_input(
            data, skip_bad=skip_bad, embeddings=embeddings, columns=columns, **settings
        )

    def moment(self, text: str | None, name: str) -> Any:
        """Reads an option's time as the table's are read, and spells it beyond doubt."""
        from keras_vreid.data.clocks import spell_time
        from keras_vreid.data.times import TimeSettings, read_time

        settings = TimeSettings(self.day_first, self.time_unit, self.time_format, self.time_zone)
        return None if text is None else spell_time(*read_time(text, name, settings))


@dataclass
class ImageOptions(TableOptions):
    """How to read a table and its images."""

    skip_bad: Annotated[bool, Option("--skip-bad", help="List unreadable images, and go on.")] = (
        False
    )

    def sightings(self, data: str | Path) -> Any:
        return self.read(data, self.skip_bad)


@dataclass
class ModelOptions(ImageOptions):
    """How to read and embed images."""

    model: Annotated[
        str | None,
        Option("--model", "-m", help=f"{_MODELS}  [default: default, or the embeddings' own]"),
    ] = None
    engine: Engine = "auto"
    precision: Precision = "auto"

    def model_choice(self) -> ModelChoice:
        return ModelChoice(self.model, self.engine, self.precision)


@dataclass
class InputOptions(ModelOptions):
    """Everything that `load_embedded` takes."""

    embeddings: Annotated[
        Path | None, Option(help="Use this .npz file or these shards in place of the model.")
    ] = None

    def source(self, data: str, needs_zone: bool = True) -> Any:
        """Reads a table or a folder. Stored embeddings and galleries are left for the workflow."""
        from keras_vreid.data.loading import holds_embeddings
        from keras_vreid.gallery.opening import is_gallery
        from keras_vreid.workflows.inputs import load_embedded

        if not (is_gallery(data) or holds_embeddings(data)):
            return self.read(data, self.skip_bad, self.embeddings)
        if self.time_zone and needs_zone:
            return load_embedded(data, time_zone=self.time_zone)
        return data

    def settings(self) -> dict[str, Any]:
        """Returns the arguments that every workflow hands on to `load_embedded`."""
        choice = self.model_choice()
        return {"model": choice, "embeddings": self.embeddings, "skip_bad": self.skip_bad}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of a dataclass argument as an option of its own."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in own if is_dataclass(each.annotation)
    }
    parameters = [each for each in own if each.name not in groups] + [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for group in groups.values()
        for f in fields(group)
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
