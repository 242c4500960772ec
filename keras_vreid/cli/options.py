"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Data = Annotated[
    Path, Argument(metavar="DATA", help="A manifest, a folder of images, or a benchmark.")
]
NewFolder = Annotated[Path, Option("--out", "-o", help="A new folder.")]
_MODELS = "A preset, a run, a .keras file or a TF Serving address."
Model = Annotated[str, Option("--model", "-m", help=_MODELS)]
OptionalModel = Annotated[
    str | None,
    Option("--model", "-m", help=f"{_MODELS}  [default: default, or a gallery's own]"),
]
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
    Literal["auto", "keras", "openvino"], Option(help="auto: Keras on a GPU, OpenVINO on a CPU.")
]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "int8"],
    Option(help="auto: the fastest that costs no accuracy. int8 needs a calibrated model."),
]
StoredEmbeddings = Annotated[
    Path | None,
    Option(
        "--embeddings", help="Use this .npz file or these shards, not the images, joined by path."
    ),
]
SkipBad = Annotated[bool, Option("--skip-bad", help="List unreadable images, and go on.")]
DayFirst = Annotated[
    bool | None, Option("--day-first/--month-first", help="How to read dates like 03/04/2026.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Cameras = Annotated[
    list[str] | None, Option("--camera", help="Only this camera. It can be repeated.")
]


def data_or_gallery(text: str, day_first: bool | None, complete: bool) -> Any:
    """Returns a gallery's location as it is, and reads anything else."""
    from keras_vreid.data import read_sightings
    from keras_vreid.gallery.opening import is_gallery

    return (
        text if is_gallery(text) else read_sightings(text, day_first=day_first, complete=complete)
    )
