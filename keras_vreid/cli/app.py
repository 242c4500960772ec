"""The program. Each command imports its work when it runs, so that `--help` is instant."""

from typing import Annotated

import typer
from typer import Option

import keras_vreid as vreid
from keras_vreid.cli import matching_commands, model_commands, site_commands, video_commands
from keras_vreid.cli.options import with_groups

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


for command in (
    matching_commands.demo,
    matching_commands.search,
    matching_commands.embed,
    matching_commands.evaluate,
    matching_commands.travel,
    video_commands.survey,
    video_commands.crop,
    site_commands.link,
    site_commands.calibrate,
    model_commands.presets,
    model_commands.train,
    model_commands.recipes,
    model_commands.adapt,
    model_commands.explain,
    model_commands.convert,
    model_commands.quantize,
    model_commands.export,
    model_commands.masks,
    model_commands.bias,
):
    app.command()(with_groups(command))

gallery = typer.Typer(
    help="Keep a searchable gallery.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(gallery, name="gallery")
for action in (
    site_commands.add,
    site_commands.remove,
    site_commands.fit,
    site_commands.rebuild,
    site_commands.info,
):
    gallery.command()(with_groups(action))
