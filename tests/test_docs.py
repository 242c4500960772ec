"""Runs the examples in the docs and in the docstrings."""

import doctest
import importlib
import re
import shlex
import shutil

import pytest
from support import ROOT
from typer.testing import CliRunner

import keras_vreid
from keras_vreid.cli.app import app
from keras_vreid.data.writing import write_manifest
from keras_vreid.zoo import catalog

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_DOCTESTS = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted((ROOT / "keras_vreid").rglob("*.py"))
    if ">>>" in file.read_text(encoding="utf-8")
]


def examples(page):
    """Returns the Python blocks, and the lines of shell blocks that start with `vreid`."""
    blocks = re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S
    )
    for language, code in blocks:
        if language == "python":
            yield language, code
        else:
            yield from ((language, line) for line in code.splitlines() if line.startswith("vreid "))


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_a_pages_examples_run(page, site, tmp_path, monkeypatch):
    shutil.copytree(site.root / "images", tmp_path / "images")
    unmasked = site.replace(mask=None)
    for name in ("crops.csv", "val.csv"):
        write_manifest(unmasked, tmp_path / name)
    for name, row in (("query.jpg", 0), ("other.jpg", 1)):
        shutil.copy(site.file(row), tmp_path / name)
    monkeypatch.chdir(tmp_path)
    if page.name != "README.md":
        # The transformer takes a minute to convert or export, and other tests cover that.
        aliases = catalog.preset_aliases()
        quick = aliases | {"default": aliases["fast"], "accurate": aliases["fast"]}
        monkeypatch.setattr(catalog, "preset_aliases", lambda: quick)
    namespace = {}
    for language, code in examples(page):
        if language == "sh":
            command, _, target = code.partition(" > ")
            # In this process, as each new one would import TensorFlow again.
            words = shlex.split(command, comments=True)[1:]
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output
            if target:
                (tmp_path / target.split()[0]).write_text(result.stdout, encoding="utf-8")
        else:
            exec(code, namespace)


def test_the_api_page_names_everything():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in keras_vreid.__all__ if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_a_modules_examples_run(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
