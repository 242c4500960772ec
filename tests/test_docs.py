"""Runs the examples in the manual and in the docstrings, and builds the site."""

import doctest
import html
import importlib
import inspect
import logging
import os
import re
import shutil
from types import ModuleType

import pytest
from doc_examples import blocks_of, commands_in, parse, run_page
from mkdocs.commands.build import build
from mkdocs.config import load_config
from road_video import detect_colours, film
from support import ROOT
from typer.main import get_command

import keras_vreid as vreid
from keras_vreid.cli.app import app
from keras_vreid.data.writing import write_manifest
from keras_vreid.workflows.scanning import Scanner
from keras_vreid.zoo import catalog

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [p for p in PAGES if any(block.language in ("python", "sh") for block in blocks_of(p))]
WITH_DOCTESTS = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted((ROOT / "keras_vreid").rglob("*.py"))
    if ">>>" in file.read_text(encoding="utf-8")
]


def write_stand_ins(site, folder, monkeypatch):
    """Gives a page the files that it takes its reader to have. A tutorial makes its own."""
    shutil.copytree(site.root / "images", folder / "images")
    for name in ("crops.csv", "val.csv"):
        write_manifest(site.replace(mask=None), folder / name)
    for name, row in (("query.jpg", 0), ("other.jpg", 1)):
        shutil.copy(site.file(row), folder / name)
    film(folder / "north.mp4", lambda seconds: [("car", 100, 100 * seconds - 30)], until=2)
    (folder / "videos.csv").write_text("video,camera,start\nnorth.mp4,north,2026-04-03 08:00:00")
    (folder / "lines.csv").write_text("camera,line,x1,y1,x2,y2\nnorth,stop line,0,100,320,100")
    # The default detector is a download.
    monkeypatch.setattr(Scanner, "_loaded", lambda _: detect_colours)


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_pages_examples_run(page, site, tmp_path, monkeypatch):
    if not page.name.startswith("tutorial"):
        write_stand_ins(site, tmp_path, monkeypatch)
    if "calibrate labelled-crops" in page.read_text(encoding="utf-8"):
        vreid.simulate(tmp_path / "labelled-crops", vehicles=24, cameras=2)
    monkeypatch.chdir(tmp_path)
    if os.environ.get("VREID_UPDATE_DOCS"):
        page.write_text(run_page(page), encoding="utf-8")
        return
    # The transformer takes a minute to convert or export, and other tests cover that.
    aliases = catalog.preset_aliases()
    quick = aliases | {"default": aliases["fast"], "accurate": aliases["fast"]}
    monkeypatch.setattr(catalog, "preset_aliases", lambda: quick)
    run_page(page)


@pytest.mark.quick
def test_commands_that_cannot_run_here_are_at_least_understood():
    blocks = [block for page in PAGES for block in blocks_of(page) if block.language == "console"]
    commands = [words for block in blocks for words, _ in commands_in(block) if words[0] == "vreid"]
    assert commands
    for words in commands:
        parse(words)
    with pytest.raises(Exception, match="--tpo"):
        parse(["vreid", "search", "a.jpg", "--in", "b", "--tpo", "3"])


def public_names():
    names = {f"vreid.{name}": getattr(vreid, name) for name in vreid.__all__}
    for prefix, package in list(names.items()):
        if isinstance(package, ModuleType):
            names |= {f"{prefix}.{name}": getattr(package, name) for name in package.__all__}
    return names


def test_the_site_builds_with_no_warning_and_its_reference_is_whole(tmp_path, caplog):
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path), strict=False)
    build(config)
    assert [r.getMessage() for r in caplog.records if r.levelno >= logging.WARNING] == []

    def words_of(page):
        text = (tmp_path / page).read_text(encoding="utf-8")
        return html.unescape(re.sub("<[^>]+>", "", text))

    names = set(re.findall(r"vreid(?:\.\w+)+", words_of("api.html")))
    assert public_names().keys() - names == set()
    commands = get_command(app).commands
    commands |= {f"gallery {name}": each for name, each in commands["gallery"].commands.items()}
    page = words_of("commands.html")
    assert [name for name in commands if f"Usage: vreid {name} " not in page] == []


def test_every_public_function_and_class_has_a_docstring():
    defined = {
        n: x for n, x in public_names().items() if inspect.isclass(x) or inspect.isfunction(x)
    }
    # A dataclass with no docstring is given its signature as one.
    bare = [
        n for n, x in defined.items() if not x.__doc__ or x.__doc__.startswith(f"{x.__name__}(")
    ]
    assert bare == []


@pytest.mark.quick
def test_the_api_page_names_everything():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in vreid.__all__ if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_a_modules_examples_run(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0
