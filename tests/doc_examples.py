"""Finds and runs the examples in a page of the manual.

| block                | is                                                                     |
| -------------------- | ---------------------------------------------------------------------- |
| python               | run, in one namespace for the page                                     |
| sh                   | run: its `vreid` and `python examples/...` lines                       |
| console              | in need of a server, a download or days: its `vreid` lines are parsed  |
| any, with title="x"  | written to the file x                                                  |
| text, after a run    | that run's output, which VREID_UPDATE_DOCS=1 rewrites                  |
"""

import contextlib
import io
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from support import ROOT, run_python
from typer.main import get_command
from typer.testing import CliRunner

from keras_vreid.cli.app import app

_BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n((?s:.*?))^```', re.M)


class Block(NamedTuple):
    language: str
    title: str | None
    code: str
    start: int


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    return [Block(*match.groups(), match.start(3)) for match in _BLOCK.finditer(text)]


def commands_in(block):
    """Returns the words of each line, and the file that its output goes to."""
    lines = (line.partition(" > ") for line in block.code.replace("\\\n", " ").splitlines())
    return [
        (shlex.split(line, comments=True), target.split()[0] if target else None)
        for line, _, target in lines
        if line.startswith(("vreid ", "python examples/"))
    ]


def parse(words):
    """Raises if the command line would refuse these words before any work."""
    command, (_, *rest) = get_command(app), words
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    command.make_context("vreid", rest)


def run_page(page):
    """Runs the examples in the working directory, and returns the page with their real output."""
    text, namespace, outputs = page.read_text(encoding="utf-8"), {}, []
    output, end = None, 0
    for block in blocks_of(page):
        if block.language == "text" and output and text[end : block.start] == "```\n\n```text\n":
            outputs.append((block, output))
        output, end = _run(block, namespace), block.start + len(block.code)
    for block, output in reversed(outputs):
        text = text[: block.start] + output + text[block.start + len(block.code) :]
    return text


def _run(block, namespace):
    printed = io.StringIO()
    if block.title:
        Path(block.title).write_text(block.code, encoding="utf-8")
    elif block.language == "python":
        with contextlib.redirect_stdout(printed):
            exec(block.code, namespace)
    elif block.language == "sh":
        for (program, *words), target in commands_in(block):
            if program == "python":
                output = run_python(ROOT / words[0], *words[1:]).stdout
            else:
                # In this process, as each new one would import TensorFlow again.
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, result.output
                output = result.stdout
            if target:
                Path(target).write_text(output, encoding="utf-8")
            else:
                printed.write(output)
    return printed.getvalue().replace(f"{Path.cwd()}/", "")
